package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/keelmq/keelmq/store/internal/commitlog"
	"github.com/keelmq/keelmq/store/internal/disk"
)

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
