package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/keelmq/keelmq/internal/groups"
	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

// liveGroup is a group's scheduler, and the lock under which the group's
// records are appended, so that the scheduler learns of them in log order.
// The lock comes before the append lock. It is never held for a flush, except
// after a change that makes the scheduler start again.
type liveGroup struct {
	broker *Broker
	topic  string
	ref    state.GroupRef
	secret string
	limit  atomic.Pointer[groups.Limit] // the scheduler's, at its last pick

	mu        sync.Mutex
	scheduler *groups.Scheduler
	changing  store.Position  // the end of a change that picks must wait for
	ctx       context.Context // of whoever holds the lock, for the scheduler's reads
}

// liveGroups are the groups that were used since the broker started, by id.
type liveGroups struct {
	mu   sync.Mutex
	byID map[uint64]*liveGroup
}

// liveGroup returns the group of that name.
func (b *Broker) liveGroup(topic, name string) (lg *liveGroup, err error) {
	err = b.viewGroup(topic, name, func(t *state.Topic, g *groups.Group) {
		live := &b.groups
		live.mu.Lock()
		defer live.mu.Unlock()
		if lg = live.byID[g.ID]; lg == nil {
			lg = &liveGroup{broker: b, topic: t.Name, ref: state.GroupRef{Topic: t.ID, Name: g.Name, ID: g.ID}, secret: g.Secret}
			lg.scheduler, live.byID[g.ID] = groups.NewScheduler(lg), lg
		}
	})
	return lg, err
}

// viewGroup is machine.view for one group.
func (b *Broker) viewGroup(topic, name string, read func(*state.Topic, *groups.Group)) error {
	if err := checkName("group", name); err != nil {
		return err
	}
	return b.viewTopic(topic, func(t *state.Topic) error {
		_, g, err := b.machine.state.Group(state.GroupRef{Topic: t.ID, Name: name})
		if err == nil {
			read(t, g)
		}
		return err
	})
}

// lock is a plain mutex, since a channel would hand it to a worker that is not
// running and keep all others waiting. A holder waits no longer than its own
// timeout, and whoever has used up theirs behind it gives up at once.
func (lg *liveGroup) lock(ctx context.Context, w write) error {
	if lg.mu.Lock(); w.left() <= 0 {
		lg.mu.Unlock()
		return lg.broker.refuse(busy("an earlier request of this group was waiting for the disk"))
	}
	lg.ctx = ctx
	if err := lg.land(); err != nil {
		lg.unlock()
		return err
	}
	return nil
}

// land tells the scheduler how far the state has got. The dispatched position
// would not do: it moves only after a record has woken the waiting workers.
func (lg *liveGroup) land() error {
	var index uint64
	lg.broker.machine.view(func(s *state.State) { index = s.LastChange() })
	return lg.scheduler.Landed(index)
}

func (lg *liveGroup) unlock() {
	lg.ctx = nil
	lg.mu.Unlock()
}

// send appends one of the group's records and tells the scheduler. It needs the
// group's lock, and returns the record's name and store time as a Step.
func (lg *liveGroup) send(ctx context.Context, w write, c state.Change, touches []groups.Place, reply *state.Applied) (store.Position, groups.Step, error) {
	b := lg.broker
	var step groups.Step
	end, err := b.append(ctx, w, func() (store.Position, error) {
		step.Term, step.Index = b.journal.Next()
		step.Now = b.appender.now
		return b.appendChange(c, reply)
	})
	if err == nil {
		lg.scheduler.Sent(step.Index, int64(end), touches)
	}
	return end, step, err
}

// submitTo is submit for a record of a group. Without places to touch, it is a
// change that picks must wait for.
func submitTo[C state.Change](ctx context.Context, lg *liveGroup, w write, c C, touches []groups.Place) (applied C, err error) {
	if err := lg.lock(ctx, w); err != nil {
		return applied, err
	}
	reply := new(state.Applied)
	end, _, err := lg.send(ctx, w, c, touches, reply)
	if err == nil && touches == nil {
		lg.changing = end
	}
	lg.unlock()
	if err != nil {
		return applied, err
	}
	return awaitReply[C](ctx, lg.broker, w, end, reply)
}

// View is part of groups.Source.
func (lg *liveGroup) View(read func(*groups.Group, []uint64)) (err error) {
	lg.broker.machine.view(func(s *state.State) {
		t, g, gone := s.Group(lg.ref)
		if err = gone; err == nil {
			read(g, t.Ends())
		}
	})
	return err
}

