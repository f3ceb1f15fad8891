package flusher

import (
	"testing"
	"time"
)

const ms = time.Millisecond

func woken(buffered bool) Options {
	options := defaults(false, buffered)
	options.Timed = false
	return options
}

func TestSyncFlushFlushesAnAppendThatDoesNotWait(t *testing.T) {
	run(t, defaults(true, true), func(_ *testing.T, r rig) {
		r.write(1)
		r.expectPositions(1, 1)
	})
}

func TestTimedFlushWaitsForItsInterval(t *testing.T) {
	run(t, defaults(false, false), func(_ *testing.T, r rig) {
		r.write(1 << 20)
		r.after(499*ms).expectPositions(1<<20, 0)
		r.after(ms).expectPositions(1<<20, 1<<20)
	})
}

func TestFewerThanTheLeastPagesWaitForTheThoroughInterval(t *testing.T) {
	run(t, defaults(false, false), func(_ *testing.T, r rig) {
		r.write(4*pageSize - 1)
		r.after(9999 * ms).expectFlushes(0)
		r.after(ms).expectFlushes(1)
		r.write(1) // ends one page, not four
		r.after(9999 * ms).expectFlushes(1)
		r.after(ms).expectFlushes(2)
	})
}

func TestZeroLeastPagesFlushesAnyByte(t *testing.T) {
	options := defaults(false, false)
	options.Flush.LeastPages = 0
	run(t, options, func(_ *testing.T, r rig) {
		r.write(1)
		r.after(500*ms).expectPositions(1, 1)
	})
}

func TestAFullFileIsCommittedAndFlushedHoweverLittleIsLeft(t *testing.T) {
	run(t, defaults(false, true), func(_ *testing.T, r rig) {
		r.disk.with(func() { r.disk.sealed = 100 })
		r.write(100)
		r.expectPositions(100, 0)
		r.after(500*ms).expectPositions(100, 100)
	})
}

func TestWokenFlushActsAsSoonAsTheLeastPagesAreDirty(t *testing.T) {
	for _, buffered := range []bool{false, true} {
		run(t, woken(buffered), func(_ *testing.T, r rig) {
			r.write(4*pageSize - 1)
			r.expectFlushes(0)
			r.write(1)
			r.expectPositions(4*pageSize, 4*pageSize)
		})
	}
}

func TestTheCommitServiceFollowsItsOwnSchedule(t *testing.T) {
	run(t, defaults(false, true), func(_ *testing.T, r rig) {
		r.write(10)
		r.after(199*ms).expectPositions(0, 0)
		r.after(ms).expectPositions(10, 0)
		r.write(4 * pageSize)
		r.expectPositions(10+4*pageSize, 0)
		r.after(300*ms).expectPositions(10+4*pageSize, 10+4*pageSize)
	})
}

func TestCommitsGoOnDuringASlowFlush(t *testing.T) {
	run(t, woken(true), func(_ *testing.T, r rig) {
		r.delayFlushes(time.Minute)
		r.write(1 << 20)
		r.write(1 << 20)
		r.expectPositions(2<<20, 0)
	})
}

func TestAnIdleFlusherNeitherSyncsNorSpins(t *testing.T) {
	inEveryMode(t, func(t *testing.T, r rig) {
		r.Request()
		r.after(time.Minute)
		if commits, flushes := r.calls(); commits+flushes != 0 {
			t.Fatalf("%d commits and %d flushes", commits, flushes)
		}
		most := 5
		if !r.options.Sync {
			most += int(time.Minute/r.options.Flush.Interval + time.Minute/r.options.Commit.Interval)
		}
		var looks int
		if r.disk.with(func() { looks = r.disk.looks }); looks > most {
			t.Fatalf("looked at the log %d times, want at most %d", looks, most)
		}
	})
}
