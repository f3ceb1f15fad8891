package store

import (
	"fmt"
	"path/filepath"

	"github.com/keelmq/keelmq/store/internal/commitlog"
)

// CorruptionError names bytes of the log that are not what was written.
type CorruptionError struct {
	Path     string
	Position Position
}

func (e *CorruptionError) Error() string {
	return fmt.Sprintf("the commit log is damaged at position %d, in %s", e.Position, e.Path)
}

func (s *Store) corruption(at Position) *CorruptionError {
	name := commitlog.Name(s.log.FileOf(at).Start)
	if at < s.log.Start() {
		name = "(a missing file before " + name + ")"
	}
	return &CorruptionError{Path: filepath.Join(logDir, name), Position: at}
}
