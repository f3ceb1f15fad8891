package web

import (
	"slices"
	"sync"
	"time"
)

const (
	historyLength = 20 * time.Second
	// sampleSpacing bounds the history however many pages are open.
	sampleSpacing = 100 * time.Millisecond
	// historyBreak is the longest silence that a chart may draw a line across.
	historyBreak = 3 * time.Second
)

// sample is the three positions at one moment.
type sample struct {
	Time                      time.Time
	Wrote, Committed, Flushed int64
}

func (s sample) unflushed() int64 { return s.Wrote - s.Flushed }

// history remembers the last samples. Page views feed it, so it costs nothing
// while nobody looks.
type history struct {
	mu      sync.Mutex
	samples []sample // oldest first
}

// add returns the recent samples, oldest first, ending with now.
func (h *history) add(now sample) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()

	if n := len(h.samples); n > 0 {
		switch silence := now.Time.Sub(h.samples[n-1].Time); {
		case silence < sampleSpacing:
			return append(slices.Clone(h.samples[:n-1]), now)
		case silence > historyBreak:
			h.samples = nil
		}
	}
	h.samples = slices.DeleteFunc(append(h.samples, now), func(s sample) bool {
		return now.Time.Sub(s.Time) > historyLength
	})
	return slices.Clone(h.samples)
}
