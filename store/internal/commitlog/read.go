package commitlog

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
)

// hotWindow is how far behind the writer a read still uses the mapping. Those
// pages were just written, so they are in memory. Older ones may not be, and a
// goroutine that waits in a page fault stops the next garbage collection, and
// with it the process; one that waits in pread stops nobody.
const hotWindow = 64 << 20

// keptOpen is how many files stay open for the sake of readers.
const keptOpen = 32

// readers holds a reference to the files that were read most recently.
type readers struct {
	mu     sync.Mutex
	files  []*file // least recent first
	closed bool    // a read that outlasts the log keeps nothing open
}

// acquire takes a reference, and keeps the file open unless it has been deleted.
func (r *readers) acquire(f *file, l *Log) error {
	if err := f.acquire(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || f.start < l.Start() {
		return nil
	}
	if i := slices.Index(r.files, f); i >= 0 {
		r.files = append(slices.Delete(r.files, i, i+1), f)
		return nil
	}
	if len(r.files) == keptOpen {
		r.files[0].release()
		r.files = slices.Delete(r.files, 0, 1)
	}
	r.files = append(r.files, f)
	return f.acquire() // cannot fail: the file is open
}

func (r *readers) close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.dropBefore(1<<63 - 1)
}

func (r *readers) dropBefore(p Position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files = slices.DeleteFunc(r.files, func(f *file) bool {
		if f.start < p {
			f.release()
		}
		return f.start < p
	})
}

// Read fills p with the committed bytes at position at, which lie in one file.
// It checks nothing: a missing file and a bad sector read as zeros.
func (l *Log) Read(p []byte, at Position) error { return l.read(p, at, false) }

// ReadStrictly is Read, but fails on a bad sector.
func (l *Log) ReadStrictly(p []byte, at Position) error { return l.read(p, at, true) }

func (l *Log) read(p []byte, at Position, strict bool) error {
	f, err := l.fileAt(at)
	if err != nil || at+Position(len(p)) > f.end {
		return ErrGone
	}
	if f.missing {
		clear(p)
		return nil
	}
	if err := l.readers.acquire(f, l); err != nil {
		if errors.Is(err, fs.ErrNotExist) && at < l.Start() {
			return ErrGone
		}
		return err
	}
	defer f.release()
	if at >= max(l.resumed, Position(l.committed.Load())-hotWindow) && f.mapping.Read(p, f.offset(at)) == nil {
		return nil
	}
	return f.read(p, f.offset(at), strict)
}
