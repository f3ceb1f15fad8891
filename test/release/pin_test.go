package release

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var pinAPI = flag.Bool("pin-api", false, "replace the files in testdata/api with today's API")

const apiDir = "testdata/api"

func TestAPIKeepsItsGoNames(t *testing.T) { keeps(t, "go.txt", goAPI(t)) }

func TestAPIKeepsItsCommands(t *testing.T) { keeps(t, "commands.txt", commands(t)) }

func TestAPIKeepsItsSettings(t *testing.T) { keeps(t, "settings.txt", settings(t)) }

// keeps checks that each pinned fact is among today's. A fact is one line,
// worded so that a compatible change only adds lines.
func keeps(t *testing.T, name string, today []string) {
	t.Helper()
	slices.Sort(today)
	today = slices.Compact(today)
	path := filepath.Join(apiDir, name)
	if *pinAPI {
		must(t, os.WriteFile(path, []byte(strings.Join(today, "\n")+"\n"), 0o644))
	}
	pinned, err := os.ReadFile(path)
	must(t, err)
	for fact := range strings.SplitSeq(strings.TrimSpace(string(pinned)), "\n") {
		if _, found := slices.BinarySearch(today, fact); !found {
			t.Errorf("released, and now gone or changed: %s", fact)
		}
	}
}

// pinOpenAPI saves the copy with which .ci/run compares openapi.yaml.
func pinOpenAPI() error {
	spec, err := os.ReadFile(filepath.Join(root, "openapi.yaml"))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(apiDir, "openapi.yaml"), spec, 0o644)
}
