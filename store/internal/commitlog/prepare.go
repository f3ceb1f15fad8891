package commitlog

import (
	"fmt"
	"path/filepath"

	"github.com/keelmq/keelmq/store/internal/disk"
)

// nextFile is the file after the active one. It is made in the background
// when the active file is half full, so an append seldom waits for it.
type nextFile struct {
	file *file // ready, with the writer's reference held
	busy bool
	err  error // why the last try failed; appends get it until Retry succeeds
}

// prepare starts making the next file, unless it is there or on its way.
func (l *Log) prepare() {
	if l.next.file != nil || l.next.busy {
		return
	}
	l.next.busy = true
	start := l.active.end
	l.preparing.Go(func() {
		f, err := l.createFile(start, l.opts.FileSize)
		if err == nil {
			err = l.acquireForWriting(f)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if err != nil {
			l.next = nextFile{err: fmt.Errorf("preparing the next commit log file: %w", err)}
		} else {
			l.next = nextFile{file: f}
		}
		l.announceRoom()
	})
}

// Retry tries again to make the next file if that failed, and returns the
// error of the last try.
func (l *Log) Retry() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next.err != nil && l.Failure() == nil {
		l.prepare()
	}
	return l.next.err
}

func (l *Log) newFile(start Position, size int64) *file {
	return &file{
		start: start, end: start + Position(size),
		path: filepath.Join(l.opts.Dir, Name(start)), disk: l.opts.Disk, writable: !l.opts.ReadOnly,
	}
}

// createFile makes a file whose blocks, header and name are all durable.
func (l *Log) createFile(start Position, size int64) (*file, error) {
	f := l.newFile(start, size)
	return f, l.opts.Disk.Create(f.path, func(handle *disk.File) error {
		if err := handle.Allocate(size); err != nil {
			return err
		}
		return handle.Write(fileHeader{id: l.id, start: start, size: size}.encode(), 0)
	})
}

// acquireForWriting takes the writer's reference. Reading ahead stays off until
// the file is sealed: it would fill the unwritten part with large folios, and
// a flush of the mapping writes whole folios.
func (l *Log) acquireForWriting(f *file) error {
	if err := f.acquire(); err != nil {
		return err
	}
	f.handle.ReadAhead(l.opts.PoolSize > 0)
	return nil
}
