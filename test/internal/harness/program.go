package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Skip skips a test whose needs this machine does not meet. Where CI=true it
// fails instead, so that a promise cannot go untested unnoticed.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); ci {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Program returns the path of the first of names that is installed, or skips.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Skip(t, "this test needs %s", strings.Join(names, " or "))
	return ""
}

// Strace returns a Broker.Wrapper that runs the broker under strace with args.
// The tracer detaches (-D), so signals and the exit code stay the broker's own.
func Strace(t testing.TB, args ...string) []string {
	t.Helper()
	strace := Program(t, "strace")
	if out, err := exec.Command(strace, "-o", os.DevNull, "true").CombinedOutput(); err != nil {
		Skip(t, "strace may not trace here: %v: %s", err, out)
	}
	trace := filepath.Join(t.TempDir(), "trace")
	return append([]string{strace, "-D", "-f", "--seccomp-bpf", "-o", trace}, args...)
}

// SlowFlush returns a Broker.Wrapper that holds up each flush by delay.
func SlowFlush(t testing.TB, delay time.Duration) []string {
	t.Helper()
	return Strace(t, "-e", "trace=msync,fdatasync",
		"-e", fmt.Sprintf("inject=msync,fdatasync:delay_enter=%d", delay.Microseconds()))
}
