package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/keelmq/keelmq/store/internal/commitlog"
	"github.com/keelmq/keelmq/store/internal/disk"
)

const (
	// identityName is the file that makes a directory a cluster's member. A backup leaves it out.
	identityName = "node"
	// nextLogDir is a whole commit log that the next Open puts in place of the present one.
	nextLogDir = "commitlog.next"
)

// ReadIdentity returns what WriteIdentity wrote, or nil, and whether the directory has a log.
func ReadIdentity(dir string) (identity []byte, hasLog bool, err error) {
	err = withLock(dir, func(*Store) error {
		identity, err = os.ReadFile(filepath.Join(dir, logDir, identityName))
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		entries, _ := os.ReadDir(filepath.Join(dir, logDir))
		for _, e := range entries {
			_, isLog := commitlog.ParseName(e.Name())
			hasLog = hasLog || isLog
		}
		return err
	})
	return identity, hasLog, err
}

// WriteIdentity makes a directory a cluster's member. It then opens only as a replica.
func WriteIdentity(dir string, identity []byte) error {
	return withLock(dir, func(s *Store) error {
		if err := s.makeLogDir(filepath.Join(dir, logDir)); err != nil {
			return err
		}
		return s.disk.WriteFile(filepath.Join(dir, logDir, identityName), identity)
	})
}

func withLock(dir string, do func(*Store) error) error {
	s := &Store{opts: Options{Dir: dir}}
	if err := s.disk.MakeDurableDir(dir); err != nil {
		return fmt.Errorf("cannot make the data directory: %w", err)
	}
	if err := s.takeLock(); err != nil {
		return err
	}
	err := s.takeNextLog()
	if err == nil {
		err = do(s)
	}
	return errors.Join(err, s.lock.Close())
}

func (s *Store) isMember() bool {
	_, err := os.Stat(filepath.Join(s.opts.Dir, logDir, identityName))
	return err == nil
}

// Restart has the next Open start again from a base, with no records.
func (s *Store) Restart(base Base) error {
	final := filepath.Join(s.opts.Dir, nextLogDir)
	temp := final + disk.TempSuffix
	im := &image{store: s.storeID(), state: base.State}
	im.mark = commitlog.Mark{Position: s.log.FileOf(1<<63 - 1).End, Term: base.Term, Index: base.Index}
	identity, err := os.ReadFile(filepath.Join(s.opts.Dir, logDir, identityName))
	if err != nil {
		return err
	}
	steps := []func() error{
		func() error { return s.disk.Remove(temp) },
		func() error { return s.disk.MakeDurableDir(temp) },
		func() error { return s.log.Begin(temp, im.mark) },
		func() error { return s.disk.WriteFile(filepath.Join(temp, identityName), identity) },
	}
	for _, path := range s.snapshotPaths(im.mark.Position) {
		steps = append(steps, func() error { return s.writeImage(filepath.Join(temp, filepath.Base(path)), im) })
	}
	for _, step := range append(steps, func() error { return s.disk.Move(temp, final) }) {
		if err := step(); err != nil {
			return fmt.Errorf("saving the leader's snapshot: %w", err)
		}
	}
	return s.disk.Sync(s.opts.Dir)
}

// takeNextLog finishes a Restart. It can be interrupted and run again.
func (s *Store) takeNextLog() error {
	next := filepath.Join(s.opts.Dir, nextLogDir)
	if _, err := os.Stat(next); err != nil {
		return nil //nolint:nilerr // there is none
	}
	for _, name := range []string{checkpointName, queueDir, indexDir, logDir} {
		if err := s.disk.Remove(filepath.Join(s.opts.Dir, name)); err != nil {
			return err
		}
	}
	if err := s.disk.Sync(s.opts.Dir); err != nil {
		return err
	}
	return errors.Join(s.disk.Move(next, filepath.Join(s.opts.Dir, logDir)), s.disk.Sync(s.opts.Dir))
}
