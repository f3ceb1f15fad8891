package web

import (
	"fmt"
	"strings"
)

// leastQuarter keeps a quiet log from being magnified to single bytes.
const leastQuarter = 4 << 10

// tail is the end of the log, magnified until the gaps between its three
// positions show.
//
// A window that followed the positions would make them seem to stand still, and
// one scaled to the present gap would jump at each flush. So a quarter of the
// window is a power of two that holds the widest recent gap, and the window
// stays put until flushed enters its last quarter; then it turns like a page.
type tail struct {
	sample           // the newest
	Start, End int64 // Start <= Flushed <= Committed <= Wrote <= End
	Peak       int64 // the widest gap among samples
	samples    []sample
}

func newTail(samples []sample) tail {
	t := tail{sample: samples[len(samples)-1], samples: samples}
	for _, s := range samples {
		t.Peak = max(t.Peak, s.unflushed())
	}
	quarter := int64(leastQuarter)
	for quarter < t.Peak {
		quarter *= 2
	}
	t.Start = t.Flushed - t.Flushed%(3*quarter)
	t.End = t.Start + 4*quarter
	return t
}

// reach is how far across the window a position lies.
func (t tail) reach(position int64) string {
	return percent(share(position-t.Start, t.End-t.Start))
}

// wroteArea outlines all unflushed bytes over time.
func (t tail) wroteArea() string { return t.area(sample.unflushed) }

// committedArea outlines the unflushed bytes that are in the page cache.
func (t tail) committedArea() string {
	return t.area(func(s sample) int64 { return s.Committed - s.Flushed })
}

// area returns the points of a polygon in a box of 100 by 100.
func (t tail) area(height func(sample) int64) string {
	x := func(s sample) float64 { return 100 - share(t.Time.Sub(s.Time), historyLength) }
	var points strings.Builder
	fmt.Fprintf(&points, "%.2f,100 ", x(t.samples[0]))
	for _, s := range t.samples {
		fmt.Fprintf(&points, "%.2f,%.1f ", x(s), 100-share(height(s), t.Peak))
	}
	return points.String() + "100,100"
}
