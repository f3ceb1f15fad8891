package disk

import (
	"fmt"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// Mapping is a file in memory. Its bytes are only ever copied in or out, here,
// so that nobody holds a slice of it when it is unmapped, and so that a fault
// (a truncated file, a failing disk) is an error and not the end of the process.
type Mapping struct {
	file *File
	data []byte
}

// Map maps the first size bytes of the file, which must stay open meanwhile.
func (f *File) Map(size int64, writable bool) (*Mapping, error) {
	protection := unix.PROT_READ
	if writable {
		protection |= unix.PROT_WRITE
	}
	data, err := unix.Mmap(f.fd, 0, int(size), protection, unix.MAP_SHARED)
	if err != nil {
		return nil, &os.PathError{Op: "mmap", Path: f.os.Name(), Err: err}
	}
	// Without this a fault reads ahead into large folios, and a flush of one
	// dirty byte writes the whole folio. It is advice: failing is harmless.
	_ = unix.Madvise(data, unix.MADV_RANDOM)
	return &Mapping{file: f, data: data}, nil
}

// Unmap ends the mapping.
func (m *Mapping) Unmap() error { return unix.Munmap(m.data) }

// Read fills p from offset at.
func (m *Mapping) Read(p []byte, at int64) error {
	return m.copy(p, m.data[at:at+int64(len(p))])
}

// Write stores p at offset at.
func (m *Mapping) Write(p []byte, at int64) error {
	return m.copy(m.data[at:at+int64(len(p))], p)
}

func (m *Mapping) copy(dst, src []byte) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("memory fault in the mapping of %s: the file was cut short or its disk is failing", m.file.os.Name())
		}
	}()
	copy(dst, src)
	return nil
}

// Flush makes what was stored in [from, to) durable.
func (m *Mapping) Flush(from, to int64) error {
	from -= from % int64(os.Getpagesize())
	return m.file.do("flush", func() error { return flushMapped(m.file, m.data[from:to]) })
}

// Anonymous returns size bytes outside the Go heap. They cost nothing until
// they are touched, and live until release is called.
func Anonymous(size int64) (data []byte, release func() error, err error) {
	data, err = unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	return data, func() error { return unix.Munmap(data) }, err
}
