package flusher

import (
	"bytes"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func TestStalledIsTheAgeOfTheCallInProgress(t *testing.T) {
	run(t, defaults(true, true), func(t *testing.T, r rig) {
		r.disk.with(func() { r.disk.commit.delay, r.disk.flush.delay = 3*time.Second, 3*time.Second })
		r.write(1)
		for second, want := range []float64{1, 2, 0, 1, 2, 0, 0} {
			if got := r.after(time.Second).Stalled(); got.Seconds() != want {
				t.Fatalf("after %d s: stalled for %v", second+1, got)
			}
		}
	})
}

func TestOnlyCallsOverHalfASecondAreLogged(t *testing.T) {
	var logged bytes.Buffer
	options := defaults(true, true)
	options.Log = zerolog.New(&logged)
	run(t, options, func(t *testing.T, r rig) {
		for _, delay := range []time.Duration{501 * ms, 500 * ms} {
			r.disk.with(func() { r.disk.commit.delay, r.disk.flush.delay = delay, delay })
			r.expectError(<-r.publish(7, time.Minute), nil)
		}
		const want = `{"level":"warn","took":"501ms","bytes":7,"message":"slow commit"}` + "\n" +
			`{"level":"warn","took":"501ms","bytes":7,"message":"slow flush"}` + "\n"
		if logged.String() != want {
			t.Errorf("logged:\n%s", &logged)
		}
		s := r.Stats()
		if s.Slow != 2 || s.Commits != 2 || s.LastLatency != 500*ms || s.MaxLatency != 501*ms || s.Latency.Count() != 2 {
			t.Errorf("stats: %+v", s)
		}
	})
}

func TestStatsAreACopy(t *testing.T) {
	run(t, defaults(true, true), func(t *testing.T, r rig) {
		before := r.Stats()
		r.expectAnswer(r.publish(1, time.Second), nil)
		if before.Latency.Count() != 0 || before.GroupSize.Count() != 0 {
			t.Fatalf("a later flush changed %+v", before)
		}
	})
}

func TestAQuantileIsTheBoundOfItsBucket(t *testing.T) {
	h := newHistogram(1, 2, 4, 8)
	if got := h.Quantile(0.5); got != 0 {
		t.Errorf("with no values: %v", got)
	}
	for _, value := range []float64{2, 2, 3, 100} {
		h.observe(value)
	}
	for q, want := range map[float64]float64{0: 2, 0.5: 2, 0.75: 4, 1: 8} {
		if got := h.Quantile(q); got != want {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
}
