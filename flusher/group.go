package flusher

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A group is the waiters that share one commit and one flush.
//
// Waiters gather in the open group while the flush before theirs runs, so a slower disk makes larger groups
// and no fixed delay is needed. The group keeps no list: its waiters sleep on one channel, each with a timer
// of its own, and one that gives up has nothing to undo.
//
// Closing the channel promises nothing. Each waiter then compares its own position with the log's flushed
// position, and that comparison is the only way for Wait to return nil.
type group struct {
	done    chan struct{}
	waiters int   // guarded by Flusher.mu
	covers  int64 // set when the group is taken: its flush reaches at least this far
}

// Wait returns nil once the log is flushed up to position, which must already be appended. Otherwise it returns
// ErrTimeout, the context's error, ErrClosed or the log's failure. The flush goes ahead even if the waiter gives up.
func (f *Flusher) Wait(ctx context.Context, position int64, timeout time.Duration) error {
	wrote, _, flushed := f.log.Positions()
	if position <= flushed {
		return nil
	}
	if position > wrote {
		return fmt.Errorf("cannot flush to position %d: the log ends at %d", position, wrote)
	}
	g, err := f.join(position)
	if err == nil {
		err = f.sleep(ctx, g, timeout)
	}
	if _, _, flushed = f.log.Positions(); position <= flushed {
		return nil
	}
	if failure := f.failed(); failure != nil {
		return failure
	}
	if err == nil {
		return fmt.Errorf("the flush ended at position %d, short of %d", flushed, position)
	}
	if errors.Is(err, ErrTimeout) {
		f.meter.timedOut()
	}
	return err
}

// join returns the first group whose flush will cover position.
func (f *Flusher) join(position int64) (*group, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.failure != nil:
		return nil, f.failure
	case f.running != nil && position <= f.running.covers:
		f.running.waiters++
		return f.running, nil
	case f.closed:
		return nil, ErrClosed
	case f.open == nil:
		f.open = newGroup()
		f.requested.raise()
	}
	f.open.waiters++
	return f.open, nil
}

func newGroup() *group { return &group{done: make(chan struct{})} }

func (f *Flusher) sleep(ctx context.Context, g *group, timeout time.Duration) error {
	timer, pooled := f.timers.Get().(*time.Timer)
	if pooled {
		timer.Reset(timeout)
	} else {
		timer = time.NewTimer(timeout)
	}
	defer f.timers.Put(timer)
	defer timer.Stop()
	select {
	case <-g.done:
		return nil
	case <-timer.C:
		return ErrTimeout
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commitGroup takes the open group, commits and flushes once for it, and wakes it. No group opens after the last.
func (f *Flusher) commitGroup(last bool) {
	g := f.take(last)
	f.commit()
	flushed := f.flush()

	f.mu.Lock()
	f.running = nil
	waiters := g.waiters
	f.mu.Unlock()
	if flushed && waiters > 0 {
		f.meter.grouped(waiters)
	}
	close(g.done)
}

// take makes the open group the running one; an empty group stands in if nobody waits.
func (f *Flusher) take(last bool) *group {
	wrote, _, _ := f.log.Positions()
	f.mu.Lock()
	defer f.mu.Unlock()
	g := f.open
	if g == nil {
		g = newGroup()
	}
	g.covers = wrote
	f.open, f.running, f.closed = nil, g, last
	return g
}

// fail records the log's first failure and wakes the open group, whose flush will never come.
func (f *Flusher) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure == nil {
		f.failure = err
	}
	if f.open != nil {
		close(f.open.done)
		f.open = nil
	}
}

func (f *Flusher) failed() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}
