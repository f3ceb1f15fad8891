package broker

import (
	"errors"
	"fmt"
	"time"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/units"
	"github.com/keelmq/keelmq/store"
)

// Writable returns nil if the broker takes messages now, and else why not.
func (b *Broker) Writable() error {
	if refusal := b.refusal(true); refusal != nil {
		return refusal
	}
	return nil
}

// refusal returns why a write cannot start now, or nil. It takes no lock that
// a stalled disk can hold, and remembers nothing: a cause that has passed is gone.
func (b *Broker) refusal(messages bool) *problem.Error {
	if b.draining.Err() != nil {
		return shuttingDown()
	}
	if err := b.store.Failure(); err != nil {
		return storeFailed(err)
	}
	if age := b.flusher.Stalled(); age > b.opts.SyncFlushTimeout {
		return busy(fmt.Sprintf("the flush in progress has run for %s", age.Round(time.Millisecond)))
	}
	if age := b.appender.heldFor(); age > b.opts.BusyTimeout {
		return busy(fmt.Sprintf("an append has been waiting for the disk for %s", age.Round(time.Millisecond)))
	}
	if messages && b.store.Full() {
		return diskFull("what is left is kept for acks and for deleting old data")
	}
	if messages && b.store.Backlogged() {
		return busy("the disk is behind with the indexes")
	}
	return nil
}

// refuse counts a refusal on its way to the client.
func (b *Broker) refuse(p *problem.Error) error {
	if p.Code == problem.BrokerBusy {
		b.busyRefusals.Add(1)
	}
	return p
}

func busy(cause string) *problem.Error {
	return problem.New(problem.BrokerBusy, "the broker is busy: %s; try again shortly", cause)
}

func diskFull(cause string) *problem.Error {
	return problem.New(problem.DiskFull, "the disk is full: %s; free some space or lower the retention, and writing resumes by itself", cause)
}

func shuttingDown() *problem.Error {
	return problem.New(problem.ShuttingDown, "the broker is shutting down; try again when it is back")
}

func storeFailed(cause error) *problem.Error {
	remedy := "check the disk, then restart the broker"
	if errors.Is(cause, store.ErrNeedsRepair) {
		remedy = "stop the broker and run `keelmq repair`"
	}
	return problem.New(problem.StoreFailed, "%v; the store takes no more writes: %s", cause, remedy)
}

func (b *Broker) frameTooLarge() *problem.Error {
	return problem.New(problem.RequestTooLarge,
		"with their keys and headers the messages pass %s, the most that one record may take with these file and pool sizes: send fewer at a time",
		units.FormatSize(int64(b.store.MaxBatchSize())))
}

func unknown(p *problem.Error) *problem.Error {
	p.Outcome = problem.Unknown
	return p
}
