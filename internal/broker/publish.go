package broker

import (
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

// Publish asks for a batch to be stored in a topic, all or nothing.
type Publish struct {
	Topic string
	Batch *Batch
	Wait  Wait
}

// Place is where a message is in its topic.
type Place struct {
	Queue  int
	Offset uint64
}

// Published is the answer to a Publish.
type Published struct {
	Places             []Place // in the batch's order
	Durable, Duplicate bool
}

// Publish stores a batch as one record.
func (b *Broker) Publish(ctx context.Context, p Publish) (Published, error) {
	if err := checkName("topic", p.Topic); err != nil {
		return Published{}, err
	}
	batch := &p.Batch.encoded
	if batch.Len() == 0 {
		return Published{}, problem.Invalid("there are no messages to publish")
	}
	w := b.newWrite(p.Wait)
	w.messages = true
	places := make([]Place, batch.Len())
	end, err := b.append(ctx, w, func() (store.Position, error) {
		h, err := b.headForPublish(p.Topic, batch)
		if err != nil {
			return 0, err
		}
		return b.appendMessages(h, store.Publish{}, batch, places)
	})
	if err != nil {
		return Published{}, err
	}
	if err := b.settle(ctx, w, end); err != nil {
		err.Queue, err.Offset = &places[0].Queue, &places[0].Offset
		return Published{}, err
	}
	return Published{Places: places, Durable: w.durable}, nil
}

// headForPublish returns the head of a topic that has the queues which the
// batch asks for, and creates the topic if it may. It needs the append lock.
func (b *Broker) headForPublish(topic string, batch *store.Batch) (*head, error) {
	h, err := b.head(topic)
	if err != nil {
		return nil, err
	}
	queues := 1
	if h != nil {
		queues = len(h.next)
	} else if !b.opts.AutoCreate {
		return nil, topicNotFound(topic)
	}
	for i := range batch.Len() {
		if batch.Queue(i) >= queues {
			return nil, noSuchQueue(topic, batch.Queue(i), queues)
		}
	}
	if h == nil {
		h, _, err = b.createTopic(&state.PutTopic{Name: topic}, nil)
	}
	return h, err
}

// appendMessages gives each message its place and appends them. If that fails,
// the offsets are given back. It needs the append lock.
func (b *Broker) appendMessages(h *head, record store.Publish, batch *store.Batch, places []Place) (store.Position, error) {
	record.Time, record.Topic = b.appender.now, h.id
	runs := b.appender.runs[:0]
	runOf := func(queue int) *store.Run {
		i, found := slices.BinarySearchFunc(runs, queue, func(r store.Run, queue int) int { return r.Queue - queue })
		if !found {
			runs = slices.Insert(runs, i, store.Run{Queue: queue, First: h.next[queue]})
		}
		return &runs[i]
	}
	for i := range batch.Len() {
		run := runOf(h.choose(batch, i))
		places[i] = Place{run.Queue, run.First + run.Count}
		run.Count++
		batch.Stamp(i, &record, run.Queue, places[i].Offset)
	}
	record.Runs, b.appender.runs = runs, runs
	end, err := b.store.AppendPublish(&record, batch)
	if err == nil {
		for _, run := range runs {
			h.next[run.Queue] += run.Count
		}
	}
	return end, err
}

// choose returns the queue for a message. Which queue a key has is part of the
// format: a key must stay in its queue through an upgrade.
func (h *head) choose(batch *store.Batch, i int) int {
	if len(h.next) == 1 {
		return 0
	}
	if queue := batch.Queue(i); queue != AnyQueue {
		return queue
	}
	if key := batch.Key(i); len(key) > 0 {
		return int(xxhash.Sum64(key) % uint64(len(h.next)))
	}
	queue := h.turn
	h.turn = (h.turn + 1) % len(h.next)
	return queue
}
