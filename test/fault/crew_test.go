package fault

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keelmq/keelmq/test/internal/harness"
)

// lease outlasts a restart, so that the broker has leases to remember.
const lease = time.Second

// crew is the workers of one group, and the record of all that they held.
//
// The broker runs on this machine's clock, and lease_until less the lease is
// when it handed a message out, rounded down to a millisecond. So holds can be
// put in the broker's order, however late their replies came.
type crew struct {
	harness.Group
	ordered bool
	sloppy  bool // its workers vanish, stall and nack
	acks    atomic.Int64

	mu    sync.Mutex
	holds []*hold
}

// hold is one delivery. Its times are zero for what did not happen.
type hold struct {
	harness.Lease
	released  time.Time // just before the ack or nack was sent
	ackSent   bool
	confirmed time.Time // just after the ack was answered as applied
}

func (h *hold) granted() time.Time { return h.Until.Add(-lease) }

func (h *hold) ended() time.Time {
	if h.released.IsZero() || h.released.After(h.Until) {
		return h.Until
	}
	return h.released.Truncate(time.Millisecond)
}

func newCrew(t *testing.T, b *harness.Broker, name string, ordered bool) *crew {
	t.Helper()
	c := &crew{Group: b.Group("orders", name), ordered: ordered}
	must(t, c.Put(fmt.Sprintf(`{"lease":%q,"max_attempts":4,"backoff_min":"5ms","ordered":%t}`, lease, ordered)))
	return c
}

// work is one turn of one worker.
func (c *crew) work() error {
	leases, err := c.Receive(1+rand.IntN(4), 200*time.Millisecond)
	if len(leases) == 0 {
		return err
	}
	var good, bad []*hold
	for _, l := range leases {
		if hopeless := l.Offset%50 == 7; c.sloppy && (hopeless || rand.IntN(10) == 0) {
			bad = append(bad, &hold{Lease: l})
		} else {
			good = append(good, &hold{Lease: l})
		}
	}
	c.mu.Lock()
	c.holds = append(append(c.holds, good...), bad...)
	c.mu.Unlock()

	switch luck := rand.IntN(60); {
	case c.sloppy && luck == 0: // it vanishes
		return nil
	case c.sloppy && luck == 1: // it stalls until about the end of its lease
		<-time.After(time.Until(leases[0].Until) + rand.N(40*time.Millisecond) - 20*time.Millisecond)
	}
	return errors.Join(c.settle("ack", good), c.settle("nack", bad))
}

func (c *crew) settle(verb string, holds []*hold) error {
	if len(holds) == 0 {
		return nil
	}
	var receipts []string
	for _, h := range holds {
		receipts, h.released, h.ackSent = append(receipts, h.Receipt), time.Now(), verb == "ack"
	}
	stale, err := c.Settle(verb, receipts)
	for _, h := range holds {
		if err == nil && h.ackSent && !slices.Contains(stale, h.Receipt) {
			h.confirmed = time.Now()
			c.acks.Add(1)
		}
	}
	return err
}

// awaitIdle returns once the group says that it has finished everything.
func (c *crew) awaitIdle(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "the group has finished", func() bool {
		lag, err := c.Lag()
		return err == nil && lag == harness.Lag{Dead: lag.Dead}
	})
}

// finish runs workers until the group is idle.
func (c *crew) finish(t *testing.T) {
	t.Helper()
	defer harness.Load(t, 4, c.work)()
	c.awaitIdle(t)
}

// audit holds the record to the topic and to the dead letters, once the group
// is idle and its workers have stopped.
func (c *crew) audit(b *harness.Broker) error {
	slices.SortFunc(c.holds, func(a, b *hold) int {
		return cmp.Or(a.Until.Compare(b.Until), cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Attempt, b.Attempt))
	})
	dead, err := c.Dead()
	if err != nil {
		return err
	}
	found := findings{}
	ackSent, confirmed := map[harness.Place]bool{}, map[harness.Place]time.Time{}
	for _, h := range c.holds {
		at, acked := confirmed[h.Place]
		if acked && h.granted().After(at) {
			found.add("came again after its ack", h.Lease)
		}
		if ackSent[h.Place] = ackSent[h.Place] || h.ackSent; !h.confirmed.IsZero() && (!acked || h.confirmed.Before(at)) {
			confirmed[h.Place] = h.confirmed
		}
	}
	if c.ordered {
		c.auditOrder(found)
	}
	err = b.Scan("orders", 4, func(m harness.Message) {
		if _, acked := confirmed[m.Place]; acked && dead[m.Place] {
			found.add("is dead after its ack", m.Place)
		} else if !ackSent[m.Place] && !dead[m.Place] {
			found.add("is neither acked nor dead", m.Place)
		}
	})
	return errors.Join(append(slices.Collect(maps.Values(found)), err)...)
}

func (c *crew) auditOrder(found findings) {
	last := map[string]*hold{}
	for _, h := range c.holds {
		if before := last[h.Key]; before != nil {
			if h.granted().Before(before.ended()) {
				found.add("has a key that is held twice", []hold{*before, *h})
			}
			if h.Offset < before.Offset {
				found.add("is out of order", []hold{*before, *h})
			}
		}
		last[h.Key] = h
	}
}

// findings keeps the first breach of each promise.
type findings map[string]error

func (f findings) add(breach string, evidence any) {
	if f[breach] == nil {
		f[breach] = fmt.Errorf("a message %s: %+v", breach, evidence)
	}
}
