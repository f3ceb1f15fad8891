package flusher

import (
	"sync/atomic"
	"time"
)

// slow is how long a commit or flush may take before it is logged.
const slow = 500 * time.Millisecond

// An operation times the calls of Commit, or those of Flush, for other goroutines to read without a lock.
// Times are kept as distances from epoch, which fit an atomic and follow the monotonic clock.
type operation struct {
	name   string
	epoch  time.Time
	began  atomic.Int64 // when the latest call began
	active atomic.Bool  // it has not returned; set after began
}

func (o *operation) init(name string, epoch time.Time) { o.name, o.epoch = name, epoch }

// sinceLast is the time since the latest call began, or since the start if there was none.
func (o *operation) sinceLast() time.Duration {
	began := time.Duration(o.began.Load())
	return time.Since(o.epoch) - began
}

func (o *operation) age() time.Duration {
	if !o.active.Load() {
		return 0
	}
	return o.sinceLast()
}

// Stalled returns the age of the oldest commit or flush in progress, or 0 if there is none. It takes no lock.
func (f *Flusher) Stalled() time.Duration { return max(f.committing.age(), f.flushing.age()) }

// commit commits whatever is pending, and reports whether there was something and it succeeded.
func (f *Flusher) commit() bool {
	f.commitMu.Lock()
	defer f.commitMu.Unlock()
	wrote, committed, _ := f.log.Positions()
	_, ok := f.call(&f.committing, Log.Commit, wrote-committed)
	if ok {
		f.meter.committed()
	}
	return ok
}

// flush flushes whatever is committed, and reports whether there was something and it succeeded.
func (f *Flusher) flush() bool {
	_, committed, flushed := f.log.Positions()
	took, ok := f.call(&f.flushing, Log.Flush, committed-flushed)
	if ok {
		f.meter.flushed(took)
	}
	return ok
}

// call is the one place that commits or flushes. It does neither with no bytes pending or after a failure.
func (f *Flusher) call(o *operation, method func(Log) error, pending int64) (took time.Duration, ok bool) {
	if pending <= 0 || f.failed() != nil {
		return 0, false
	}
	o.began.Store(int64(time.Since(o.epoch)))
	o.active.Store(true)
	err := method(f.log)
	o.active.Store(false)
	took = o.sinceLast()

	if err != nil {
		f.fail(err)
	}
	if took > slow {
		f.meter.wasSlow()
		f.options.Log.Warn().Stringer("took", took).Int64("bytes", pending).Msg("slow " + o.name)
	}
	return took, err == nil
}
