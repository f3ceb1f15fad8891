package loopfs

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/keelmq/keelmq/test/internal/harness"
)

// Thin is a filesystem whose device can run out of room behind its back. Its
// image is a sparse file on a tmpfs of its own.
type Thin struct {
	*FS
	backing string
}

// NewThin is New for a Thin. It takes up to size bytes of memory.
func NewThin(t testing.TB, size int64) *Thin {
	t.Helper()
	require(t)
	backing := t.TempDir()
	if err := run("mount", "-t", "tmpfs", "-o", "size="+strconv.FormatInt(size+1<<20, 10), "tmpfs", backing); err != nil {
		harness.Skip(t, "a tmpfs cannot be mounted here: %v", err)
	}
	t.Cleanup(func() { unmount(t, backing) })
	fs := newIn(t, backing, size)

	// Only free blocks become holes. If the journal had any, the fault would
	// turn the filesystem read-only, which is far easier to notice.
	fs.must(run("fallocate", "--length", strconv.FormatInt(size, 10), fs.image))
	fs.check()
	fs.must(run("fstrim", fs.Dir))
	return &Thin{FS: fs, backing: backing}
}

// FailWriteBack fails the write-back of blocks that were never written, until
// mend is called. The kernel reports that once, and keeps the pages as if clean.
func (fs *Thin) FailWriteBack() (mend func()) {
	fs.t.Helper()
	return fs.fill(filepath.Join(fs.backing, "filler"))
}
