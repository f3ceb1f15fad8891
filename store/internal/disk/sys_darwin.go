package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// On macOS fsync and msync stop at the drive's cache. Only F_FULLFSYNC, which
// os.File.Sync issues, empties that too.

func flush(f *File) error { return f.os.Sync() }

func flushMapped(f *File, pages []byte) error {
	if err := uninterrupted(func() error { return unix.Msync(pages, unix.MS_SYNC) }); err != nil {
		return err
	}
	return f.os.Sync()
}

func allocate(f *File, size int64) error {
	have, err := f.Size()
	if err != nil || have >= size {
		return err
	}
	store := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: size - have}
	if err := unix.FcntlFstore(uintptr(f.fd), unix.F_PREALLOCATE, &store); err != nil {
		return err
	}
	return f.os.Truncate(size)
}

// syncAll hands each file to the drive and empties the drive's cache once.
func syncAll(root string, paths []string) error {
	for _, path := range paths {
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := errors.Join(unix.Fsync(int(f.Fd())), f.Close()); err != nil {
			return err
		}
	}
	return Disk(nil).Sync(root)
}

func blockSize(st *unix.Statfs_t) int64 { return int64(st.Bsize) }

// ReadAhead does nothing here: macOS has no large folios to avoid.
func (f *File) ReadAhead(bool) {}

// Evict does nothing here, for the same reason.
func (f *File) Evict(int64) {}
