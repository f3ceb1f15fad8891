package broker

import (
	"time"

	"github.com/keelmq/keelmq/internal/state"
)

// The limits that no setting changes.
const (
	MaxNameSize        = 127
	MaxKeySize         = 1 << 10
	MaxTagSize         = 127
	MaxTags            = 100 // in a filter
	MaxContentTypeSize = 1 << 10
	MaxHeadersSize     = 32 << 10 // names and values together
	MaxHeaders         = 1000
	MaxBatch           = 10_000
	MaxIngest          = 1_000_000
	MaxLimit           = 1000
	DefaultMaxBytes    = 4 << 20
	MaxMaxBytes        = 32 << 20
	MaxWait            = 60 * time.Second
	MaxQueues          = state.MaxQueues
	MaxTopics          = 100_000
	MaxTotalQueues     = 1_000_000
	maxKeepHeaders     = 32
)

// Limits are the limits that depend on settings, as they are in force.
type Limits struct {
	MessageSize, RequestSize int64
	BusyTimeout              time.Duration
}

// Limits returns the limits in force.
func (b *Broker) Limits() Limits { return b.limits }

// fitLimits shrinks the settings' limits, since a record must fit in a log file and in the pool.
func (b *Broker) fitLimits() Limits {
	const aroundBody = MaxHeadersSize + 4*MaxHeaders + 3*MaxKeySize + MaxTagSize + 128
	frame := int64(b.store.MaxBatchSize())
	request := min(b.opts.MaxRequestSize, frame)
	return Limits{
		MessageSize: min(b.opts.MaxMessageSize, request, frame-aroundBody),
		RequestSize: request,
		BusyTimeout: b.opts.BusyTimeout,
	}
}
