package broker

import (
	"context"

	"github.com/keelmq/keelmq/flusher"
	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/units"
	"github.com/keelmq/keelmq/store"
)

// Status is the broker's storage at one moment.
type Status struct {
	Sync         bool
	Store        store.Status
	Flush        flusher.Stats
	BusyRefusals uint64
	Refusal      *problem.Error // why messages are refused; nil while they are taken
}

// Status reports on the store and the flusher.
func (b *Broker) Status() Status {
	return Status{
		Sync:         b.opts.Flush.Sync,
		Store:        b.store.Status(),
		Flush:        b.flusher.Stats(),
		BusyRefusals: b.busyRefusals.Load(),
		Refusal:      b.refusal(true),
	}
}

// Flush commits and flushes all that is appended, now.
func (b *Broker) Flush(ctx context.Context) error {
	if err := b.store.Failure(); err != nil {
		return unknown(storeFailed(err))
	}
	w := b.durableWrite()
	wrote, _, _ := b.store.Positions()
	err := b.awaitFlush(ctx, w, wrote)
	if err == nil {
		return nil
	}
	if err.Code == problem.FlushDiskTimeout {
		err.Detail = "the disk did not confirm the flush within " + units.FormatDuration(w.timeout) + "; it goes on"
	}
	return err
}
