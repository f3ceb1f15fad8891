package flusher

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWaitIsFlushedWithNoDelay(t *testing.T) {
	inEveryMode(t, func(_ *testing.T, r rig) {
		r.expectAnswer(r.publish(10, time.Second), nil)
		r.expectPositions(10, 10)
		r.expectError(r.Wait(r.t.Context(), 10, 0), nil)
		r.expectFlushes(1)
	})
}

func TestWaitersThatArriveDuringAFlushShareTheNext(t *testing.T) {
	inEveryMode(t, func(t *testing.T, r rig) {
		r.delayFlushes(time.Second)
		first := r.publish(1, time.Minute)
		var rest []<-chan error
		for range 50 {
			rest = append(rest, r.publish(1, time.Minute))
		}
		r.after(time.Second).expectAnswer(first, nil)
		if len(rest[0]) != 0 {
			t.Fatal("a waiter was answered by a flush that began before its append")
		}
		r.after(time.Second)
		for _, answer := range rest {
			r.expectAnswer(answer, nil)
		}
		s := r.Stats()
		if s.Flushes != 2 || s.Groups != 2 || s.Requests != 51 || s.LastGroup != 50 || s.MaxGroup != 50 || s.GroupSize.Sum != 51 {
			t.Fatalf("stats: %+v", s)
		}
	})
}

func TestAWaitThatTheRunningFlushCoversEndsWithIt(t *testing.T) {
	inEveryMode(t, func(t *testing.T, r rig) {
		r.delayFlushes(time.Second)
		r.publish(10, time.Minute)
		r.publish(10, time.Minute)
		start := time.Now()
		r.expectError(r.Wait(t.Context(), 10, time.Minute), nil)
		if took := time.Since(start); took != time.Second {
			t.Fatalf("waited %v", took)
		}
	})
}

func TestEachWaiterHasItsOwnTimeout(t *testing.T) {
	inEveryMode(t, func(t *testing.T, r rig) {
		r.delayFlushes(2 * time.Second)
		r.publish(1, time.Minute)
		hasty, patient := r.publish(1, 200*time.Millisecond), r.publish(1, time.Minute)
		r.after(200*time.Millisecond).expectAnswer(hasty, ErrTimeout)
		r.after(4*time.Second).expectAnswer(patient, nil)
		if timeouts := r.Stats().Timeouts; timeouts != 1 {
			t.Fatalf("%d timeouts", timeouts)
		}
	})
}

func TestAWaiterThatGivesUpIsStillFlushed(t *testing.T) {
	inEveryMode(t, func(t *testing.T, r rig) {
		r.delayFlushes(time.Second)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		r.expectError(r.Wait(ctx, r.disk.append(10), time.Minute), context.Canceled)
		r.after(time.Second).expectPositions(10, 10)
	})
}

func TestAPositionPastTheLogIsRefused(t *testing.T) {
	inEveryMode(t, func(t *testing.T, r rig) {
		if err := r.Wait(t.Context(), 1, time.Second); err == nil || errors.Is(err, ErrTimeout) {
			t.Fatalf("got %v", err)
		}
	})
}

type forgetfulLog struct{ *fakeLog }

func (forgetfulLog) Flush() error { return nil }

func TestOnlyTheFlushedPositionProvesAFlush(t *testing.T) {
	disk := &fakeLog{t: t}
	f := Start(forgetfulLog{disk}, defaults(true, false))
	defer func() { _ = f.Close() }()
	if err := f.Wait(t.Context(), disk.append(1), time.Minute); err == nil || errors.Is(err, ErrTimeout) {
		t.Fatalf("got %v", err)
	}
}

func TestRequestFlushesWithoutWaiting(t *testing.T) {
	inEveryMode(t, func(t *testing.T, r rig) {
		r.disk.append(10)
		r.Request()
		r.after(0).expectPositions(10, 10)
		if s := r.Stats(); s.Flushes != 1 || s.Groups != 0 {
			t.Fatalf("stats: %+v", s)
		}
	})
}

func TestAFailedFlushAnswersAllAndIsNeverRetried(t *testing.T) {
	inEveryMode(t, func(t *testing.T, r rig) {
		r.expectAnswer(r.publish(10, time.Minute), nil)
		r.disk.with(func() { r.disk.flush = fakeCall{delay: time.Second, err: errDisk} })
		running, next := r.publish(10, time.Minute), r.publish(10, time.Minute)
		r.after(time.Second).expectAnswer(running, errDisk)
		r.expectAnswer(next, errDisk)
		r.expectAnswer(r.publish(10, time.Minute), errDisk)
		r.expectError(r.Wait(t.Context(), 10, time.Minute), nil)
		r.write(1 << 20)
		r.Request()
		r.expectError(r.after(time.Hour).Close(), errDisk)
		r.expectFlushes(1)
	})
}

