package harness

import (
	"testing"
	"time"
)

// Patience bounds every wait. It ends a hung test and measures nothing.
const Patience = time.Minute

// Eventually polls until the condition holds, for a change in another process
// that sends no word of it.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(Patience); !condition(); <-poll.C {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v in vain until %s", Patience, what)
		}
	}
}
