package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/internal/units"
	"github.com/keelmq/keelmq/store"
)

// MaxDelays is how many delayed messages may be pending.
const MaxDelays = 2_000_000

// delaysWatch is watched for new delays. No topic has this name.
const delaysWatch = "/delays"

// copyRound is how many delayed messages are copied for one flush.
const copyRound = 2000

// copier appends copies of delayed messages: into their queues when they are
// due, and forward when their file is to go. It picks them from the state, so
// a round starts only when the one before it is dispatched. That is what keeps
// a message from being copied twice.
type copier struct {
	mu   sync.Mutex
	last store.Position // the end of the last copy
}

// delayOf checks a publish's delay, and returns nil if it has none.
func (b *Broker) delayOf(p Publish) (*store.Delay, error) {
	now := b.opts.Now()
	at := p.DeliverAt
	switch {
	case p.Delay == 0 && at.IsZero():
		return nil, nil
	case p.Delay != 0 && !at.IsZero():
		return nil, problem.Invalid("give only one of delay and deliver_at")
	case p.Batch.encoded.Len() != 1:
		return nil, problem.Invalid("only a single message can be delayed")
	case at.IsZero():
		at = now.Add(p.Delay)
	}
	limit := b.opts.Retention
	b.machine.view(func(s *state.State) {
		if t := s.Topic(p.Topic); t != nil {
			limit = b.retention(t)
		}
	})
	if at.Sub(now) > limit {
		return nil, problem.Invalid("the message would be due in %s, and a delay may be at most the topic's retention of %s",
			units.FormatDuration(at.Sub(now).Round(time.Second)), units.FormatDuration(limit))
	}
	return &store.Delay{DeliverAt: max(at.Add(time.Millisecond-1).UnixMilli(), 1)}, nil // rounded up: never early
}

// appendDelayed appends a message that takes no offset yet. It needs the append lock.
func (b *Broker) appendDelayed(topic uint32, record store.Publish, batch *store.Batch) (store.Position, error) {
	record.Time, record.Topic, record.Runs = b.appender.now, topic, nil
	if !record.Delay.Copy {
		if err := b.checkRoomForDelay(); err != nil {
			return 0, err
		}
		record.Delay.AcceptedAt = record.Time
		_, record.Delay.Original = b.journal.Next()
	}
	batch.Stamp(0, &record, batch.Queue(0), store.NoOffset)
	return b.journal.AppendPublish(&record, batch)
}

// checkRoomForDelay also keeps pending delays to a share of RETENTION_SIZE.
// They are never dropped, so past that, retention would only copy them round and round.
func (b *Broker) checkRoomForDelay() (err error) {
	b.machine.view(func(s *state.State) {
		if s.Delays.Len() >= MaxDelays {
			err = busy(fmt.Sprintf("%d delayed messages are pending, which is the limit", s.Delays.Len()))
		} else if limit := b.opts.RetentionSize / 4; limit > 0 && s.Delays.Bytes() >= limit {
			err = busy("pending delayed messages take a quarter of the retention size, which is their limit")
		}
	})
	return err
}

// deliverForever is the service that calls Deliver when a delay is due.
func (b *Broker) deliverForever() {
	const longestSleep = time.Second // the clock may be set meanwhile
	for failing := false; b.draining.Err() == nil && b.store.Failure() == nil; {
		var err error
		b.poll(b.draining, longestSleep, delaysWatch, "", func() (bool, time.Duration) {
			var next time.Duration
			next, err = b.Deliver()
			return err != nil, next
		})
		if err != nil {
			if !failing && b.draining.Err() == nil {
				b.opts.Log.Warn().Err(err).Msg("delivering delayed messages failed, and will be tried again")
			}
			await(b.draining, nil, longestSleep)
		}
		failing = err != nil
	}
}

// Deliver puts delayed messages that are due into their queues. It returns in
// how long to call it again, or 0 if none is pending.
func (b *Broker) Deliver() (next time.Duration, err error) {
	err = b.copyDelays(b.draining, true, func(ds *state.Delays) (due []state.Delay) {
		now := b.opts.Now()
		for d := range ds.All() {
			left := time.UnixMilli(d.DeliverAt).Sub(now)
			if next = max(left, atOnce); left > 0 || len(due) == copyRound {
				break
			}
			due = append(due, d)
		}
		return due
	})
	return next, err
}

