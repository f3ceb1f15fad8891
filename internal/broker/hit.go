package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

// located is a hit, and where in the log it ends.
type located struct {
	store.Hit
	end store.Position
}

// newestHit returns the newest answer to a query, without its body, or nil.
func (b *Broker) newestHit(ctx context.Context, q store.Query) (*located, error) {
	for q.Limit = 1; ; {
		extents, err := b.store.Find(q)
		if err != nil || len(extents) == 0 {
			return nil, err
		}
		var page Page
		hit, err := b.readHit(ctx, &page, extents[0])
		page.Release()
		if errors.Is(err, store.ErrGone) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if hit.Answers(q) {
			if hit.Message != nil {
				hit.Message.Body = nil
			}
			return &located{hit, extents[0].End}, nil
		}
		q.Before = extents[0].Start
	}
}

// readHit reads an extent into the memory of an empty page.
func (b *Broker) readHit(ctx context.Context, page *Page, at store.Extent) (store.Hit, error) {
	buf, err := b.reserve(ctx, page, int(at.End-at.Start))
	if err != nil {
		return store.Hit{}, err
	}
	return b.readExtent(at, buf)
}

func (b *Broker) readExtent(at store.Extent, buf []byte) (store.Hit, error) {
	hit, err := b.store.ReadHit(at, buf)
	if isCorruption(err) {
		err = b.journal.Damaged(err)
	}
	return hit, err
}

// acceptedAt returns the store time at which the broker took what was hit.
func acceptedAt(hit store.Hit) int64 {
	switch {
	case hit.Publish == nil:
		return hit.Message.Time.UnixMilli()
	case hit.Publish.Delay != nil:
		return hit.Publish.Delay.AcceptedAt
	default:
		return hit.Publish.Time
	}
}

// expired reports whether retention has taken what was hit. It takes a record's
// messages together, so the first speaks for all.
func (b *Broker) expired(hit store.Hit) bool {
	if m := hit.Message; m != nil {
		return m.Offset != store.NoOffset && b.overtaken(store.QueueID{Topic: m.Topic, Queue: uint32(m.Queue)}, m.Offset)
	}
	runs := hit.Publish.Runs
	return len(runs) > 0 && b.overtaken(store.QueueID{Topic: hit.Publish.Topic, Queue: uint32(runs[0].Queue)}, runs[0].First)
}

// refsOf returns a record's last messages before a position, in their order.
func (b *Broker) refsOf(p *store.Publish, before store.Position, limit int) ([]store.Ref, error) {
	var all []store.Ref
	for _, run := range p.Runs {
		q := queueView{id: store.QueueID{Topic: p.Topic, Queue: uint32(run.Queue)}, Queue: state.Queue{First: run.First, End: run.First + run.Count}}
		var err error
		if run.Count > uint64(limit) {
			if q.End, err = b.offsetAt(q, before); err != nil {
				return nil, err
			}
			q.First = q.End - min(q.End-q.First, uint64(limit))
		}
		refs, err := b.store.Refs(q.id, q.First, int(q.End-q.First))
		if err != nil {
			return nil, err
		}
		all = append(all, refs...)
	}
	slices.SortStableFunc(all, func(a, b store.Ref) int { return cmp.Compare(a.Position(), b.Position()) })
	end := sort.Search(len(all), func(i int) bool { return before != unbounded && all[i].Position() >= before })
	return all[end-min(end, limit) : end], nil
}

// unbounded is after every position.
const unbounded = store.Position(1<<63 - 1)
