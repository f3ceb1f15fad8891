// Package gcpace fits the garbage collector to a broker's heap.
//
// Go's default lets the heap double between collections. An idle broker has a
// few MiB, so under load it would collect a hundred times a second. A large
// heap is index tables and pending delays, which hold no pointers and cost a
// collection almost nothing, so there doubling only wastes memory. So the heap
// may always grow by a fixed amount, and beyond that by a third.
package gcpace

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	leastGrowth  = 32 << 20
	leastPercent = 33

	// The runtime's least heap goal is this much times the percentage.
	runtimeMinimum = 4 << 20
)

// Run keeps the pace until ctx ends.
func Run(ctx context.Context) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for current := 0; ; {
		metrics.Read(samples)
		// Setting it stops the world, so small changes are left out.
		if want := percent(samples[0].Value.Uint64() + samples[1].Value.Uint64()); want > current+current/4 || want < current-current/5 {
			current = want
			debug.SetGCPercent(want)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func percent(live uint64) int {
	return max(int(100*leastGrowth/max(live, runtimeMinimum)), leastPercent)
}
