package broker

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

const defaultDedupWindow = 24 * time.Hour

// publishOnce is Publish for a request with an idempotency key or dedup ids.
// Those are looked up before anything can refuse the request, so that
// not_stored is never said of a write that an earlier try has stored.
func (b *Broker) publishOnce(ctx context.Context, w write, p Publish, record store.Publish) (Published, error) {
	c, err := b.claim(ctx, w, p)
	if err != nil {
		return Published{}, err
	}
	var end store.Position
	answer, err := func() (answer Published, err error) {
		appended, place := store.Position(0), Place{Offset: store.NoOffset}
		defer func() { b.claims.decide(c, appended, place) }()
		if answer, end, err = b.appendNew(ctx, w, p, record); err == nil && !answer.Duplicate {
			appended, place = end, answer.Places[0]
		}
		return answer, err
	}()
	if err != nil {
		return Published{}, err
	}
	return b.answer(ctx, w, end, answer)
}

var claimSeed = maphash.MakeSeed()

func claimID(topic string, label store.Label, text []byte) uint64 {
	return (maphash.String(claimSeed, topic)+uint64(label))*0x9e3779b97f4a7c15 ^ maphash.Bytes(claimSeed, text)
}

// claim waits until the request's ids are its own.
func (b *Broker) claim(ctx context.Context, w write, p Publish) (*claim, error) {
	var ids []uint64
	if p.IdempotencyKey != "" {
		ids = append(ids, claimID(p.Topic, store.IdempotencyKey, []byte(p.IdempotencyKey)))
	}
	for i := 0; p.Batch.hasDedupIDs && i < p.Batch.encoded.Len(); i++ {
		if id := p.Batch.encoded.DedupID(i); len(id) > 0 {
			ids = append(ids, claimID(p.Topic, store.DedupID, id))
		}
	}
	for {
		c, other := b.claims.take(ids, b.store.Dispatched())
		if c != nil {
			return c, nil
		}
		if other.decided == nil {
			if err := b.awaitFlush(ctx, w, other.end); err != nil {
				return nil, provisional(err, other.place)
			}
		} else if !await(ctx, other.decided, w.left()) {
			return nil, b.refuse(unknown(busy("an earlier request with the same id is still waiting for its turn")))
		}
	}
}

// await reports whether done was closed in time.
func await(ctx context.Context, done <-chan struct{}, patience time.Duration) bool {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-ctx.Done():
	case <-timer.C:
	}
	return false
}

// appendNew appends what the topic does not have yet. If that is nothing, the
// end is that of the first copies, which under ASYNC_FLUSH may not be flushed yet.
func (b *Broker) appendNew(ctx context.Context, w write, p Publish, record store.Publish) (Published, store.Position, error) {
	batch := &p.Batch.encoded
	if p.IdempotencyKey != "" {
		record.Fingerprint = fingerprint(p)
	}
	known, err := b.recall(ctx, p, record.Fingerprint)
	if err != nil {
		return Published{}, 0, err
	}
	// A failed store vouches for nothing that it has not flushed, and damage may hide an id.
	_, _, flushed := b.store.Positions()
	failure := b.store.Failure()
	if failure != nil && known.complete() && known.end > flushed || errors.Is(failure, store.ErrNeedsRepair) && !known.complete() {
		return Published{}, 0, unknown(storeFailed(failure))
	}
	if known.complete() {
		return known.answer(true), known.end, nil
	}
	if known.fresh < batch.Len() {
		batch.Keep(func(i int) bool { return known.sameAs[i] == i })
	}
	end, places, err := b.appendBatch(ctx, w, p, record)
	if p := asProblem(err); p != nil && b.replicated() && p.Passing() {
		return Published{}, 0, unknown(p) // another leader, of which this one has not heard, may have the id
	} else if err != nil {
		return Published{}, 0, err
	}
	known.fill(places)
	known.delay = record.Delay
	return known.answer(false), end, nil
}

// fingerprint tells a retry from another request. It leaves out the trace
// headers, which a retry may have anew. It is part of the format.
func fingerprint(p Publish) uint64 {
	var d xxhash.Digest
	d.Reset()
	var scratch [8]byte
	number := func(n int) { _, _ = d.Write(binary.LittleEndian.AppendUint64(scratch[:0], uint64(n))) }
	text := func(s string) {
		number(len(s))
		_, _ = d.WriteString(s)
	}
	for i := range p.Batch.encoded.Len() {
		m := p.Batch.encoded.Message(i)
		number(m.Queue)
		text(m.Key)
		text(m.Tag)
		text(m.ContentType)
		for _, h := range m.Headers {
			if h.Name != "traceparent" && h.Name != "tracestate" {
				text(h.Name)
				text(h.Value)
			}
		}
		text("") // no header has this name
		number(len(m.Body))
		_, _ = d.Write(m.Body)
	}
	if p.Delay != 0 || !p.DeliverAt.IsZero() {
		number(int(p.Delay))
		number(int(p.DeliverAt.UnixMilli()))
	}
	return d.Sum64()
}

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
