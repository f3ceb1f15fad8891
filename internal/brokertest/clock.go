package brokertest

import (
	"sync/atomic"
	"time"
)

// Clock is a broker's clock that moves only when a test moves it.
type Clock struct{ elapsed atomic.Int64 }

// Now is for Options.Now.
func (c *Clock) Now() time.Time {
	return time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(c.elapsed.Load()))
}

// Advance moves the clock.
func (c *Clock) Advance(d time.Duration) { c.elapsed.Add(int64(d)) }