func TestAFailedCommitIsTheLastCallOfTheLog(t *testing.T) {
	for _, syncFlush := range []bool{true, false} {
		run(t, defaults(syncFlush, true), func(t *testing.T, r rig) {
			r.disk.with(func() { r.disk.commit.err = errDisk })
			r.write(1 << 20)
			r.expectAnswer(r.publish(10, time.Minute), errDisk)
			r.expectError(r.after(time.Hour).Close(), errDisk)
			if commits, flushes := r.calls(); commits != 1 || flushes != 0 {
				t.Fatalf("%d commits and %d flushes", commits, flushes)
			}
		})
	}
}

func TestAFailedCommitSparesTheFlushInProgress(t *testing.T) {
	run(t, defaults(false, true), func(_ *testing.T, r rig) {
		r.delayFlushes(time.Second)
		running, next := r.publish(10, time.Minute), r.publish(10, time.Minute)
		r.disk.with(func() { r.disk.commit.err = errDisk })
		r.write(1 << 20)
		r.expectAnswer(next, errDisk)
		r.after(time.Second).expectAnswer(running, nil)
	})
}

func TestCloseFlushesAllAndAnswersWaiters(t *testing.T) {
	inEveryMode(t, func(t *testing.T, r rig) {
		r.delayFlushes(time.Second)
		running, next := r.publish(10, time.Minute), r.publish(10, time.Minute)
		r.disk.append(10)
		r.expectError(r.Close(), nil)
		r.expectPositions(30, 30)
		_, flushes := r.calls()
		r.expectAnswer(running, nil)
		r.expectAnswer(next, nil)
		r.expectError(r.Wait(t.Context(), 30, time.Minute), nil)
		r.expectAnswer(r.publish(10, time.Minute), ErrClosed)
		r.expectError(r.Close(), nil)
		r.expectFlushes(flushes)
	})
}

func TestCloseReportsAFailedFinalFlush(t *testing.T) {
	inEveryMode(t, func(_ *testing.T, r rig) {
		r.disk.with(func() { r.disk.flush.err = errDisk })
		r.disk.append(10)
		r.expectError(r.Close(), errDisk)
	})
}

// Commits take no time here: synctest's clock stands still while a goroutine waits for a mutex.
func TestUnderAnyInterleavingNilMeansFlushed(t *testing.T) {
	for seed := range uint64(10) {
		inEveryMode(t, func(t *testing.T, r rig) {
			r.delayFlushes(3 * time.Millisecond)
			var clients sync.WaitGroup
			for client := range uint64(8) {
				clients.Go(func() { publishAtRandom(t, r, rand.New(rand.NewPCG(seed, client))) })
			}
			time.Sleep(time.Duration(seed) * 20 * time.Millisecond)
			if seed%2 == 0 {
				r.disk.with(func() { r.disk.flush.err = errDisk })
			} else {
				r.expectError(r.Close(), nil)
			}
			clients.Wait()
			synctest.Wait()
		})
	}
}

func publishAtRandom(t *testing.T, r rig, random *rand.Rand) {
	for range 50 {
		time.Sleep(time.Duration(random.IntN(3)) * time.Millisecond)
		position := r.disk.append(1 + random.Int64N(3*pageSize))
		if random.IntN(4) == 0 {
			r.Appended()
			continue
		}
		timeout := time.Duration(random.IntN(12)) * time.Millisecond
		err := r.Wait(t.Context(), position, timeout)
		_, _, flushed := r.disk.Positions()
		switch {
		case err == nil && flushed < position:
			t.Errorf("position %d was acknowledged with only %d flushed", position, flushed)
		case errors.Is(err, ErrTimeout) && timeout > 6*time.Millisecond:
			t.Errorf("position %d waited for more than two flushes", position)
		case err != nil && !errors.Is(err, ErrTimeout) && !errors.Is(err, ErrClosed) && !errors.Is(err, errDisk):
			t.Errorf("position %d: %v", position, err)
		}
	}
}

func BenchmarkWait(b *testing.B) {
	disk := &fakeLog{t: b, buffered: true}
	f := Start(disk, defaults(true, true))
	defer func() { _ = f.Close() }()
	b.ReportAllocs()
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := f.Wait(context.Background(), disk.append(1024), time.Minute); err != nil {
				b.Error(err)
			}
		}
	})
}
