package flusher

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var errDisk = errors.New("input/output error")

// fakeLog is a Log of positions alone. Like a real one, it covers only what was there when a call began.
type fakeLog struct {
	t        testing.TB
	buffered bool

	mu                                sync.Mutex
	wrote, committed, flushed, sealed int64
	commit, flush                     fakeCall
	looks                             int // calls of Positions
}

type fakeCall struct {
	delay  time.Duration
	err    error
	count  int
	active bool
}

func (l *fakeLog) with(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *fakeLog) append(size int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wrote += size
	if !l.buffered {
		l.committed = l.wrote
	}
	return l.wrote
}

func (l *fakeLog) Positions() (wrote, committed, flushed int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.looks++
	return l.wrote, l.committed, l.flushed
}

func (l *fakeLog) Sealed() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sealed
}

func (l *fakeLog) Commit() error { return l.advance(&l.commit, &l.committed, &l.wrote) }
func (l *fakeLog) Flush() error  { return l.advance(&l.flush, &l.flushed, &l.committed) }

func (l *fakeLog) advance(call *fakeCall, position, limit *int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if call.active {
		l.t.Error("two commits or two flushes ran at once")
	}
	call.count++
	call.active = true
	target, delay, err := *limit, call.delay, call.err
	call.err = nil // as with fsync, a second try would seem to succeed

	l.mu.Unlock()
	time.Sleep(delay)
	l.mu.Lock()

	call.active = false
	if err == nil {
		*position = target
	}
	return err
}

// rig is a Flusher on a fakeLog, in a synctest bubble: its sleeps take no real time.
type rig struct {
	*Flusher
	t    *testing.T
	disk *fakeLog
}

func run(t *testing.T, options Options, test func(*testing.T, rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		disk := &fakeLog{t: t, buffered: options.Buffered}
		f := Start(disk, options)
		defer func() { _ = f.Close() }()
		test(t, rig{f, t, disk})
	})
}

func defaults(syncFlush, buffered bool) Options {
	return Options{
		Sync: syncFlush, Buffered: buffered, Timed: true,
		Flush:  Schedule{Interval: 500 * time.Millisecond, LeastPages: 4, ThoroughInterval: 10 * time.Second},
		Commit: Schedule{Interval: 200 * time.Millisecond, LeastPages: 4, ThoroughInterval: 200 * time.Millisecond},
	}
}

func inEveryMode(t *testing.T, test func(*testing.T, rig)) {
	t.Helper()
	for name, options := range map[string]Options{
		"sync pool": defaults(true, true), "sync mmap": defaults(true, false),
		"async pool": defaults(false, true), "async mmap": defaults(false, false),
	} {
		t.Run(name, func(t *testing.T) { run(t, options, test) })
	}
}

// write appends without waiting, and lets the services react.
func (r rig) write(size int64) {
	r.disk.append(size)
	r.Appended()
	synctest.Wait()
}

// publish appends and waits in the background. It returns once the waiter is asleep or answered.
func (r rig) publish(size int64, timeout time.Duration) <-chan error {
	position, answer := r.disk.append(size), make(chan error, 1)
	go func() { answer <- r.Wait(r.t.Context(), position, timeout) }()
	synctest.Wait()
	return answer
}

func (r rig) delayFlushes(delay time.Duration) { r.disk.with(func() { r.disk.flush.delay = delay }) }

func (r rig) after(d time.Duration) rig {
	time.Sleep(d)
	synctest.Wait()
	return r
}

func (r rig) expectPositions(committed, flushed int64) {
	r.t.Helper()
	if _, c, f := r.disk.Positions(); c != committed || f != flushed {
		r.t.Fatalf("committed %d and flushed %d; want %d and %d", c, f, committed, flushed)
	}
}

func (r rig) calls() (commits, flushes int) {
	r.disk.with(func() { commits, flushes = r.disk.commit.count, r.disk.flush.count })
	return commits, flushes
}

func (r rig) expectFlushes(want int) {
	r.t.Helper()
	if _, flushes := r.calls(); flushes != want {
		r.t.Fatalf("%d flushes, want %d", flushes, want)
	}
}

// expectAnswer checks that a waiter has been answered by now.
func (r rig) expectAnswer(answer <-chan error, want error) {
	r.t.Helper()
	synctest.Wait()
	select {
	case err := <-answer:
		r.expectError(err, want)
	default:
		r.t.Fatalf("still waiting; want %v", want)
	}
}

func (r rig) expectError(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got %v, want %v", err, want)
	}
}
