// Package groups is consumer groups: who has which message, and who is next.
//
// A Group is durable. It changes only by records, and like all broker state it
// reads no clock and no file. A Scheduler is a cache on top of one that finds
// the next messages to hand out; it can be thrown away at any time.
package groups

import (
	"fmt"
	"slices"
	"time"

	"github.com/keelmq/keelmq/internal/wire"
)

// The caps that bound a group's memory. Reaching one stops new deliveries.
const (
	MaxTried   = 100_000 // messages that are leased or wait for a retry
	MaxDead    = 100_000
	MaxWaiting = 250_000 // in an ordered group, messages that wait behind their key

	maxSkippedSpans = 10_000
)

const maxOffset = 1 << 53

// Place is a queue and an offset in one word. Places sort by queue, then offset.
type Place uint64

// At returns the place of an offset, which must be below 2^53.
func At(queue int, offset uint64) Place { return Place(uint64(queue)*maxOffset + offset) }

// Queue returns the place's queue.
func (p Place) Queue() int { return int(p / maxOffset) }

// Offset returns the place's offset.
func (p Place) Offset() uint64 { return uint64(p % maxOffset) }

// MarshalJSON gives queue and offset apart, since JSON readers round numbers past 2^53.
func (p Place) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, `{"queue":%d,"offset":%d}`, p.Queue(), p.Offset()), nil
}

// Settings are a group's own.
type Settings struct {
	Latest                 bool // it began at the topic's end
	Lease                  time.Duration
	MaxAttempts            int
	BackoffMin, BackoffMax time.Duration
	Ordered, Paused        bool
	Tags                   []string // replaced whole, never changed in place
}

// Defaults returns the settings of a new group.
func Defaults() Settings {
	return Settings{Lease: 30 * time.Second, MaxAttempts: 16, BackoffMin: time.Second, BackoffMax: 10 * time.Minute}
}

// Delivery names the record that handed a message out. A crash can undo a
// record and give its index to another, but not in the same term.
type Delivery struct {
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
}

// Try is a message that was handed out and is not acked.
type Try struct {
	Delivery Delivery // the last
	Attempts int
	Until    int64 // the end of its lease or of its backoff; of a dead one, when it died
	Leased   bool
	GivenUp  bool // it is to die whatever its attempts
	Worker   string
	Reason   string // of its last failure
}

// Group is the progress of a group through its topic.
//
// Each message is in one of three states. It is settled (acked, skipped, dead
// or expired), or tried, or neither and so ready. Only the settled offsets and
// the tries are kept, the first as ranges. So one message that is never acked
// costs one gap and one try, however many are acked after it.
//
// Leases are in here too, written by the record that hands a message out. That
// record is not waited for unless the group is ordered. An ack is thus judged
// by dispatch alone, in log order, and a restart needs no guess about leases.
type Group struct {
	ID        uint64 // the index of the record that made it
	Name      string
	CreatedAt int64
	Secret    string // signs its receipts
	Settings

	Expired uint64 // messages that retention took before they were settled
	Epoch   uint64 // the index of the last seek; receipts from before it are void
	Version uint64 // rises with each change that a Scheduler cannot follow place by place

	queues []progress    // one for each queue that the group has touched, and all before it
	tried  map[Place]Try // none of them is settled
	dead   map[Place]Try // all of them are

	// buryAt is no later than the first moment at which a tried message is
	// spent, or 0 if none will be. It is derived.
	buryAt int64
}

type progress struct {
	settled ranges
	skipped ranges // the settled offsets that a start, seek or discard passed over; only the newest are kept
}

// New returns a group that is at the start of a topic.
func New(id uint64, name, secret string, now int64) *Group {
	return &Group{ID: id, Name: name, Secret: secret, CreatedAt: now, Settings: Defaults(), tried: map[Place]Try{}, dead: map[Place]Try{}}
}

