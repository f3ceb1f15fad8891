// Package consumequeue maps each queue's offsets to positions in the commit log.
package consumequeue

import (
	"math"
	"slices"
	"sync"

	"github.com/keelmq/keelmq/store/internal/disk"
)

const (
	// longTail is how many entries are worth a write: a little over a page.
	longTail = 256
	// maxBuffered is how many entries all tails hold before shorter ones go too.
	maxBuffered = 1 << 20
)

// Set is all consume queues.
//
// Dispatch must not wait for a disk, and ten thousand queues must not cost ten
// thousand open files or syncs. So Put only adds to a queue's tail in memory.
// WriteOut moves the long tails to files, in the background; the short ones
// ride in the checkpoint. A queue that never grows long never has a file. Files
// are opened for one read or write and closed again.
//
// Put, Read and Mend may be called at any time. The other methods belong to
// one maintainer, which does not overlap its calls.
type Set struct {
	dir  string
	disk disk.Disk

	mu       sync.RWMutex
	queues   map[ID]*queue
	buffered int                 // entries in all tails
	long     []ID                // queues whose tails have reached longTail
	unsynced map[string]struct{} // files and directories changed since the last Sync
	pruned   map[ID]struct{}     // queues that may have files to delete
}

// queue holds the offsets [first, written) in files and the rest in tail.
type queue struct {
	first, written uint64
	tail           []Entry
}

func (q *queue) end() uint64 { return q.written + uint64(len(q.tail)) }

// New returns an empty set whose files go under dir.
func New(dir string, d disk.Disk) *Set {
	return &Set{dir: dir, disk: d, queues: map[ID]*queue{}, unsynced: map[string]struct{}{}, pruned: map[ID]struct{}{}}
}

// Put adds the entry for an offset. Offsets that were skipped become holes.
func (s *Set) Put(id ID, offset uint64, e Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[id]
	if q == nil {
		q = &queue{first: offset, written: offset}
		s.queues[id] = q
	}
	before := len(q.tail)
	for q.end() < offset {
		q.tail = append(q.tail, Entry{Position: e.Position})
	}
	if q.end() == offset {
		q.tail = append(q.tail, e)
	}
	s.buffered += len(q.tail) - before
	if before < longTail && len(q.tail) >= longTail {
		s.long = append(s.long, id)
	}
}

// Read fills dst with the entries from an offset on. Those that the queue does
// not have are holes, before or after every position. A *DamageError asks the caller to Mend and try again.
func (s *Set) Read(id ID, from uint64, dst []Entry) error {
	clear(dst)
	to := from + uint64(len(dst))
	s.mu.RLock()
	var first, written, end uint64
	if q := s.queues[id]; q != nil {
		first, written, end = q.first, q.written, q.end()
		if at := max(from, written); at < min(to, q.end()) {
			copy(dst[at-from:], q.tail[at-written:])
		}
	}
	s.mu.RUnlock()

	for at := max(from, end); at < to; at++ {
		dst[at-from].Position = math.MaxInt64
	}
	for at, end := range fileRuns(max(from, first), min(to, written)) {
		if err := s.readFile(id, at, dst[at-from:end-from], first, written); err != nil {
			return err
		}
	}
	return nil
}

// Backlogged reports whether tails have outgrown their bound, because WriteOut
// is failing or stalled.
func (s *Set) Backlogged() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.buffered > 4*maxBuffered
}

// WriteOut moves long tails to their files, without a sync.
func (s *Set) WriteOut() error {
	due := s.takeDue()
	for i, id := range due {
		if err := s.writeTail(id); err != nil {
			s.mu.Lock()
			s.long = append(s.long, due[i:]...)
			s.mu.Unlock()
			return err
		}
	}
	return nil
}

func (s *Set) takeDue() []ID {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := s.long
	s.long = nil
	if s.buffered > maxBuffered {
		due = due[:0]
		mean := s.buffered / len(s.queues)
		for id, q := range s.queues {
			if len(q.tail) >= min(max(mean, 1), longTail) {
				due = append(due, id)
			}
		}
	}
	return due
}

func (s *Set) writeTail(id ID) error {
	s.mu.RLock()
	q := s.queues[id]
	if q == nil {
		s.mu.RUnlock()
		return nil
	}
	from, entries := q.written, q.tail // Put only appends, so these stay as they are
	s.mu.RUnlock()

	if err := s.Mend(id, from, entries); err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(q, from+uint64(len(entries)))
	if len(q.tail) >= longTail {
		s.long = append(s.long, id)
	}
	return nil
}

// advance drops the tail's entries before an offset.
func (s *Set) advance(q *queue, written uint64) {
	n := int(min(written, q.end()) - q.written)
	q.tail, q.written = slices.Clone(q.tail[n:]), written
	s.buffered -= n
}

// Prune forgets each queue's entries before the offset that first gives, and
// the queues for which it gives false. Their files stay until Sweep.
func (s *Set) Prune(first func(ID) (uint64, bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, q := range s.queues {
		offset, exists := first(id)
		if exists && offset <= q.first {
			continue
		}
		emptied := !exists || offset >= q.end()
		if q.first < q.written && (emptied || offset >= q.written || offset/entriesPerFile > q.first/entriesPerFile) {
			s.pruned[id] = struct{}{}
		}
		if emptied {
			s.buffered -= len(q.tail)
			delete(s.queues, id)
			continue
		}
		if q.first = offset; offset > q.written {
			s.advance(q, offset)
		}
	}
}
