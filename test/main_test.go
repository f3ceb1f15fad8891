// Package test holds the promises that are checked against the real binary.
package test

import (
	"testing"

	"github.com/keelmq/keelmq/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func storeOf(t *testing.T, b *harness.Broker) harness.Store {
	t.Helper()
	store, err := b.Store()
	must(t, err)
	return store
}

func inModes(t *testing.T, modes []harness.Mode, test func(*testing.T, harness.Mode)) {
	t.Helper()
	for _, mode := range modes {
		t.Run(mode.Name, func(t *testing.T) { test(t, mode) })
	}
}
