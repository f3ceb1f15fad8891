package broker

import (
	"context"
	"errors"
	"math"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

// recalled is what a topic already has of a batch.
type recalled struct {
	places []Place
	sameAs []int // of message i: i if it is new, an earlier one with its id, or stored
	fresh  int   // how many are new
	delay  *store.Delay

	end store.Position // of the newest that is stored
}

const stored = -1

func (r *recalled) complete() bool { return r.fresh == 0 }

// fill gives the new messages their places, in order.
func (r *recalled) fill(places []Place) {
	for i, same := range r.sameAs {
		if same == i && len(places) > 0 {
			r.places[i], places = places[0], places[1:]
		}
	}
}

func (r *recalled) answer(duplicate bool) Published {
	for i, same := range r.sameAs {
		if same != stored {
			r.places[i] = r.places[same]
		}
	}
	answer := Published{Places: r.places, Duplicate: duplicate}
	if len(r.places) == 1 && r.delay != nil { // the first answer, even if it has been delivered since
		answer.Places[0], answer.DeliverAt = Place{AnyQueue, NoOffset}, deliverAt(r.delay)
	}
	return answer
}

// recall looks up the request's ids, which it has claimed. If it cannot, the
// outcome is unknown.
func (b *Broker) recall(ctx context.Context, p Publish, fingerprint uint64) (r *recalled, err error) {
	var memory idMemory
	b.machine.view(func(s *state.State) {
		if t := s.Topic(p.Topic); t != nil {
			memory = idMemory{b, t.ID, b.opts.Now().Add(-b.dedupWindow(t)).UnixMilli()}
		}
	})
	if p.IdempotencyKey != "" {
		r, err = memory.recallRequest(ctx, p, fingerprint)
	}
	if r == nil && err == nil {
		r, err = memory.recallMessages(ctx, p.Batch)
	}
	if err == nil || problem.Is(err, problem.IdempotencyKeyReused) {
		return r, err
	}
	failure, _ := errors.AsType[*problem.Error](readProblem(err))
	return nil, unknown(failure)
}

// idMemory is the ids that a topic has seen within its window. The zero value,
// for a topic that is not there, has none.
type idMemory struct {
	broker *Broker
	topic  uint32
	since  int64
}

func (m idMemory) recallMessages(ctx context.Context, batch *Batch) (*recalled, error) {
	n := batch.encoded.Len()
	r, first := &recalled{places: make([]Place, n), sameAs: make([]int, n)}, map[string]int{}
	for i := range n {
		r.sameAs[i] = i
		if id := string(batch.encoded.DedupID(i)); id != "" {
			if earlier, repeated := first[id]; repeated {
				r.sameAs[i] = earlier
				continue
			}
			first[id] = i
			hit, err := m.newest(ctx, store.DedupID, id)
			if err != nil {
				return nil, err
			}
			if hit != nil {
				r.sameAs[i], r.places[i] = stored, Place{hit.Message.Queue, hit.Message.Offset}
				if hit.Message.Offset == NoOffset {
					r.delay = hit.Publish.Delay
				}
				r.end = max(r.end, hit.end)
				continue
			}
		}
		r.fresh++
	}
	return r, nil
}

// recallRequest returns the first answer to a request with that key, or nil.
func (m idMemory) recallRequest(ctx context.Context, p Publish, fingerprint uint64) (*recalled, error) {
	hit, err := m.newest(ctx, store.IdempotencyKey, p.IdempotencyKey)
	if err != nil || hit == nil {
		return nil, err
	}
	if hit.Publish.Fingerprint != fingerprint {
		return nil, problem.New(problem.IdempotencyKeyReused,
			"this topic has the idempotency key %.100q from another request: a retry must be the same request, and a new one needs a new key", p.IdempotencyKey)
	}
	refs, err := m.broker.refsOf(hit.Publish, unbounded, math.MaxInt)
	if err != nil {
		return nil, err
	}
	places, err := m.placesThen(ctx, &p.Batch.encoded, refs)
	return &recalled{places: places, end: hit.end, delay: hit.Publish.Delay}, err
}

// placesThen returns the places that a batch was given. Its record holds, in
// order, the messages that were new then. The others are found by their dedup
// ids, whatever window has passed since; one whose file is gone has NoOffset.
func (m idMemory) placesThen(ctx context.Context, batch *store.Batch, refs []store.Ref) ([]Place, error) {
	places, q := make([]Place, batch.Len()), store.Query{Topic: m.topic, Label: store.DedupID}
	if len(refs) > 0 {
		q.Before = refs[len(refs)-1].Position() + 1
	}
	for i := range places {
		places[i] = Place{Offset: store.NoOffset}
		if len(refs) > 0 {
			places[i] = Place{int(refs[0].Queue.Queue), refs[0].Offset}
		}
		if q.Text = string(batch.DedupID(i)); q.Text != "" && len(refs) < len(places)-i {
			hit, err := m.broker.newestHit(ctx, q)
			if err != nil {
				return nil, err
			}
			first := Place{Offset: store.NoOffset}
			if hit != nil {
				first = Place{hit.Message.Queue, hit.Message.Offset}
			}
			if first != places[i] {
				places[i] = first
				continue
			}
		}
		refs = refs[min(1, len(refs)):]
	}
	return places, nil
}

// newest returns what the topic has under an id, without its body, or nil. An
// id is forgotten when its window has passed or its message has expired.
func (m idMemory) newest(ctx context.Context, label store.Label, id string) (*located, error) {
	if m.broker == nil {
		return nil, nil
	}
	hit, err := m.broker.newestHit(ctx, store.Query{Topic: m.topic, Label: label, Text: id, Since: m.since})
	if err != nil || hit == nil || acceptedAt(hit.Hit) < m.since || m.broker.expired(hit.Hit) {
		return nil, err
	}
	return hit, nil
}
