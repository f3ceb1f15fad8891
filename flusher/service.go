package flusher

import (
	"runtime"
	"time"
)

const (
	pageSize    = 4096
	minInterval = time.Millisecond // so that a zero Schedule does not spin
)

// A Schedule says when a background service acts. The service looks every Interval, and acts on what is
// pending if it fills LeastPages, if it ends a file, or if ThoroughInterval has passed since it last acted.
type Schedule struct {
	Interval         time.Duration
	LeastPages       int // of 4 KiB; 0 acts on any byte
	ThoroughInterval time.Duration
}

// due reports whether to act on the bytes from position done up to position ready.
func (s Schedule) due(done, ready, sealed int64, sinceLast time.Duration) bool {
	if ready <= done {
		return false
	}
	return ready/pageSize-done/pageSize >= int64(s.LeastPages) || done < sealed || sinceLast >= s.ThoroughInterval
}

func (s Schedule) interval() time.Duration { return max(s.Interval, minInterval) }

func (f *Flusher) flushService() {
	tick := time.NewTimer(f.options.Flush.interval())
	defer tick.Stop()
	if f.options.Sync {
		tick.Stop()
	}
	for f.failed() == nil {
		select {
		case <-f.requested:
			// Requests that are ready to run get to append and join, instead of waiting out this flush.
			runtime.Gosched()
			f.commitGroup(false)
		case <-f.flushable:
			f.flushIfDue()
		case <-tick.C:
			f.flushIfDue()
			tick.Reset(f.options.Flush.interval())
		case <-f.stop:
			return
		}
	}
}

func (f *Flusher) flushIfDue() {
	_, committed, flushed := f.log.Positions()
	if f.options.Flush.due(flushed, committed, f.log.Sealed(), f.flushing.sinceLast()) {
		f.flush()
	}
}

func (f *Flusher) commitService() {
	tick := time.NewTimer(f.options.Commit.interval())
	defer tick.Stop()
	for f.failed() == nil {
		select {
		case <-f.appended:
			f.commitIfDue()
		case <-tick.C:
			f.commitIfDue()
			tick.Reset(f.options.Commit.interval())
		case <-f.stop:
			return
		}
	}
}

func (f *Flusher) commitIfDue() {
	wrote, committed, _ := f.log.Positions()
	due := f.options.Commit.due(committed, wrote, f.log.Sealed(), f.committing.sinceLast())
	if due && f.commit() && !f.options.Timed {
		f.flushable.raise()
	}
}
