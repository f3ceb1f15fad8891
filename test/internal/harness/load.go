package harness

import (
	"sync"
	"testing"
	"time"
)

// Load calls step again and again on each of several goroutines, until stop is
// called or the test ends. After an error a goroutine backs off, as a client
// would. Stop returns when no step is running.
func Load(t testing.TB, clients int, step func() error) (stop func()) {
	const backoff = 20 * time.Millisecond
	var running sync.WaitGroup
	done := make(chan struct{})
	for range clients {
		running.Go(func() {
			for pause := time.Duration(0); ; {
				select {
				case <-done:
					return
				case <-time.After(pause):
				}
				if pause = 0; step() != nil {
					pause = backoff
				}
			}
		})
	}
	stop = sync.OnceFunc(func() {
		close(done)
		running.Wait()
	})
	t.Cleanup(stop)
	return stop
}
