package groups

import (
	"iter"
	"maps"
	"slices"
)

// Fate is where a message stands in a group.
type Fate string

// The fates.
const (
	Ready    Fate = "ready"
	Leased   Fate = "leased"
	Retrying Fate = "retrying"
	Dead     Fate = "dead"
	Acked    Fate = "acked"
	Skipped  Fate = "skipped" // by the start, a seek, a discard or the tag filter
)

// Fate returns a message's fate, and its try while it has one. It does not know tags.
func (g *Group) Fate(p Place, now int64) (Fate, Try) {
	if t, dead := g.dead[p]; dead {
		return Dead, t
	}
	if t, tried := g.tried[p]; tried {
		return g.fateOf(t, now), t
	}
	switch q := g.peek(p.Queue()); {
	case q.skipped.has(p.Offset()):
		return Skipped, Try{}
	case q.settled.has(p.Offset()):
		return Acked, Try{}
	default:
		return Ready, Try{}
	}
}

func (g *Group) fateOf(t Try, now int64) Fate {
	switch {
	case t.Until > now && t.Leased:
		return Leased
	case t.Until > now || g.last(t): // the last is about to be buried
		return Retrying
	default:
		return Ready
	}
}

// Counts are a group's messages by fate. With a tag filter, Ready includes
// those that no receive has looked at yet.
type Counts struct{ Ready, Leased, Retrying, Dead uint64 }

// Count counts the messages below each queue's end.
func (g *Group) Count(ends []uint64, now int64) Counts {
	c := Counts{Ready: g.Backlog(ends), Dead: uint64(len(g.dead))}
	for _, t := range g.tried {
		if fate := g.fateOf(t, now); fate == Leased {
			c.Leased, c.Ready = c.Leased+1, c.Ready-1
		} else if fate == Retrying {
			c.Retrying, c.Ready = c.Retrying+1, c.Ready-1
		}
	}
	return c
}

// Backlog counts the unsettled messages below each queue's end.
func (g *Group) Backlog(ends []uint64) (n uint64) {
	for i, end := range ends {
		n += g.peek(i).settled.missing(end)
	}
	return n
}

// Floor returns a queue's first offset that is not settled.
func (g *Group) Floor(queue int) uint64 { return g.peek(queue).settled.gap(0, maxOffset).from }

// Tried yields the messages that are leased or wait for a retry, in no order.
func (g *Group) Tried() iter.Seq2[Place, Try] { return maps.All(g.tried) }

// Dead yields the dead messages, in no order.
func (g *Group) Dead() iter.Seq2[Place, Try] { return maps.All(g.dead) }

// Spent returns, in order, up to limit messages that a Bury would make dead now.
func (g *Group) Spent(now int64, limit int) []Place {
	if !g.MayBury(now) {
		return nil
	}
	var spent []Place
	for p, t := range g.tried {
		if g.last(t) && t.Until <= now {
			spent = append(spent, p)
		}
	}
	slices.Sort(spent)
	return spent[:min(len(spent), limit)]
}

// MayBury is false if Spent would surely be empty. A Bury, even an empty one,
// makes it exact again.
func (g *Group) MayBury(now int64) bool {
	return g.buryAt != 0 && g.buryAt <= now && len(g.dead) < MaxDead
}

// Limit names a cap that keeps a group from handing out new messages.
type Limit string

// The limits. The zero Limit is none.
const (
	TooManyTried   Limit = "unsettled"
	TooManyDead    Limit = "dead"
	TooManyWaiting Limit = "waiting"
)

// Limit returns the cap that the group has reached, of those that it knows itself.
func (g *Group) Limit() Limit {
	switch {
	case len(g.dead) >= MaxDead:
		return TooManyDead
	case len(g.tried) >= MaxTried:
		return TooManyTried
	default:
		return ""
	}
}
