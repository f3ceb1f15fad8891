package broker

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/internal/uptime"
	"github.com/keelmq/keelmq/store"
)

// appender is the append lock and what it guards: the little that a publish
// must know before dispatch has caught up. The lock is never held while
// waiting for a buffer, a file or a flush.
type appender struct {
	clock     func() time.Time
	heldSince atomic.Int64 // by uptime.Now(); 0 while the lock is free

	mu          sync.Mutex
	now         int64 // the store time in Unix milliseconds: the clock, but never falling
	lastTopicID uint32
	heads       map[string]*head // by topic name; made from the state when first needed
	runs        []store.Run      // scratch

	// At most newQueues queues are appended and not dispatched, all before newQueuesEnd.
	newQueues    int
	newQueuesEnd store.Position
}

// head is a topic as it will be once all that is appended is dispatched.
type head struct {
	id   uint32
	next []uint64 // each queue's next offset
	turn int      // the queue of the next message that has neither key nor queue

	// changing is the end of a change to the topic. Dispatch may reject it, so
	// nothing more is appended for the topic until dispatch has got there.
	changing store.Position
}

func (a *appender) reset(s *state.State) {
	a.now, a.lastTopicID, a.heads = s.Time, s.LastTopicID, map[string]*head{}
}

func (a *appender) lock() {
	a.mu.Lock()
	a.heldSince.Store(uptime.Now())
	a.now = max(a.now, a.clock().UnixMilli())
}

func (a *appender) unlock() {
	a.heldSince.Store(0)
	a.mu.Unlock()
}

// heldFor returns how long the lock's holder has had it. That is long only
// when a store into the mapping waits for the disk.
func (a *appender) heldFor() time.Duration {
	if since := a.heldSince.Load(); since != 0 {
		return time.Duration(uptime.Now() - since)
	}
	return 0
}

// behindError asks an append to try again once a position is dispatched.
type behindError struct{ position store.Position }

func (*behindError) Error() string { return "an earlier change to the topic is not yet flushed" }

// head returns a topic's head, or nil if there is no such topic. It needs the append lock.
func (b *Broker) head(name string) (*head, error) {
	h := b.appender.heads[name]
	switch {
	case h == nil:
	case h.changing == 0:
		return h, nil
	case h.changing > b.store.Dispatched():
		return nil, &behindError{h.changing}
	}
	// Nothing for this topic is on its way, so the state is its head.
	delete(b.appender.heads, name)
	h = nil
	b.machine.view(func(s *state.State) {
		if t := s.Topic(name); t != nil {
			h = &head{id: t.ID, next: make([]uint64, len(t.Queues))}
			for i, q := range t.Queues {
				h.next[i] = q.End
			}
			b.appender.heads[t.Name] = h
		}
	})
	return h, nil
}
