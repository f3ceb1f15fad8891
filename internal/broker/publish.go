package broker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

// Publish asks for a batch to be stored in a topic, all or nothing.
type Publish struct {
	Topic          string
	Batch          *Batch
	IdempotencyKey string
	Wait           Wait

	// One of these holds back a single message.
	Delay     time.Duration
	DeliverAt time.Time
}

// NoOffset is the offset of a delayed message that has not entered its queue.
const NoOffset = store.NoOffset

// Place is where a message is in its topic.
type Place struct {
	Queue  int
	Offset uint64
}

// Published is the answer to a Publish.
type Published struct {
	Places    []Place   // in the batch's order
	DeliverAt time.Time // of a delayed message, whose place has NoOffset
	Durable   bool
	Duplicate bool // nothing new was stored
}

// Publish stores a batch as one record, but for what the topic already has.
func (b *Broker) Publish(ctx context.Context, p Publish) (Published, error) {
	if err := cmp.Or(checkName("topic", p.Topic), checkText("idempotency key", p.IdempotencyKey, MaxKeySize)); err != nil {
		return Published{}, err
	}
	if p.Batch.encoded.Len() == 0 {
		return Published{}, problem.Invalid("there are no messages to publish")
	}
	delay, err := b.delayOf(p)
	if err != nil {
		return Published{}, err
	}
	if delay != nil && p.Wait.Durable == nil {
		p.Wait.Durable = new(true) // no reader can notice that it was lost
	}
	w, record := b.newWrite(p.Wait), store.Publish{IdempotencyKey: p.IdempotencyKey, Delay: delay}
	w.messages = true
	if p.IdempotencyKey != "" || p.Batch.hasDedupIDs {
		return b.publishOnce(ctx, w, p, record)
	}
	end, places, err := b.appendBatch(ctx, w, p, record)
	if err != nil {
		return Published{}, err
	}
	return b.answer(ctx, w, end, Published{Places: places, DeliverAt: deliverAt(delay)})
}

func deliverAt(d *store.Delay) time.Time {
	if d == nil {
		return time.Time{}
	}
	return time.UnixMilli(d.DeliverAt).UTC()
}

func (b *Broker) appendBatch(ctx context.Context, w write, p Publish, record store.Publish) (store.Position, []Place, error) {
	batch := &p.Batch.encoded
	places := make([]Place, batch.Len())
	end, err := b.append(ctx, w, func() (store.Position, error) {
		h, err := b.headForPublish(p.Topic, batch)
		if err != nil {
			return 0, err
		}
		if record.Delay != nil {
			places[0] = Place{Queue: AnyQueue, Offset: NoOffset}
			return b.appendDelayed(h.id, record, batch)
		}
		return b.appendMessages(h, record, batch, places)
	})
	if err == nil {
		b.traffic.published.Add(uint64(batch.Len()))
		b.traffic.publishedBytes.Add(uint64(batch.Size()))
	}
	return end, places, err
}

// answer settles a publish whose messages all lie before a position.
func (b *Broker) answer(ctx context.Context, w write, end store.Position, answer Published) (Published, error) {
	if err := b.settle(ctx, w, end); err != nil {
		return Published{}, provisional(err, answer.Places[0])
	}
	if answer.Durable = w.durable; answer.Duplicate {
		b.traffic.duplicates.Add(1)
	}
	return answer, nil
}

// provisional adds the place that a message will have if it turns out stored.
func provisional(p *problem.Error, place Place) *problem.Error {
	if place.Offset != store.NoOffset {
		p.Queue, p.Offset = &place.Queue, &place.Offset
	}
	return p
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
		b.flusher.Appended() // the topic stays even if its first messages find no room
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
	end, err := b.journal.AppendPublish(&record, batch)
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
