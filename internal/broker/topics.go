package broker

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/internal/units"
	"github.com/keelmq/keelmq/store"
)

// Topic describes a topic.
type Topic struct {
	Name        string
	ID          uint32
	CreatedAt   time.Time
	Retention   time.Duration // in force
	DedupWindow time.Duration // in force
	DedupFrom   DedupFrom
	Delayed     int // messages that are not yet due
	KeepHeaders []string
	Queues      []Queue
}

// DedupFrom says where a topic's messages have their dedup ids.
type DedupFrom = state.DedupFrom

// Queue holds the offsets [First, End).
type Queue struct{ First, End uint64 }

// TopicChange sets the fields that are not nil.
type TopicChange struct {
	Queues      *int
	Retention   *time.Duration // 0: the broker's
	DedupWindow *time.Duration // 0: the default
	DedupFrom   *DedupFrom     // empty: none
	KeepHeaders *[]string
}

// Topic describes the topic of that name.
func (b *Broker) Topic(name string) (topic Topic, err error) {
	err = b.viewTopic(name, func(t *state.Topic) error {
		topic = b.describe(t, b.machine.state)
		return nil
	})
	return topic, err
}

// Topics lists topics in the order of their names, from the first after a name.
// If shown is not nil it chooses among them; it must not call the broker.
func (b *Broker) Topics(after string, limit int, shown func(name string) bool) (topics []Topic, more bool) {
	b.machine.view(func(s *state.State) {
		names := s.Names()
		i, found := slices.BinarySearch(names, after)
		if found {
			i++
		}
		for _, name := range names[i:] {
			if shown != nil && !shown(name) {
				continue
			}
			if more = len(topics) == limit; more {
				return
			}
			topics = append(topics, b.describe(s.Topic(name), s))
		}
	})
	return topics, more
}

// viewTopic is machine.view for one topic.
func (b *Broker) viewTopic(name string, read func(*state.Topic) error) error {
	err := checkName("topic", name)
	if err != nil {
		return err
	}
	b.machine.view(func(s *state.State) {
		if t := s.Topic(name); t != nil {
			err = read(t)
		} else {
			err = topicNotFound(name)
		}
	})
	return err
}

func (b *Broker) describe(t *state.Topic, s *state.State) Topic {
	topic := Topic{
		Delayed: s.Delays.In(t.ID),
		Name:    t.Name, ID: t.ID, CreatedAt: time.UnixMilli(t.CreatedAt).UTC(),
		Retention: b.retention(t), DedupWindow: b.dedupWindow(t), DedupFrom: t.DedupFrom,
		KeepHeaders: t.KeepHeaders, Queues: make([]Queue, len(t.Queues)),
	}
	for i, q := range t.Queues {
		topic.Queues[i] = Queue{q.First, q.End}
	}
	return topic
}

func (b *Broker) retention(t *state.Topic) time.Duration {
	if t.Retention == 0 {
		return b.opts.Retention
	}
	return min(t.Retention, b.opts.Retention)
}

// dedupWindow is for how long an id is remembered, unless its message expires first.
func (b *Broker) dedupWindow(t *state.Topic) time.Duration {
	if t.DedupWindow == 0 && t.DedupFrom != (DedupFrom{}) {
		return b.retention(t)
	}
	return min(cmp.Or(t.DedupWindow, defaultDedupWindow), b.retention(t))
}

// PutTopic creates a topic or changes it.
func (b *Broker) PutTopic(ctx context.Context, name string, change TopicChange) (Topic, error) {
	if err := checkName("topic", name); err != nil {
		return Topic{}, err
	}
	if err := b.checkChange(change); err != nil {
		return Topic{}, err
	}
	put := &state.PutTopic{Name: name, Queues: change.Queues, Retention: change.Retention,
		DedupWindow: change.DedupWindow, DedupFrom: change.DedupFrom, KeepHeaders: change.KeepHeaders,
	}
	put, err := submit[*state.PutTopic](ctx, b, func(reply *state.Applied) (end store.Position, err error) {
		h, err := b.head(name)
		switch {
		case err != nil:
			return 0, err
		case h == nil:
			h, end, err = b.createTopic(put, reply)
		default:
			put.ID = h.id
			end, err = b.appendPut(put, 0, queuesOf(put)-len(h.next), reply)
		}
		if err == nil {
			h.changing = end
		}
		return end, err
	})
	if err != nil {
		return Topic{}, err
	}
	var topic Topic
	b.machine.view(func(s *state.State) { topic = b.describe(put.Result, s) })
	return topic, nil
}

