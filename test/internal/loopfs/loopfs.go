// Package loopfs gives a test an ext4 filesystem of its own on a loop device,
// and the faults that a real kernel can show on it. It needs Linux and root.
//
// On a plain directory, a shutdown or a freeze would hit the machine's own
// disk. So no fault takes a path, and each first checks that it has hold of the
// filesystem that New made.
package loopfs

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/keelmq/keelmq/test/internal/harness"
)

const loopMajor = 7

// FS is a mounted filesystem. Its methods fail the test. Make it before the
// broker that uses it, so that it is cleaned up after that broker has ended.
type FS struct {
	Dir string // the mount point

	t      testing.TB
	image  string
	device string
}

// New mounts an empty filesystem of size bytes, or skips the test.
func New(t testing.TB, size int64) *FS {
	t.Helper()
	require(t)
	return newIn(t, t.TempDir(), size)
}

func require(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		harness.Skip(t, "this test needs root on Linux, to mount a loop device")
	}
	for _, name := range []string{"mkfs.ext4", "losetup", "mount", "fsfreeze", "fstrim", "fallocate"} {
		harness.Program(t, name)
	}
}

func newIn(t testing.TB, imageDir string, size int64) *FS {
	t.Helper()
	fs := &FS{Dir: t.TempDir(), t: t, image: filepath.Join(imageDir, "image")}
	fs.must(os.WriteFile(fs.image, nil, 0o600))
	fs.must(os.Truncate(fs.image, size))
	fs.must(run("mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-E", "lazy_itable_init=0", fs.image))
	out, err := exec.Command("losetup", "--find", "--show", fs.image).Output()
	if err != nil {
		harness.Skip(t, "no loop device can be attached here: %v", err)
	}
	fs.device = strings.TrimSpace(string(out))
	t.Cleanup(func() { fs.must(run("losetup", "--detach", fs.device)) })
	if err := fs.mount(); err != nil {
		harness.Skip(t, "a loop device cannot be mounted here: %v", err)
	}
	t.Cleanup(func() { unmount(t, fs.Dir) })
	return fs
}

// Path returns the path of a name in the filesystem.
func (fs *FS) Path(name string) string { return filepath.Join(fs.Dir, name) }

func (fs *FS) mount() error { return run("mount", "-t", "ext4", fs.device, fs.Dir) }

// open returns the mount point, having checked that it lies on our loop device.
func (fs *FS) open() *os.File {
	fs.t.Helper()
	root, err := os.Open(fs.Dir)
	fs.must(err)
	var mounted, device unix.Stat_t
	fs.must(errors.Join(unix.Fstat(int(root.Fd()), &mounted), unix.Stat(fs.device, &device)))
	if mounted.Dev != device.Rdev || unix.Major(uint64(mounted.Dev)) != loopMajor { //nolint:unconvert // 32 bits on macOS
		fs.t.Fatalf("%s is not mounted from the loop device %s", fs.Dir, fs.device)
	}
	return root
}

func (fs *FS) check() {
	fs.t.Helper()
	fs.must(fs.open().Close())
}

func (fs *FS) must(err error) {
	fs.t.Helper()
	if err != nil {
		fs.t.Fatal(err)
	}
}

// unmount waits, because the kernel lets go of a dead process's files late.
func unmount(t testing.TB, dir string) {
	t.Helper()
	harness.Eventually(t, dir+" is unmounted", func() bool {
		err := unix.Unmount(dir, 0)
		if err != nil && !errors.Is(err, unix.EBUSY) {
			t.Fatalf("unmount %s: %v", dir, err)
		}
		return err == nil
	})
}

func run(name string, args ...string) error {
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, out)
	}
	return nil
}
