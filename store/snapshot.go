package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/keelmq/keelmq/store/internal/commitlog"
)

// A snapshot is the broker state at the start of a log file. It lies beside
// the log, twice, because once the files before it are deleted nothing else
// says what they held.
var snapshotSuffixes = [2]string{".snapshot-a", ".snapshot-b"}

// maxUnwrittenSnapshots bounds the memory of snapshots that wait for a slow
// disk. Beyond it the oldest is skipped: a later one serves as well.
const maxUnwrittenSnapshots = 4

func (s *Store) snapshotPaths(at Position) (paths [2]string) {
	for i, suffix := range snapshotSuffixes {
		paths[i] = filepath.Join(s.opts.Dir, logDir, commitlog.Name(at)+suffix)
	}
	return paths
}

// takeSnapshot needs dispatchMu.
func (s *Store) takeSnapshot() {
	if s.recovery.NeedsRepair {
		return
	}
	if len(s.snapshots) == maxUnwrittenSnapshots {
		s.snapshots = slices.Delete(s.snapshots, 0, 1)
	}
	s.snapshots = append(s.snapshots, s.takeImage())
}

// writeSnapshots writes those that the flush has passed. It needs maintainMu.
func (s *Store) writeSnapshots() error {
	_, _, flushed := s.log.Positions()
	s.dispatchMu.Lock()
	waiting := slices.Clone(s.snapshots)
	s.dispatchMu.Unlock()
	for _, im := range waiting {
		if im.mark.Position > flushed {
			break
		}
		if err := s.writeSnapshot(im); err != nil {
			return err
		}
		s.dispatchMu.Lock()
		s.snapshots = slices.DeleteFunc(s.snapshots, func(other *image) bool { return other == im })
		s.dispatchMu.Unlock()
	}
	return nil
}

// writeSnapshot writes whichever copies are not on disk and sound.
func (s *Store) writeSnapshot(im *image) error {
	for _, path := range s.snapshotPaths(im.mark.Position) {
		if _, err := s.readSnapshotCopy(path, im.mark.Position); err == nil {
			continue
		}
		if err := s.writeImage(path, im); err != nil {
			return fmt.Errorf("writing a snapshot: %w", err)
		}
	}
	return nil
}

func (s *Store) writeImage(path string, im *image) error {
	data := im.encode()
	s.reserve.imageSize.Store(int64(len(data)))
	return s.reserve.with(int64(len(data)), func() error { return s.disk.WriteFile(path, data) })
}

func (s *Store) readSnapshotCopy(path string, at Position) (*image, error) {
	im, err := s.readImage(path)
	if err == nil && im.mark.Position != at {
		return nil, fmt.Errorf("%s holds the snapshot of position %d", path, im.mark.Position)
	}
	return im, err
}

// readSnapshot returns a sound copy of the snapshot at a position.
func (s *Store) readSnapshot(at Position) (*image, error) {
	var errs error
	for _, path := range s.snapshotPaths(at) {
		im, err := s.readSnapshotCopy(path, at)
		if err == nil {
			return im, nil
		}
		errs = errors.Join(errs, err)
	}
	return nil, errs
}

// listSnapshots returns the positions that have a snapshot file, in order.
func (s *Store) listSnapshots() ([]Position, error) {
	entries, err := os.ReadDir(filepath.Join(s.opts.Dir, logDir))
	var positions []Position
	for _, e := range entries {
		if at, ok := parseSnapshotName(e.Name()); ok {
			positions = append(positions, at)
		}
	}
	return slices.Compact(positions), err
}

func parseSnapshotName(name string) (Position, bool) {
	number, suffix, _ := strings.Cut(name, ".")
	at, ok := commitlog.ParseName(number)
	return at, ok && slices.Contains(snapshotSuffixes[:], "."+suffix)
}
