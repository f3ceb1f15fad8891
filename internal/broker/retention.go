package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

// maxCuts keeps a trim record small enough for the smallest log file.
const maxCuts = 2048

// expiry is what retention remembers between passes, so that a pass with
// nothing to do reads nothing. None of it needs to last.
type expiry struct {
	mu     sync.Mutex
	oldest map[uint32]time.Time // by topic: no message in it is older
	pin    store.QueueID        // the queue that last kept the oldest file
}

// Expire is one pass of retention, which the broker makes every second.
//
// Expiry has two steps. A trim record moves the queues' first offsets, and the
// messages are gone for readers. Once that is flushed and no queue starts in
// the oldest file, the file is deleted.
func (b *Broker) Expire() error {
	b.expiry.mu.Lock()
	defer b.expiry.mu.Unlock()
	ctx := b.draining
	var trimmed error
	if b.leading.Load() { // each replica deletes its own files
		trimmed = errors.Join(b.trimByAge(ctx), b.trimBySize(ctx))
	}
	return errors.Join(trimmed, b.rollQuietLog(ctx), b.releaseFiles(ctx))
}

// expiring is a topic that may have messages from before its cutoff.
type expiring struct {
	cutoff time.Time
	queues []queueView
}

func (b *Broker) expiringTopics(now time.Time) (due []expiring) {
	oldest := b.expiry.oldest
	b.machine.view(func(s *state.State) {
		if oldest == nil || len(oldest) > len(s.Names()) {
			oldest = map[uint32]time.Time{} // forgets deleted topics
		}
		for t := range s.Topics() {
			cutoff := now.Add(-b.retention(t))
			holds := slices.ContainsFunc(t.Queues, func(q state.Queue) bool { return q.First < q.End })
			if holds && cmp.Or(oldest[t.ID], time.UnixMilli(t.CreatedAt)).Before(cutoff) {
				due = append(due, expiring{cutoff, viewQueues(t)})
			}
		}
	})
	b.expiry.oldest = oldest
	return due
}

func (b *Broker) trimByAge(ctx context.Context) error {
	var cuts []state.Cut
	oldest := map[uint32]time.Time{}
	for _, t := range b.expiringTopics(b.opts.Now()) {
		var left time.Time
		for _, q := range t.queues {
			first, stored, err := b.firstUnexpired(ctx, q, t.cutoff)
			if err != nil {
				return err
			}
			if first > q.First {
				cuts = append(cuts, state.Cut{Topic: q.id.Topic, Queue: q.id.Queue, First: first})
			}
			if first < q.End && (left.IsZero() || stored.Before(left)) {
				left = stored
			}
		}
		oldest[t.queues[0].id.Topic] = left
	}
	if err := b.trim(ctx, cuts); err != nil {
		return err
	}
	for id, stored := range oldest {
		b.expiry.oldest[id] = stored
	}
	return nil
}

// firstUnexpired returns the first offset to keep, and when it was stored.
// Damage at a queue's end has no time, so it counts from this broker's start.
func (b *Broker) firstUnexpired(ctx context.Context, q queueView, cutoff time.Time) (first uint64, stored time.Time, err error) {
	if first, err = b.offsetSince(ctx, q, cutoff, b.opened); err == nil {
		_, stored, err = b.nextReadable(ctx, q, first)
	}
	return first, cmp.Or(stored, b.opened), err
}

// trimBySize expires all messages in the oldest files, until the rest fit.
func (b *Broker) trimBySize(ctx context.Context) error {
	files := b.store.Files()
	end, boundary := files[len(files)-1].End, files[0].Start
	for _, f := range files[:len(files)-1] {
		if b.opts.RetentionSize > 0 && int64(end-f.Start) > b.opts.RetentionSize && f.End <= b.store.Dispatched() {
			boundary = f.End
		}
	}
	if boundary == files[0].Start {
		return nil
	}
	var cuts []state.Cut
	for _, q := range b.queuesWithMessages() {
		first, err := b.offsetAt(q, boundary)
		if err != nil {
			return err
		}
		if first > q.First {
			cuts = append(cuts, state.Cut{Topic: q.id.Topic, Queue: q.id.Queue, First: first})
		}
	}
	return b.trim(ctx, cuts)
}

