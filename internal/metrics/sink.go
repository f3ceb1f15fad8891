package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/keelmq/keelmq/flusher"
)

// collector is an unchecked prometheus.Collector: it declares nothing ahead,
// so each metric's name, help and value stand together in one line.
type collector func(sink)

func (collector) Describe(chan<- *prometheus.Desc)      {}
func (c collector) Collect(ch chan<- prometheus.Metric) { c(ch) }

// sink takes the samples of one scrape. Names are given without their prefix.
type sink chan<- prometheus.Metric

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("keelmq_"+name, help, labels, nil)
}

// family returns a function that adds one series of a metric with labels.
func (out sink) family(kind prometheus.ValueType, name, help string, labels ...string) func(float64, ...string) {
	desc := describe(name, help, labels...)
	return func(value float64, values ...string) {
		out <- prometheus.MustNewConstMetric(desc, kind, value, values...)
	}
}

func (out sink) gauges(name, help string, labels ...string) func(float64, ...string) {
	return out.family(prometheus.GaugeValue, name, help, labels...)
}

func (out sink) gauge(name, help string, value float64) { out.gauges(name, help)(value) }

func (out sink) counter(name, help string, value uint64) {
	out.family(prometheus.CounterValue, name, help)(float64(value))
}

func (out sink) histogram(name, help string, h flusher.Histogram) {
	buckets := make(map[float64]uint64, len(h.Bounds))
	var below uint64
	for i, bound := range h.Bounds {
		below += h.Counts[i]
		buckets[bound] = below
	}
	out <- prometheus.MustNewConstHistogram(describe(name, help), h.Count(), h.Sum, buckets)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
