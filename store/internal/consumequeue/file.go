package consumequeue

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"

	"github.com/keelmq/keelmq/store/internal/commitlog"
)

// DamageError is a run of entries [From, To) that cannot be read from their file.
type DamageError struct {
	Path     string
	From, To uint64
	After    commitlog.Position // their messages lie after this position
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at position %d (offsets %d to %d)", e.Path, e.From%entriesPerFile*entrySize, e.From, e.To-1)
}

func (s *Set) queueDir(id ID) string {
	return filepath.Join(s.dir, strconv.FormatUint(uint64(id.Topic), 10), strconv.FormatUint(uint64(id.Queue), 10))
}

// path returns the file that holds an offset. Its name is its first offset.
func (s *Set) path(id ID, offset uint64) string {
	return filepath.Join(s.queueDir(id), fmt.Sprintf("%020d", fileStart(offset)))
}

func fileStart(offset uint64) uint64 { return offset - offset%entriesPerFile }

// fileRuns splits [from, to) where files end.
func fileRuns(from, to uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(uint64, uint64) bool) {
		for from < to {
			end := min(to, fileStart(from)+entriesPerFile)
			if !yield(from, end) {
				return
			}
			from = end
		}
	}
}

// readRaw returns the bytes of the entries [from, to) of one file. A missing
// file reads as zeros.
func (s *Set) readRaw(id ID, from, to uint64) ([]byte, error) {
	data := make([]byte, (to-from)*entrySize)
	f, err := s.disk.Open(s.path(id, from), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return data, nil
	}
	if err != nil {
		return nil, err
	}
	return data, errors.Join(f.Read(data, int64(from%entriesPerFile)*entrySize), f.Close())
}

func (s *Set) readFile(id ID, from uint64, dst []Entry, first, written uint64) error {
	data, err := s.readRaw(id, from, from+uint64(len(dst)))
	if err != nil {
		return err
	}
	var c checker
	for i := range dst {
		offset := from + uint64(i)
		var sound bool
		if dst[i], sound = c.decode(id, offset, data[i*entrySize:]); !sound {
			return s.measureDamage(id, offset, max(first, fileStart(offset)), min(written, fileStart(offset)+entriesPerFile))
		}
	}
	return nil
}

// measureDamage finds the run of bad entries around an offset, within [from, to).
func (s *Set) measureDamage(id ID, offset, from, to uint64) error {
	data, err := s.readRaw(id, from, to)
	if err != nil {
		return err
	}
	var c checker
	d := &DamageError{Path: s.path(id, offset), From: offset, To: offset + 1}
	for ; d.From > from; d.From-- {
		if e, sound := c.decode(id, d.From-1, data[(d.From-1-from)*entrySize:]); sound {
			d.After = e.Position
			break
		}
	}
	for ; d.To < to; d.To++ {
		if _, sound := c.decode(id, d.To, data[(d.To-from)*entrySize:]); sound {
			break
		}
	}
	return d
}

// Mend writes entries to their files, from an offset on.
func (s *Set) Mend(id ID, from uint64, entries []Entry) error {
	for at, end := range fileRuns(from, from+uint64(len(entries))) {
		if err := s.writeFile(id, at, entries[at-from:end-from]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) writeFile(id ID, from uint64, entries []Entry) error {
	path := s.path(id, from)
	changed := []string{path}
	f, err := s.disk.Open(path, os.O_WRONLY)
	if errors.Is(err, fs.ErrNotExist) {
		dir := s.queueDir(id)
		changed = append(changed, dir, filepath.Dir(dir), s.dir, filepath.Dir(s.dir))
		if err = s.disk.MakeDir(dir); err == nil {
			f, err = s.disk.Open(path, os.O_WRONLY|os.O_CREATE)
		}
	}
	if err != nil {
		return err
	}
	err = f.Write(encodeEntries(id, from, entries), int64(from%entriesPerFile)*entrySize)
	s.markUnsynced(changed)
	return errors.Join(err, f.Close())
}

func (s *Set) markUnsynced(paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range paths {
		s.unsynced[path] = struct{}{}
	}
}
