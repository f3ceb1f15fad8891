package consumequeue

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/keelmq/keelmq/internal/wire"
)

// Manifest is the set's part of a checkpoint: what its files hold, and the tails.
type Manifest struct{ queues []savedQueue }

type savedQueue struct {
	id ID
	queue
}

// Code lists the manifest's fields.
func (m *Manifest) Code(c *wire.Codec) {
	wire.List(c, &m.queues, func(c *wire.Codec, q *savedQueue) {
		wire.Int(c, &q.id.Topic)
		wire.Int(c, &q.id.Queue)
		wire.Int(c, &q.first)
		wire.Int(c, &q.written)
		wire.List(c, &q.tail, wire.Struct)
		c.Require(q.first <= q.written)
	})
}

// Manifest describes the set as it is now. It holds once Sync has returned.
func (s *Set) Manifest() Manifest {
	s.mu.RLock()
	m := Manifest{make([]savedQueue, 0, len(s.queues))}
	for id, q := range s.queues {
		m.queues = append(m.queues, savedQueue{id, *q})
	}
	s.mu.RUnlock()
	slices.SortFunc(m.queues, func(a, b savedQueue) int {
		return cmp.Or(cmp.Compare(a.id.Topic, b.id.Topic), cmp.Compare(a.id.Queue, b.id.Queue))
	})
	return m
}

// Sync makes all that was written durable.
func (s *Set) Sync() error {
	s.mu.Lock()
	paths := slices.Sorted(maps.Keys(s.unsynced))
	clear(s.unsynced)
	s.mu.Unlock()
	err := s.disk.SyncAll(filepath.Dir(s.dir), paths)
	if err != nil {
		s.markUnsynced(paths)
	}
	return err
}

// Restore fills an empty set from a manifest. It fails, and leaves the set
// empty, if a file is missing or short. Other damage shows when it is read.
func (s *Set) Restore(m Manifest) error {
	for _, q := range m.queues {
		for at, end := range fileRuns(q.first, q.written) {
			info, err := os.Stat(s.path(q.id, at))
			if err != nil {
				return err
			}
			if want := int64(end-fileStart(at)) * entrySize; info.Size() < want {
				return fmt.Errorf("%s has %d bytes and should have %d", s.path(q.id, at), info.Size(), want)
			}
		}
	}
	for _, q := range m.queues {
		s.queues[q.id] = &q.queue
		s.buffered += len(q.tail)
		if len(q.tail) >= longTail {
			s.long = append(s.long, q.id)
		}
	}
	return nil
}

// Check reads every entry in the files, and reports each run of damage.
func (s *Set) Check(report func(error)) {
	entries := make([]Entry, 4096)
	for _, q := range s.Manifest().queues {
		for at := q.first; at < q.written; {
			n := min(uint64(len(entries)), q.written-at)
			err := s.Read(q.id, at, entries[:n])
			at += n
			if damage, ok := errors.AsType[*DamageError](err); ok {
				at = damage.To
			}
			if err != nil {
				report(err)
			}
		}
	}
}

// Sweep deletes the files that Prune made needless. The checkpoint that names
// them must have been replaced.
func (s *Set) Sweep() error {
	for id := range s.pruned {
		if err := s.sweepQueue(id); err != nil {
			return err
		}
		delete(s.pruned, id)
	}
	return nil
}

// SweepAll deletes every file that the set does not need.
func (s *Set) SweepAll() error {
	for _, topic := range numberedEntries(s.dir) {
		for _, queue := range numberedEntries(filepath.Join(s.dir, strconv.FormatUint(topic, 10))) {
			s.pruned[ID{uint32(topic), uint32(queue)}] = struct{}{}
		}
	}
	return s.Sweep()
}

func (s *Set) sweepQueue(id ID) error {
	var first, written uint64
	s.mu.RLock()
	if q := s.queues[id]; q != nil {
		first, written = q.first, q.written
	}
	s.mu.RUnlock()

	dir := s.queueDir(id)
	if first == written {
		if rest, err := os.ReadDir(filepath.Dir(dir)); err == nil && len(rest) == 1 && rest[0].Name() == filepath.Base(dir) {
			dir = filepath.Dir(dir) // the topic's directory goes with its last queue
		}
		return s.disk.Remove(dir)
	}
	for _, start := range numberedEntries(dir) {
		if start+entriesPerFile <= first || start >= written {
			if err := s.disk.Remove(s.path(id, start)); err != nil {
				return err
			}
		}
	}
	return nil
}

// numberedEntries returns the names in dir that are numbers. What cannot be
// listed is left alone.
func numberedEntries(dir string) []uint64 {
	entries, _ := os.ReadDir(dir)
	var numbers []uint64
	for _, e := range entries {
		if n, err := strconv.ParseUint(e.Name(), 10, 64); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
