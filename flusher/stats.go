package flusher

import (
	"slices"
	"sync"
	"time"
)

// Stats count a Flusher's work since its start.
type Stats struct {
	Flushes  uint64 // that succeeded
	Commits  uint64 // that succeeded
	Groups   uint64 // flushes that had waiters
	Requests uint64 // waiters in those flushes, whether or not they stayed to the end
	Timeouts uint64 // waits that ended in ErrTimeout
	Slow     uint64 // commits and flushes that took over 500 ms

	LastGroup, MaxGroup     int
	LastLatency, MaxLatency time.Duration // of a flush, without the commit before it

	Latency   Histogram // of flushes, in seconds
	GroupSize Histogram
}

func newStats() Stats {
	return Stats{
		Latency: newHistogram(0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10),

		GroupSize: newHistogram(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024),
	}
}

// Stats returns a copy that the caller owns.
func (f *Flusher) Stats() Stats {
	f.meter.mu.Lock()
	defer f.meter.mu.Unlock()
	stats := f.meter.stats
	stats.Latency, stats.GroupSize = stats.Latency.clone(), stats.GroupSize.clone()
	return stats
}

type meter struct {
	mu    sync.Mutex
	stats Stats
}

func (m *meter) committed() { m.count(&m.stats.Commits) }
func (m *meter) timedOut()  { m.count(&m.stats.Timeouts) }
func (m *meter) wasSlow()   { m.count(&m.stats.Slow) }

func (m *meter) count(counter *uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*counter++
}

func (m *meter) flushed(took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stats.Flushes++
	m.stats.LastLatency, m.stats.MaxLatency = took, max(m.stats.MaxLatency, took)
	m.stats.Latency.observe(took.Seconds())
}

func (m *meter) grouped(waiters int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stats.Groups++
	m.stats.Requests += uint64(waiters)
	m.stats.LastGroup, m.stats.MaxGroup = waiters, max(m.stats.MaxGroup, waiters)
	m.stats.GroupSize.observe(float64(waiters))
}

// A Histogram counts values in buckets.
type Histogram struct {
	Bounds []float64 // the inclusive upper bound of each bucket, rising
	Counts []uint64  // not cumulative; one more than Bounds, for values above them all
	Sum    float64
}

func newHistogram(bounds ...float64) Histogram {
	return Histogram{Bounds: bounds, Counts: make([]uint64, len(bounds)+1)}
}

func (h *Histogram) observe(value float64) {
	bucket, _ := slices.BinarySearch(h.Bounds, value)
	h.Counts[bucket]++
	h.Sum += value
}

func (h Histogram) clone() Histogram {
	return Histogram{Bounds: slices.Clone(h.Bounds), Counts: slices.Clone(h.Counts), Sum: h.Sum}
}

// Count returns the number of values.
func (h Histogram) Count() uint64 {
	var total uint64
	for _, count := range h.Counts {
		total += count
	}
	return total
}

// Quantile returns the upper bound of the bucket that holds the quantile q, from 0 to 1.
// It returns the last bound for a quantile above them all, and 0 if there are no values.
func (h Histogram) Quantile(q float64) float64 {
	total := h.Count()
	if total == 0 || len(h.Bounds) == 0 {
		return 0
	}
	var seen uint64
	for bucket, bound := range h.Bounds {
		if seen += h.Counts[bucket]; seen > 0 && float64(seen) >= q*float64(total) {
			return bound
		}
	}
	return h.Bounds[len(h.Bounds)-1]
}
