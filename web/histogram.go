package web

import (
	"slices"

	"github.com/keelmq/keelmq/flusher"
)

// axisLabels is about as many as fit under a histogram on a phone.
const axisLabels = 6

// column is one bucket of a histogram, ready to draw.
type column struct {
	Label  string // empty where the axis has no room
	Title  string
	Height float64 // percent
}

func columns(h flusher.Histogram, format func(float64) string) []column {
	if h.Count() == 0 {
		return nil
	}
	tallest := slices.Max(h.Counts)
	stride := (len(h.Bounds) + axisLabels - 1) / axisLabels
	cols := make([]column, len(h.Counts))
	for i, count := range h.Counts {
		bound := format(h.Bounds[min(i, len(h.Bounds)-1)])
		cols[i].Title = "up to " + bound + ": " + digits(count)
		if i == len(h.Bounds) {
			cols[i].Title = "over " + bound + ": " + digits(count)
		} else if i%stride == 0 {
			cols[i].Label = bound
		}
		if count > 0 {
			// One slow flush in a million is what the reader is looking for.
			cols[i].Height = max(share(count, tallest), 3)
		}
	}
	return cols
}