func queuesOf(put *state.PutTopic) int {
	if put.Queues == nil {
		return 1
	}
	return *put.Queues
}

// createTopic needs the append lock.
func (b *Broker) createTopic(put *state.PutTopic, reply *state.Applied) (*head, store.Position, error) {
	put.ID = b.appender.lastTopicID + 1
	end, err := b.appendPut(put, 1, queuesOf(put), reply)
	if err != nil {
		return nil, 0, err
	}
	h := &head{id: put.ID, next: make([]uint64, queuesOf(put))}
	b.appender.lastTopicID, b.appender.heads[strings.Clone(put.Name)] = put.ID, h
	return h, end, nil
}

// appendPut appends a change that adds so many topics and queues, if the limits
// allow. It needs the append lock.
func (b *Broker) appendPut(put *state.PutTopic, topics, queues int, reply *state.Applied) (store.Position, error) {
	a := &b.appender
	if a.newQueuesEnd <= b.store.Dispatched() {
		a.newQueues = 0
	}
	if err := b.checkRoomFor(topics, queues); err != nil {
		return 0, err
	}
	end, err := b.appendChange(put, reply)
	if err == nil && queues > 0 {
		a.newQueues, a.newQueuesEnd = a.newQueues+queues, end
	}
	return end, err
}

func (b *Broker) checkRoomFor(topics, queues int) (err error) {
	b.machine.view(func(s *state.State) {
		onTheirWay := int(b.appender.lastTopicID - s.LastTopicID)
		switch {
		case topics > 0 && len(s.Names())+onTheirWay >= MaxTopics:
			err = problem.New(problem.Conflict, "the broker has reached its limit of %d topics: delete some first", MaxTopics)
		case topics > 0 && b.appender.lastTopicID == math.MaxUint32:
			err = problem.New(problem.Conflict, "the broker has handed out all its topic ids")
		case queues > 0 && s.QueueCount()+b.appender.newQueues+queues > MaxTotalQueues:
			err = problem.New(problem.Conflict, "all topics together may have %d queues, and they have %d: delete some first", MaxTotalQueues, s.QueueCount())
		}
	})
	return err
}

func (b *Broker) checkChange(c TopicChange) error {
	if c.Queues != nil && (*c.Queues < 1 || *c.Queues > MaxQueues) {
		return problem.Invalid("queues is %d, and must be from 1 to %d", *c.Queues, MaxQueues)
	}
	if err := cmp.Or(b.checkPeriod("retention", c.Retention), b.checkPeriod("dedup_window", c.DedupWindow)); err != nil {
		return err
	}
	if err := checkDedupFrom(c.DedupFrom); err != nil {
		return err
	}
	if c.KeepHeaders != nil {
		return checkKeepHeaders(*c.KeepHeaders)
	}
	return nil
}

func (b *Broker) checkPeriod(name string, d *time.Duration) error {
	if d != nil && *d != 0 && (*d < time.Second || *d > b.opts.Retention) {
		return problem.Invalid("%s is %s, and must be from 1s to the broker's retention of %s, or 0 for the default",
			name, units.FormatDuration(*d), units.FormatDuration(b.opts.Retention))
	}
	return nil
}

// DeleteTopic removes a topic with its messages.
func (b *Broker) DeleteTopic(ctx context.Context, name string) error {
	if err := checkName("topic", name); err != nil {
		return err
	}
	_, err := submit[*state.DeleteTopic](ctx, b, func(reply *state.Applied) (store.Position, error) {
		h, err := b.head(name)
		if err != nil {
			return 0, err
		}
		if h == nil {
			return 0, topicNotFound(name)
		}
		h.changing, err = b.appendChange(&state.DeleteTopic{ID: h.id}, reply)
		return h.changing, err
	})
	if err == nil {
		b.appender.lock()
		_, _ = b.head(name) // forgets the head
		b.appender.unlock()
	}
	return err
}

func topicNotFound(name string) error {
	return problem.New(problem.TopicNotFound, "there is no topic %q: create it with PUT /v1/topics/%s", name, name)
}

func noSuchQueue(topic string, queue, queues int) error {
	return problem.Invalid("queue is %d, and topic %q has only the queues 0 to %d", queue, topic, queues-1)
}
