// Package soak runs mixed work against one broker, and checks that what it holds levels off:
//
//	go test ./test/soak -v -length=20m -timeout=30m
package soak

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keelmq/keelmq/test/internal/harness"
)

var length = flag.Duration("length", 8*time.Second, "of the soak; levels are judged from 5m")

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMixedWorkLevelsOff(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	retention := max(*length/20, 3*time.Second).Round(time.Second)
	b := harness.Start(t, harness.Settings{"RETENTION": retention.String(), "COMMITLOG_FILE_SIZE": "16MiB"})
	stop := startWork(t, b.Client)

	const quarter = 20 // readings
	gauges := newGauges(t, b)
	readings := make([][]int, len(gauges))
	for range 4 * quarter {
		time.Sleep(*length / (4 * quarter))
		for i, g := range gauges {
			readings[i] = append(readings[i], g.read())
		}
	}
	stop()

	// The first quarter fills the retention. A leak shows as a last quarter above the second.
	for i, g := range gauges {
		var medians []int
		for part := range slices.Chunk(readings[i], quarter) {
			medians = append(medians, slices.Sorted(slices.Values(part))[quarter/2])
		}
		t.Logf("%-16s median of each quarter %v, most %d", g.name, medians, slices.Max(readings[i]))
		if *length >= 5*time.Minute && medians[3] > medians[1]+medians[1]/5+2 {
			t.Errorf("%s grew from %d to %d", g.name, medians[1], medians[3])
		}
	}
	b.Stop()
	if log := b.Log(); strings.Contains(log, `"level":"error"`) {
		t.Error("the broker logged an error")
	}
	out, err := exec.Command(harness.Binary(t), "verify", b.Dir()).CombinedOutput()
	t.Logf("keelmq verify: %s", out)
	must(t, err)
}

type gauge struct {
	name string
	read func() int
}

func newGauges(t *testing.T, b *harness.Broker) []gauge {
	proc := func(name string) string {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", b.PID(), name))
		must(t, err)
		return string(text)
	}
	number := func(text, after string) int {
		n, err := strconv.Atoi(regexp.MustCompile(`(?m)^` + after + `\s+(\d+)`).FindStringSubmatch(text)[1])
		must(t, err)
		return n
	}
	metric := func(name string) func() int {
		return func() int {
			text, err := b.Do("GET", "/metrics", nil, 200)
			must(t, err)
			return number(string(text), name)
		}
	}
	return []gauge{
		{"anonymous MiB", func() int { return number(proc("status"), "RssAnon:") >> 10 }},
		{"goroutines", metric("go_goroutines")},
		{"file handles", metric("process_open_fds")},
		{"mappings", func() int { return strings.Count(proc("maps"), "\n") }},
		{"disk MiB", func() int { _, size := diskUse(b.Dir()); return size >> 20 }},
		{"files", func() int { files, _ := diskUse(b.Dir()); return files }},
	}
}

func diskUse(dir string) (files, size int) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // else retention has just taken it
			files, size = files+1, size+int(info.Size())
		}
		return nil
	})
	return files, size
}