// copyDelays makes one round of copies, of the delays that pick returns.
func (b *Broker) copyDelays(ctx context.Context, deliver bool, pick func(*state.Delays) []state.Delay) error {
	c := &b.copier
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := b.awaitCopies(ctx); err != nil {
		return err
	}
	var delays []state.Delay
	b.machine.view(func(s *state.State) { delays = pick(&s.Delays) })
	var errs error
	for _, d := range delays {
		end, err := b.copyDelay(ctx, d, deliver)
		if c.last = max(c.last, end); err != nil {
			errs = err
			if !problem.Is(err, problem.RequestTooLarge) { // that one must wait for larger files; the others need not
				break
			}
		}
	}
	return errors.Join(errs, b.awaitCopies(ctx))
}

func (b *Broker) awaitCopies(ctx context.Context) error {
	if b.copier.last > b.store.Dispatched() {
		if err := b.awaitFlush(ctx, b.durableWrite(), b.copier.last); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) copyDelay(ctx context.Context, d state.Delay, deliver bool) (store.Position, error) {
	var page Page
	defer page.Release()
	w := b.durableWrite()
	hit, err := b.readHit(ctx, &page, d.Payload())
	if isCorruption(err) || errors.Is(err, store.ErrGone) {
		b.opts.Log.Error().Err(err).Uint32("topic_id", d.Topic).Time("deliver_at", time.UnixMilli(d.DeliverAt)).Msg("a delayed message is damaged, and cannot be delivered")
		return b.append(ctx, w, func() (store.Position, error) { return b.appendChange(&state.DropDelay{DelayID: d.DelayID}, nil) })
	} else if err != nil {
		return 0, err
	}
	var batch store.Batch
	batch.Add(hit.Message)
	record := *hit.Publish
	record.Delay.Copy, w.messages = true, deliver
	return b.append(ctx, w, func() (store.Position, error) {
		var name string
		b.machine.view(func(s *state.State) {
			if t := s.TopicByID(d.Topic); t != nil {
				name = t.Name
			}
		})
		h, err := b.head(name)
		switch {
		case err != nil || h == nil || h.id != d.Topic: // deleted, and its delays with it
			return 0, err
		case deliver:
			return b.appendMessages(h, record, &batch, make([]Place, 1))
		default:
			return b.appendDelayed(h.id, record, &batch)
		}
	})
}

// moveDelays copies forward the delays that keep the files before a boundary,
// and returns the boundary up to which none is left. Unless the log is over its
// size and mostly not delays, it leaves a file that is mostly delays: copying
// would free nothing, and so would never end.
func (b *Broker) moveDelays(ctx context.Context, files []store.Extent, boundary store.Position) (store.Position, error) {
	active := files[len(files)-1]
	span := int64(active.End - files[0].Start)
	whole := span - 2*int64(active.End-active.Start) // the first and the last file may be part empty
	oversize := b.opts.RetentionSize > 0 && span > b.opts.RetentionSize
	for {
		oldest, moved := boundary, false
		err := b.copyDelays(ctx, false, func(ds *state.Delays) (move []state.Delay) {
			var size store.Position
			for d := range ds.All() {
				if oldest = min(oldest, d.Position); d.Position < files[0].End {
					if size += store.Position(d.Size); len(move) < 16*copyRound {
						move = append(move, d)
					}
				}
			}
			if moved = size > 0 && b.leading.Load() && (oversize && ds.Bytes() < whole/2 || size <= (files[0].End-files[0].Start)/2); !moved {
				return nil
			}
			return move
		})
		if err != nil {
			return files[0].Start, err
		}
		if moved {
			continue
		}
		if oldest < files[0].End {
			return files[0].Start, nil
		}
		if files[0].End >= boundary || oldest == boundary {
			return boundary, nil
		}
		files = files[1:]
	}
}

// pending reports whether a hit is the copy in which a delayed message now waits.
func (b *Broker) pending(hit store.Hit, at store.Extent) (waits bool) {
	b.machine.view(func(s *state.State) {
		d, ok := s.Delays.Get(state.DelayID{DeliverAt: hit.Publish.Delay.DeliverAt, Original: hit.Publish.Delay.Original})
		waits = ok && d.Position == at.Start
	})
	return waits
}
