package metrics

import (
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// maxOutcomes bounds the series even if a caller passes routes without end.
const maxOutcomes = 1000

type outcome struct {
	route  string
	status int
}

// overflow stands for every outcome that came after maxOutcomes others.
var overflow = outcome{route: "other"}

// requests counts requests by outcome. New outcomes soon stop coming, so the
// map is copied for each, and counting takes no lock.
type requests struct {
	mu     sync.Mutex // held to replace counts
	counts atomic.Pointer[map[outcome]*atomic.Uint64]
}

func (r *requests) load() map[outcome]*atomic.Uint64 {
	if counts := r.counts.Load(); counts != nil {
		return *counts
	}
	return nil
}

func (r *requests) counter(o outcome) *atomic.Uint64 {
	if count := r.load()[o]; count != nil {
		return count
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.load()
	o.route = strings.ToValidUTF8(o.route, "\uFFFD") // as a label must be
	if old[o] == nil && len(old) >= maxOutcomes {
		o = overflow
	}
	if count := old[o]; count != nil {
		return count
	}
	counts := map[outcome]*atomic.Uint64{o: new(atomic.Uint64)}
	maps.Copy(counts, old)
	r.counts.Store(&counts)
	return counts[o]
}

func (r *requests) report(out sink) {
	add := out.family(prometheus.CounterValue, "http_requests_total", "Requests that were answered.", "route", "code")
	for o, count := range r.load() {
		add(float64(count.Load()), o.route, strconv.Itoa(o.status))
	}
}
