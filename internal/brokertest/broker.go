// Package brokertest opens real brokers for tests, in each combination of
// flush type and write path, on a disk that a test can stall.
package brokertest

import (
	"os"
	"testing"

	"github.com/keelmq/keelmq/internal/broker"
)

// Mode is a flush type and a write path.
type Mode struct {
	Name       string
	Sync, Pool bool
}

// Modes are all four.
var Modes = []Mode{
	{"sync-pool", true, true},
	{"sync-mmap", true, false},
	{"async-pool", false, true},
	{"async-mmap", false, false},
}

// EachMode runs a test in every mode, in parallel.
func EachMode(t *testing.T, test func(*testing.T, Mode)) {
	t.Parallel()
	for _, mode := range Modes {
		t.Run(mode.Name, func(t *testing.T) {
			t.Parallel()
			test(t, mode)
		})
	}
}

// Options returns the mode's defaults, with small files and a small pool.
func (m Mode) Options(dir string) broker.Options {
	opts := broker.DefaultOptions(dir)
	opts.Flush.Sync, opts.Store.FileSize, opts.Store.PoolSize = m.Sync, 1<<20, 0
	if m.Pool {
		opts.Store.PoolSize = 4 << 20
	}
	return opts
}

// Broker is an open broker with shorthands that end the test on an error.
type Broker struct {
	*broker.Broker
	Options broker.Options // as given to Open
	Disk    *Disk

	t            *testing.T
	closedByTest bool
}

// Open opens a broker in a new directory, with the mode's options as adjusted.
func (m Mode) Open(t *testing.T, adjust ...func(*broker.Options)) *Broker {
	t.Helper()
	opts := m.Options(t.TempDir())
	for _, f := range adjust {
		f(&opts)
	}
	return Open(t, opts)
}

// Open opens a broker and closes it when the test ends. That must succeed,
// unless the test has made the store fail and has called Close itself.
func Open(t *testing.T, opts broker.Options) *Broker {
	t.Helper()
	b := &Broker{Options: opts, Disk: &Disk{next: opts.Store.Intercept}, t: t}
	opts.Store.Intercept = b.Disk.intercept
	var err error
	if b.Broker, err = broker.Open(t.Context(), opts); err != nil {
		t.Fatalf("opening the broker: %v", err)
	}
	t.Cleanup(func() {
		b.Disk.Release()
		if !b.closedByTest {
			Check(t, b.Broker.Close())
		}
	})
	return b
}

// Close closes the broker, and leaves it to the caller to judge the error.
func (b *Broker) Close() error {
	b.closedByTest = true
	return b.Broker.Close()
}

// Restart stops the broker cleanly and opens its directory again.
func (b *Broker) Restart() *Broker {
	b.t.Helper()
	Check(b.t, b.Close())
	return Open(b.t, b.Options)
}

// Copy returns the options for a copy of the directory as kill -9 would leave
// it now. The broker goes on running.
func (b *Broker) Copy() broker.Options {
	b.t.Helper()
	opts := b.Options
	opts.Store.Dir = b.t.TempDir()
	b.Disk.changing.Lock()
	defer b.Disk.changing.Unlock()
	Check(b.t, os.CopyFS(opts.Store.Dir, os.DirFS(b.Options.Store.Dir)))
	return opts
}
