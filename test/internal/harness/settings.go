package harness

import (
	"maps"
	"os"
	"slices"
	"strings"
)

// Settings are environment variables, named without the KEELMQ_ prefix.
type Settings map[string]string

// With returns a copy in which more takes precedence.
func (s Settings) With(more Settings) Settings {
	merged := Settings{}
	maps.Copy(merged, s)
	maps.Copy(merged, more)
	return merged
}

// environ leaves out any settings of whoever runs the tests.
func (s Settings) environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KEELMQ_") })
	for name, value := range s {
		env = append(env, "KEELMQ_"+name+"="+value)
	}
	return env
}

// Mode is a flush type with a write path.
type Mode struct {
	Name string
	Settings
}

// The four modes.
var (
	SyncPool  = Mode{"sync pool", Settings{"FLUSH_DISK_TYPE": "SYNC_FLUSH", "TRANSIENT_POOL": "true"}}
	SyncMmap  = Mode{"sync mmap", Settings{"FLUSH_DISK_TYPE": "SYNC_FLUSH", "TRANSIENT_POOL": "false"}}
	AsyncMmap = Mode{"async mmap", Settings{"FLUSH_DISK_TYPE": "ASYNC_FLUSH", "TRANSIENT_POOL": "false"}}
	AsyncPool = Mode{"async pool", Settings{"FLUSH_DISK_TYPE": "ASYNC_FLUSH", "TRANSIENT_POOL": "true"}}

	Modes = []Mode{SyncPool, SyncMmap, AsyncMmap, AsyncPool}
)
