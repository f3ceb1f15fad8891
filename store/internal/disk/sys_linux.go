package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func flush(f *File) error {
	return uninterrupted(func() error { return unix.Fdatasync(f.fd) })
}

func flushMapped(_ *File, pages []byte) error {
	return uninterrupted(func() error { return unix.Msync(pages, unix.MS_SYNC) })
}

func allocate(f *File, size int64) error {
	return uninterrupted(func() error { return unix.Fallocate(f.fd, 0, 0, size) })
}

func syncAll(root string, _ []string) error {
	f, err := os.Open(root)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(f.Fd())), f.Close())
}

func blockSize(st *unix.Statfs_t) int64 { return int64(st.Frsize) } //nolint:unconvert // 32 bits on some processors

// ReadAhead turns the kernel's reading ahead on or off for this open file.
func (f *File) ReadAhead(on bool) {
	advice := unix.FADV_RANDOM
	if on {
		advice = unix.FADV_NORMAL
	}
	_ = unix.Fadvise(f.fd, 0, 0, advice) // advice: failing is harmless
}

// Evict asks the kernel to drop the file's clean pages from offset from on.
func (f *File) Evict(from int64) {
	_ = unix.Fadvise(f.fd, from, 0, unix.FADV_DONTNEED) // advice: failing is harmless
}
