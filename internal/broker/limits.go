package broker

import (
	"strings"
	"time"

	"github.com/keelmq/keelmq/internal/problem"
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

// Limits returns the limits in force. A record must fit in a log file and in
// the pool, so small sizes there shrink them.
func (b *Broker) Limits() Limits {
	const aroundBody = MaxHeadersSize + 4*MaxHeaders + 3*MaxKeySize + MaxTagSize + 128
	frame := int64(b.store.MaxBatchSize())
	request := min(b.opts.MaxRequestSize, frame)
	return Limits{
		MessageSize: min(b.opts.MaxMessageSize, request, frame-aroundBody),
		RequestSize: request,
		BusyTimeout: b.opts.BusyTimeout,
	}
}

// checkName checks the name of a topic or a group.
func checkName(what, name string) error {
	const rule = "use 1 to 127 of A-Z a-z 0-9 . _ -, starting with a letter or digit"
	if name == "" || len(name) > MaxNameSize {
		return problem.Invalid("the %s name has %d bytes: %s", what, len(name), rule)
	}
	for i, c := range name {
		if !isAlphanumeric(c) && (i == 0 || !strings.ContainsRune("._-", c)) {
			return problem.Invalid("the %s name %q has %q at byte %d: %s", what, name, c, i, rule)
		}
	}
	return nil
}

func isAlphanumeric(c rune) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
}

// isHeaderName reports whether HTTP could carry the name.
func isHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(c rune) bool {
		return !isAlphanumeric(c) && !strings.ContainsRune("!#$%&'*+-.^_`|~", c)
	})
}
