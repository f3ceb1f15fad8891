package broker

import (
	"context"
	"errors"
	"time"

	"github.com/keelmq/keelmq/flusher"
	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/units"
	"github.com/keelmq/keelmq/store"
)

// Wait says how long a write waits, and for what.
type Wait struct {
	Durable *bool         // wait for the flush; nil follows the flush type
	Timeout time.Duration // 0: the sync flush timeout
}

// write is one request's way through the log.
type write struct {
	began    time.Time
	timeout  time.Duration // for all its waits together
	durable  bool
	messages bool // it adds messages, which a full disk refuses before all else
	local    bool // it appends no record, so any replica may do it
}

func (b *Broker) newWrite(wait Wait) write {
	w := write{began: time.Now(), timeout: wait.Timeout, durable: b.opts.Flush.Sync}
	if w.timeout == 0 {
		w.timeout = b.opts.SyncFlushTimeout
	}
	if wait.Durable != nil && !b.replicated() { // an offset that is not replicated may go to another message
		w.durable = *wait.Durable
	}
	return w
}

// durableWrite is a write that waits for its flush under either flush type.
func (b *Broker) durableWrite() write { return b.newWrite(Wait{Durable: new(true)}) }

func (w write) left() time.Duration { return w.timeout - time.Since(w.began) }

// append calls step under the append lock, and again after waiting for
// whatever it lacked. It returns the end of what step appended. Unless its
// error says Unknown, nothing was stored.
func (b *Broker) append(ctx context.Context, w write, step func() (store.Position, error)) (store.Position, error) {
	for {
		if refusal := b.refusal(w.messages); refusal != nil {
			return 0, b.refuse(refusal)
		}
		end, err := b.locked(w, step)
		if err == nil {
			return end, nil
		}
		if err := b.awaitTurn(ctx, w, err); err != nil {
			return 0, b.refuse(err)
		}
	}
}

func (b *Broker) locked(w write, step func() (store.Position, error)) (store.Position, error) {
	b.appender.lock()
	defer b.appender.unlock()
	if b.draining.Err() != nil {
		return 0, shuttingDown()
	}
	b.journal.Lock()
	defer b.journal.Unlock()
	if err := b.journal.Refusal(); err != nil && !w.local {
		return 0, err
	}
	return step()
}

// awaitTurn returns nil once the cause of a step's error may have passed.
func (b *Broker) awaitTurn(ctx context.Context, w write, cause error) *problem.Error {
	if behind, ok := errors.AsType[*behindError](cause); ok {
		err := b.journal.Wait(ctx, int64(behind.position), w.left())
		if err != nil && b.store.Failure() == nil {
			return busy(cause.Error())
		}
		return nil
	}
	noRoom, ok := errors.AsType[*store.NoRoomError](cause)
	if !ok {
		return b.appendProblem(cause)
	}
	patience := w.left()
	if noRoom.Pool {
		patience = min(patience, b.opts.BusyTimeout-time.Since(w.began))
		b.flusher.Request()
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-noRoom.Ready:
	case <-b.draining.Done():
	case <-ctx.Done():
		return busy(cause.Error())
	case <-timer.C:
		if b.store.Failure() == nil {
			return busy(cause.Error())
		}
	}
	return nil
}

func (b *Broker) appendProblem(err error) *problem.Error {
	if p, ok := errors.AsType[*problem.Error](err); ok {
		return p
	}
	switch {
	case errors.Is(err, store.ErrFailed):
		return unknown(storeFailed(err)) // it may have failed half way through this very frame
	case errors.Is(err, store.ErrTooLarge):
		return b.frameTooLarge()
	case store.IsFull(err):
		return diskFull(err.Error())
	default:
		return busy(err.Error())
	}
}

// settle ends a write that was appended: it waits for the flush if the write is
// durable, and otherwise only sees to it that one will come.
func (b *Broker) settle(ctx context.Context, w write, end store.Position) *problem.Error {
	if !b.opts.Flush.Sync && !b.opts.Flush.Buffered {
		// In the mapping a frame is committed at once, so readers see it at once.
		if err := b.store.Dispatch(end); err != nil {
			return unknown(storeFailed(err))
		}
	}
	if !w.durable {
		b.flusher.Appended()
		return nil
	}
	return b.awaitFlush(ctx, w, end)
}

// awaitFlush returns nil once all up to a position is flushed and dispatched.
func (b *Broker) awaitFlush(ctx context.Context, w write, end store.Position) *problem.Error {
	err := b.journal.Wait(ctx, int64(end), w.left())
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*problem.Error](err); ok {
		return unknown(p)
	}
	switch {
	case errors.Is(err, flusher.ErrClosed):
		return unknown(shuttingDown())
	case errors.Is(err, store.ErrFailed):
		return unknown(storeFailed(err))
	case !errors.Is(err, flusher.ErrTimeout) && ctx.Err() == nil:
		return unknown(problem.New(problem.Internal, "the wait for the flush failed: %v", err))
	default:
		return unknown(problem.New(problem.FlushDiskTimeout,
			"the write is in the log, but the disk did not confirm it within %s; it will most likely be stored, so retry a publish only with an Idempotency-Key",
			units.FormatDuration(w.timeout)))
	}
}