// Items is part of groups.Source. Only an ordered group needs to read messages for it.
func (lg *liveGroup) Items(s groups.Settings, from groups.Place, n int) ([]groups.Item, error) {
	b := lg.broker
	q, err := b.viewQueue(lg.topic, new(from.Queue()))
	if err != nil {
		return nil, err
	}
	items := make([]groups.Item, n)
	if !s.Ordered && len(s.Tags) == 0 && len(q.Lost) == 0 {
		return items, nil
	}
	refs, err := b.store.Refs(q.id, from.Offset(), n)
	var keyed []store.Ref
	size := 0
	for i, ref := range refs {
		if items[i].Skip = !q.selects(ref, s.Tags); s.Ordered && !items[i].Skip {
			if size += ref.Size(); len(keyed) > 0 && size > DefaultMaxBytes {
				items = items[:i]
				break
			}
			keyed = append(keyed, ref)
		}
	}
	if err != nil {
		return nil, err
	}
	page, _, err := b.readAround(lg.ctx, keyed) // a damaged message has no key
	if err != nil {
		return nil, err
	}
	defer page.Release()
	for _, m := range page.Messages {
		if m.Key != "" {
			items[m.Offset-from.Offset()].Key = max(xxhash.Sum64String(m.Key), 1)
		}
	}
	return items, nil
}

// readAround is readPage that passes over damaged messages, and returns those too.
func (b *Broker) readAround(ctx context.Context, refs []store.Ref) (page *Page, damaged []store.Ref, err error) {
	page = &Page{Messages: make([]Message, 0, len(refs))}
	buf, err := b.reserve(ctx, page, readSize(refs))
	for rest := refs; err == nil && len(rest) > 0; {
		before := len(page.Messages)
		page.Messages, err = b.store.Read(page.Messages, rest, buf)
		err = b.checkDamage(err)
		if n := len(page.Messages) - before; isCorruption(err) {
			damaged, buf, rest, err = append(damaged, rest[n]), buf[readSize(rest[:n]):], rest[n+1:], nil
		} else {
			break
		}
	}
	if err != nil {
		page.Release()
		return nil, nil, err
	}
	return page, damaged, nil
}

// GroupChange sets a group's settings that are not nil.
type GroupChange = groups.Change

// PutGroup creates a group or changes it.
func (b *Broker) PutGroup(ctx context.Context, topic, name string, ch GroupChange) (Group, error) {
	if err := b.putGroup(ctx, topic, name, ch); err != nil {
		return Group{}, err
	}
	group, err := b.Group(ctx, topic, name)
	if p := asProblem(err); p != nil {
		return Group{}, unknown(p) // the change is stored, but there is nothing to show
	}
	return group, nil
}

func (b *Broker) putGroup(ctx context.Context, topic, name string, ch GroupChange) error {
	if err := cmp.Or(checkName("group", name), checkGroupChange(ch)); err != nil {
		return err
	}
	for {
		put := &state.PutGroup{GroupRef: state.GroupRef{Name: name}, Change: ch, Secret: rand.Text()}
		lg, err := b.liveGroup(topic, name)
		if err == nil {
			put.GroupRef = lg.ref
			put, err = submitTo(ctx, lg, b.durableWrite(), put, nil)
		} else if err = b.viewTopic(topic, func(t *state.Topic) error { put.Topic = t.ID; return nil }); err == nil {
			put, err = change(ctx, b, put)
		}
		if err != nil || !put.Overtaken || ch == (GroupChange{}) {
			return err
		}
	}
}

// DeleteGroup removes a group, and ends the calls of its waiting workers.
func (b *Broker) DeleteGroup(ctx context.Context, topic, name string) error {
	lg, err := b.liveGroup(topic, name)
	if err == nil {
		_, err = submitTo(ctx, lg, b.durableWrite(), &state.DeleteGroup{GroupRef: lg.ref}, nil)
	}
	return err
}

// TendGroups buries the messages whose last lease has run out, and forgets the
// schedulers of deleted groups. The broker calls it several times a second.
func (b *Broker) TendGroups() (err error) {
	type named struct{ topic, group string }
	var due []named
	now := b.storeTime()
	b.machine.view(func(s *state.State) {
		for t := range s.Topics() {
			for _, g := range t.Groups {
				if g.MayBury(now) {
					due = append(due, named{t.Name, g.Name})
				}
			}
		}
		b.groups.mu.Lock()
		defer b.groups.mu.Unlock()
		for id, lg := range b.groups.byID {
			if t := s.TopicByID(lg.ref.Topic); t == nil || t.Groups[lg.ref.Name] == nil || t.Groups[lg.ref.Name].ID != id {
				delete(b.groups.byID, id)
			}
		}
	})
	for _, g := range due {
		if lg, gone := b.liveGroup(g.topic, g.group); gone == nil {
			err = errors.Join(err, lg.bury(b.draining, now))
		}
	}
	return err
}

func (lg *liveGroup) bury(ctx context.Context, now int64) error {
	for {
		spent := []groups.Place{}
		if lg.View(func(g *groups.Group, _ []uint64) { spent = append(spent, g.Spent(now, MaxLimit)...) }) != nil {
			return nil //nolint:nilerr // a deleted group has nothing to bury
		}
		_, err := submitTo(ctx, lg, lg.broker.durableWrite(), &state.Bury{GroupRef: lg.ref, Op: groups.Bury{Places: spent}}, spent)
		if err != nil || len(spent) < MaxLimit {
			return err
		}
	}
}

// storeTime returns about the time that a record would get now.
func (b *Broker) storeTime() (now int64) {
	b.machine.view(func(s *state.State) { now = max(s.Time, b.opts.Now().UnixMilli()) })
	return now
}
