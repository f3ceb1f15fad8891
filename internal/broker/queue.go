package broker

import (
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
			return problem.Invalid("topic %q has %d queues: say which with queue=0 to queue=%d", topic, len(t.Queues), len(t.Queues)-1)
		}
		if n < 0 || n >= len(t.Queues) {
			return noSuchQueue(topic, n, len(t.Queues))
		}
		q = queueView{topic, t.QueueID(n), t.Queues[n]}
		return nil
	})
	return q, err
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
