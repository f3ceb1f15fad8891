package broker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

// queueView is one queue at one moment.
type queueView struct {
	topic string
	id    store.QueueID
	state.Queue
}

// viewQueue returns a topic's queue. Only a topic with one may leave it unnamed.
func (b *Broker) viewQueue(topic string, queue *int) (q queueView, err error) {
	err = b.viewTopic(topic, func(t *state.Topic) error {
		n := 0
		if queue != nil {
			n = *queue
		} else if len(t.Queues) > 1 {
			return queueNeeded(t)
		}
		if n < 0 || n >= len(t.Queues) {
			return noSuchQueue(topic, n, len(t.Queues))
		}
		q = queueView{topic, t.QueueID(n), t.Queues[n]}
		return nil
	})
	return q, err
}

func queueNeeded(t *state.Topic) error {
	return problem.Invalid("topic %q has %d queues: say which with queue=0 to queue=%d", t.Name, len(t.Queues), len(t.Queues)-1)
}

// selects reports whether a reader with a tag filter should read a message. The
// index knows only a tag's hash, so hasTag has the last word.
func (q queueView) selects(ref store.Ref, tags []string) bool {
	return !q.IsLost(ref.Offset) && (len(tags) == 0 || slices.ContainsFunc(tags, ref.MayHaveTag))
}

func hasTag(m *Message, tags []string) bool { return len(tags) == 0 || slices.Contains(tags, m.Tag) }

// viewQueues returns all of a topic's queues.
func viewQueues(t *state.Topic) []queueView {
	views := make([]queueView, len(t.Queues))
	for i, q := range t.Queues {
		views[i] = queueView{t.Name, t.QueueID(i), q}
	}
	return views
}

// checkOffset refuses an offset that has expired or was never handed out. One
// that waits for its flush is fine, though there is nothing to read there yet.
func (b *Broker) checkOffset(q queueView, offset uint64) error {
	if offset < q.First {
		p := problem.New(problem.OffsetTooSmall, "offset %d has expired: the queue now starts at %d", offset, q.First)
		p.FirstOffset = &q.First
		return p
	}
	if offset > q.End && offset > b.handedOut(q) {
		p := problem.New(problem.OffsetOverflow, "offset %d is past the queue's end, %d", offset, q.End)
		p.EndOffset = &q.End
		return p
	}
	return nil
}

func (b *Broker) handedOut(q queueView) uint64 {
	b.appender.lock()
	defer b.appender.unlock()
	if h := b.appender.heads[q.topic]; h != nil && h.id == q.id.Topic && int(q.id.Queue) < len(h.next) {
		return h.next[q.id.Queue]
	}
	return q.End
}

// overtaken reports whether an offset has expired, or its topic gone, since
// the view was taken. A failed read of it is then no sign of damage.
func (b *Broker) overtaken(queue store.QueueID, offset uint64) bool {
	first, exists := b.machine.First(queue)
	return !exists || offset < first
}

// search returns the first offset in [from, to) for which reached is true, or
// to. Once true, reached stays true as the offset rises.
func (b *Broker) search(queue store.QueueID, from, to uint64, reached func(store.Ref) (bool, error)) (uint64, error) {
	for from < to {
		middle := from + (to-from)/2
		refs, err := b.store.Refs(queue, middle, 1)
		if err != nil {
			return 0, err
		}
		ok, err := reached(refs[0])
		if err != nil {
			return 0, err
		}
		if ok {
			to = middle
		} else {
			from = middle + 1
		}
	}
	return from, nil
}

// offsetAt returns the queue's first offset that lies at or after a position.
func (b *Broker) offsetAt(q queueView, at store.Position) (uint64, error) {
	return b.search(q.id, q.First, q.End, func(ref store.Ref) (bool, error) { return ref.Position() >= at, nil })
}

// nextReadable skips damaged messages, as many as one read may look at. It
// returns the offset at which it stopped, and that message's time if it has one.
func (b *Broker) nextReadable(ctx context.Context, q queueView, from uint64) (offset uint64, stored time.Time, err error) {
	for offset = from; offset < q.End && offset-from < maxScan; offset++ {
		refs, err := b.store.Refs(q.id, offset, 1)
		if err != nil {
			return offset, stored, err
		}
		page, err := b.readPage(ctx, refs)
		if err == nil {
			stored = page.Messages[0].Time
		}
		page.Release()
		if !isCorruption(err) {
			return offset, stored, err
		}
	}
	return offset, stored, nil
}

// offsetSince returns the queue's first offset that was stored at or after a
// time. A damaged message counts as stored with the next sound one, or else at
// the time given for that case.
func (b *Broker) offsetSince(ctx context.Context, q queueView, since, unreadable time.Time) (uint64, error) {
	return b.search(q.id, q.First, q.End, func(ref store.Ref) (bool, error) {
		_, stored, err := b.nextReadable(ctx, q, ref.Offset)
		return !cmp.Or(stored, unreadable).Before(since), err
	})
}

// flushedOffset returns the end of the queue's messages that are flushed.
func (b *Broker) flushedOffset(q queueView) (uint64, error) {
	if b.opts.Flush.Sync || q.First == q.End {
		return q.End, nil
	}
	_, _, flushed := b.store.Positions()
	if last, err := b.store.Refs(q.id, q.End-1, 1); err != nil || last[0].Position() < flushed {
		return q.End, err
	}
	return b.offsetAt(q, flushed)
}