func (b *Broker) queuesWithMessages() (queues []queueView) {
	b.machine.view(func(s *state.State) {
		for t := range s.Topics() {
			for i, q := range t.Queues {
				if q.First < q.End {
					queues = append(queues, queueView{t.Name, t.QueueID(i), q})
				}
			}
		}
	})
	return queues
}

// trim keeps each topic's cuts in one record, so that its queues expire together.
func (b *Broker) trim(ctx context.Context, cuts []state.Cut) error {
	for len(cuts) > 0 {
		n := min(len(cuts), maxCuts)
		for n < len(cuts) && cuts[n].Topic == cuts[n-1].Topic {
			n--
		}
		if _, err := change(ctx, b, &state.Trim{Cuts: cuts[:n]}); err != nil {
			return err
		}
		cuts = cuts[n:]
	}
	return nil
}

// rollQuietLog ends the active file once it holds a message past the broker's
// retention, or once it is the only file and all its messages are gone.
// Otherwise a file that never fills would keep them for ever.
func (b *Broker) rollQuietLog(ctx context.Context) error {
	active := b.store.Sealed()
	oldest, err := b.store.OldestInActiveFile()
	if err != nil || oldest == 0 {
		return err
	}
	var delays int
	b.machine.view(func(s *state.State) { delays = s.Delays.Len() })
	needed, err := b.firstNeeded(unbounded)
	allGone := needed == unbounded && delays == 0
	overdue := oldest < b.opts.Now().Add(-b.opts.Retention).UnixMilli()
	if err != nil || !overdue && (!allGone || active != b.store.Files()[0].Start) {
		return err
	}
	w := b.durableWrite()
	w.local = true
	_, err = b.append(ctx, w, func() (store.Position, error) {
		if b.store.Sealed() != active {
			return 0, nil
		}
		return 0, b.store.Roll(needed == unbounded)
	})
	return cmp.Or(err, b.Flush(ctx))
}

// releaseFiles deletes the files in which no queue has a message.
func (b *Broker) releaseFiles(ctx context.Context) error {
	files := b.store.Files()
	dispatched := b.store.Dispatched()
	if files[0].End > dispatched {
		return nil
	}
	needed, err := b.firstNeeded(files[0].End)
	boundary := files[0].Start
	for _, f := range files {
		if f.End <= min(needed, dispatched) {
			boundary = f.End
		}
	}
	if err != nil || boundary == files[0].Start {
		return err
	}
	if boundary, err = b.moveDelays(ctx, files, boundary); boundary == files[0].Start {
		return err
	}
	// What made the messages needless must not be undone by a crash.
	if err := b.Flush(ctx); err != nil {
		return err
	}
	return b.store.Release(boundary)
}

// firstNeeded returns the position of the oldest message that has not expired,
// or of any such message before enough.
func (b *Broker) firstNeeded(enough store.Position) (store.Position, error) {
	var pinned []queueView
	b.machine.view(func(s *state.State) {
		pin := b.expiry.pin
		if t := s.TopicByID(pin.Topic); t != nil && t.Queues[pin.Queue].First < t.Queues[pin.Queue].End {
			pinned = []queueView{{t.Name, pin, t.Queues[pin.Queue]}}
		}
	})
	if first, err := b.oldestIn(pinned); err != nil || first < enough {
		return first, err
	}
	return b.oldestIn(b.queuesWithMessages())
}

func (b *Broker) oldestIn(queues []queueView) (store.Position, error) {
	first := unbounded
	for _, q := range queues {
		refs, err := b.store.Refs(q.id, q.First, 1)
		if err != nil {
			return 0, err
		}
		if refs[0].Position() < first {
			first, b.expiry.pin = refs[0].Position(), q.id
		}
	}
	return first, nil
}