// Code lists the group's fields.
func (g *Group) Code(c *wire.Codec) {
	wire.Int(c, &g.ID)
	wire.String(c, &g.Name)
	wire.Int(c, &g.CreatedAt)
	wire.String(c, &g.Secret)
	wire.Bool(c, &g.Latest)
	wire.Int(c, &g.Lease)
	wire.Int(c, &g.MaxAttempts)
	wire.Int(c, &g.BackoffMin)
	wire.Int(c, &g.BackoffMax)
	wire.Bool(c, &g.Ordered)
	wire.Bool(c, &g.Paused)
	wire.List(c, &g.Tags, wire.String)
	wire.Int(c, &g.Expired)
	wire.Int(c, &g.Epoch)
	wire.Int(c, &g.Version)
	wire.List(c, &g.queues, func(c *wire.Codec, p *progress) {
		p.settled.Code(c)
		p.skipped.Code(c)
	})
	wire.Map(c, &g.tried, wire.Int, wire.Struct)
	wire.Map(c, &g.dead, wire.Int, wire.Struct)
	if c.Decoding() {
		g.findBuryAt()
	}
}

// Code lists the try's fields.
func (t *Try) Code(c *wire.Codec) {
	t.Delivery.Code(c)
	wire.Int(c, &t.Attempts)
	wire.Int(c, &t.Until)
	wire.Bool(c, &t.Leased)
	wire.Bool(c, &t.GivenUp)
	wire.String(c, &t.Worker)
	wire.String(c, &t.Reason)
}

// Code lists the delivery's fields.
func (d *Delivery) Code(c *wire.Codec) {
	wire.Int(c, &d.Term)
	wire.Int(c, &d.Index)
}

func (g *Group) queue(queue int) *progress {
	if more := queue + 1 - len(g.queues); more > 0 {
		g.queues = slices.Grow(g.queues, more)[:queue+1]
	}
	return &g.queues[queue]
}

// peek is queue for a reader.
func (g *Group) peek(queue int) progress {
	if queue < len(g.queues) {
		return g.queues[queue]
	}
	return progress{}
}

func (g *Group) settled(p Place) bool { return g.peek(p.Queue()).settled.has(p.Offset()) }

func (g *Group) settle(p Place) {
	delete(g.tried, p)
	g.queue(p.Queue()).settled.add(p.Offset(), p.Offset()+1)
}

func (p *progress) skip(from, to uint64) {
	p.skipped.add(from, to)
	p.skipped = p.skipped[max(len(p.skipped)-maxSkippedSpans, 0):]
}

// last reports whether a try gets no further attempt.
func (g *Group) last(t Try) bool { return t.GivenUp || t.Attempts >= g.MaxAttempts }

func (g *Group) setTry(p Place, t Try) {
	if g.tried[p] = t; g.last(t) && (g.buryAt == 0 || t.Until < g.buryAt) {
		g.buryAt = max(t.Until, 1)
	}
}

func (g *Group) findBuryAt() {
	g.buryAt = 0
	for p, t := range g.tried {
		g.setTry(p, t)
	}
}

// bury makes a message dead. If the dead are at their cap it stays tried, and
// is not handed out again.
func (g *Group) bury(p Place, t Try, now int64) {
	t.Leased, t.GivenUp, t.Until = false, true, now
	if len(g.dead) >= MaxDead {
		g.setTry(p, t)
		return
	}
	g.settle(p)
	g.dead[p] = t
}

func (g *Group) backoff(attempts int) time.Duration {
	d := g.BackoffMin
	for ; attempts > 1 && d > 0 && d < g.BackoffMax; attempts-- {
		d *= 2
	}
	return min(d, g.BackoffMax)
}

// Trim settles what retention has taken: each queue's offsets below its first.
func (g *Group) Trim(firsts []uint64) {
	var expired uint64
	for i, first := range firsts {
		if first > 0 {
			q := g.queue(i)
			expired += q.settled.missing(first)
			q.settled.add(0, first)
			q.skipped.remove(0, first)
		}
	}
	gone := func(p Place) bool { return p.Queue() < len(firsts) && p.Offset() < firsts[p.Queue()] }
	for p := range g.dead {
		if gone(p) {
			delete(g.dead, p)
		}
	}
	if g.Expired += expired; expired == 0 {
		return
	}
	before := len(g.tried)
	for p := range g.tried {
		if gone(p) {
			delete(g.tried, p)
		}
	}
	if len(g.tried) < before {
		g.Version++
	}
}
