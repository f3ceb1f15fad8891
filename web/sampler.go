package web

import "github.com/keelmq/keelmq/internal/broker"

type sampler struct{}

// lagTrend returns a group's recent lag, oldest first, for a sparkline.
func (*sampler) lagTrend(broker.GroupName) []float64 { return nil }
