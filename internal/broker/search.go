package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

// Search asks for a topic's messages by Key or by IdempotencyKey, newest first.
type Search struct {
	Topic               string
	Key, IdempotencyKey string
	Since, Until        time.Time // zero: no bound. Both are inclusive
	Cursor              string    // the NextCursor of the page before
	Limit, MaxBytes     int       // 0: the defaults of a fetch
}

// candidate is a message that a search may return. It is read through its
// queue if it has a ref, and else from its extent.
type candidate struct {
	store.Extent
	ref   *store.Ref
	query store.Query
}

// Search finds messages through the key index. The page has a NextCursor unless
// nothing is left unsearched. The caller releases it.
func (b *Broker) Search(ctx context.Context, s Search) (*Page, error) {
	before, err := s.check(b.store.Fingerprint())
	if err != nil {
		return nil, err
	}
	s.Limit, s.MaxBytes = cmp.Or(s.Limit, DefaultLimit), cmp.Or(s.MaxBytes, DefaultMaxBytes)
	if s.IdempotencyKey != "" {
		if err := b.catchUp(ctx, s); err != nil {
			return nil, err
		}
	}
	var queues []queueView
	if err := b.viewTopic(s.Topic, func(t *state.Topic) error { queues = viewQueues(t); return nil }); err != nil {
		return nil, err
	}
	if s.Cursor == "" && !s.Until.IsZero() && s.Key != "" {
		if before, err = b.positionAfter(ctx, queues, s.Until); err != nil {
			return nil, readProblem(err)
		}
	}
	candidates, err := b.candidates(ctx, queues[0].id.Topic, s, before)
	if err != nil {
		return nil, readProblem(err)
	}
	return b.readCandidates(ctx, s, queues, candidates)
}

func (s *Search) check(log string) (before store.Position, err error) {
	if (s.Key == "") == (s.IdempotencyKey == "") {
		return 0, problem.Invalid("give one of key and idempotency_key")
	}
	if err := cmp.Or(checkName("topic", s.Topic), checkText("key", s.Key+s.IdempotencyKey, MaxKeySize)); err != nil {
		return 0, err
	}
	if !s.Until.IsZero() && s.Until.Before(s.Since) {
		return 0, problem.Invalid("until is before since")
	}
	if s.Cursor == "" {
		return unbounded, nil
	}
	position, from, _ := strings.Cut(s.Cursor, "-")
	n, err := strconv.ParseInt(position, 36, 64)
	if err != nil || n <= 0 || len(from) != len(log) {
		return 0, problem.Invalid("the cursor is not one that a search gave: pass next_cursor as it came")
	} else if from != log {
		return 0, problem.New(problem.Conflict, "the cursor is another node's, and the lead has changed hands: search again, with until at the last message's stored_at")
	}
	return store.Position(n), nil
}

// catchUp waits until all that was appended is flushed, and with it a publish
// that is still on its way with the key. "Not found" is then final for it.
func (b *Broker) catchUp(ctx context.Context, s Search) error {
	w := b.durableWrite()
	c, err := b.claim(ctx, w, Publish{Topic: s.Topic, IdempotencyKey: s.IdempotencyKey, Batch: &Batch{}})
	if err == nil {
		b.claims.decide(c, 0, Place{})
		wrote, _, _ := b.store.Positions()
		if p := b.awaitFlush(ctx, w, wrote); p != nil {
			err = p
		}
	}
	if p, ok := errors.AsType[*problem.Error](err); ok {
		return problem.New(p.Code, "it cannot be said yet whether that publish has landed, because earlier writes are not flushed; try again")
	}
	return err
}

// positionAfter returns where the topic's first message after a time lies.
func (b *Broker) positionAfter(ctx context.Context, queues []queueView, until time.Time) (store.Position, error) {
	first := unbounded
	for _, q := range queues {
		offset, err := b.offsetSince(ctx, q, until.Add(time.Nanosecond), time.Time{})
		if err != nil {
			return 0, err
		}
		if offset < q.End {
			refs, err := b.store.Refs(q.id, offset, 1)
			if err != nil {
				return 0, err
			}
			first = min(first, max(refs[0].Position(), 1))
		}
	}
	return first, nil
}

// candidates returns the newest before a position: one more than the limit, if there are more.
func (b *Broker) candidates(ctx context.Context, topic uint32, s Search, before store.Position) ([]candidate, error) {
	q := store.Query{Topic: topic, Label: store.Key, Text: s.Key, Before: before, Limit: s.Limit + 1}
	if !s.Since.IsZero() {
		q.Since = s.Since.UnixMilli()
	}
	var found []candidate
	if s.IdempotencyKey != "" {
		q.Label, q.Text = store.IdempotencyKey, s.IdempotencyKey
		var err error
		if found, err = b.requestCandidates(ctx, q); err != nil {
			return nil, err
		}
		q.Label = store.DedupID
	}
	extents, err := b.store.Find(q)
	for _, e := range extents {
		found = append(found, candidate{Extent: e, query: q})
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(b.Start, a.Start) })
	found = slices.CompactFunc(found, func(a, b candidate) bool { return a.Start == b.Start })
	return found[:min(len(found), q.Limit)], err
}

// requestCandidates returns the messages of the records with an idempotency key.
func (b *Broker) requestCandidates(ctx context.Context, q store.Query) (found []candidate, err error) {
	before, want := q.Before, q.Limit
	for q.Limit = 1; len(found) < want; {
		extents, err := b.store.Find(q)
		if err != nil || len(extents) == 0 {
			return found, err
		}
		q.Before = extents[0].Start
		var page Page
		hit, err := b.readHit(ctx, &page, extents[0])
		page.Release()
		switch {
		case errors.Is(err, store.ErrGone):
			return found, nil
		case err != nil || hit.Message != nil: // reading it again reports the error in its turn
			found = append(found, candidate{Extent: extents[0], query: q})
		case hit.Answers(q) && !b.expired(hit):
			refs, err := b.refsOf(hit.Publish, before, want-len(found))
			if err != nil {
				return nil, err
			}
			for _, ref := range slices.Backward(refs) {
				found = append(found, candidate{Extent: store.Extent{Start: ref.Position(), End: ref.Position() + store.Position(ref.ReadSize())}, ref: &ref})
			}
		}
	}
	return found, nil
}

func (b *Broker) readCandidates(ctx context.Context, s Search, queues []queueView, candidates []candidate) (*Page, error) {
	n, size := 0, 0
	for ; n < min(len(candidates), s.Limit); n++ {
		next := int(candidates[n].End - candidates[n].Start)
		if n > 0 && size+next > s.MaxBytes {
			break
		}
		size += next
	}
	page := &Page{}
	buf, err := b.reserve(ctx, page, size)
	if err != nil {
		return nil, err
	}
	for i, c := range candidates[:n] {
		hit, err := b.readCandidate(c, queues, buf)
		buf = buf[c.End-c.Start:]
		switch {
		case err != nil && len(page.Messages) > 0:
			page.NextCursor = b.cursor(candidates[i-1])
			return page, nil
		case err != nil:
			page.Release()
			failure, _ := errors.AsType[*problem.Error](readProblem(err))
			if failure.Code == problem.DataCorrupt {
				failure.NextCursor = b.cursor(c)
			}
			return nil, failure
		case hit.Message == nil:
		case hit.Message.Time.Before(s.Since) || b.expired(hit):
			return page, nil // and so are all the rest
		case s.Until.IsZero() || !hit.Message.Time.After(s.Until):
			page.Messages = append(page.Messages, *hit.Message)
		}
	}
	if n < len(candidates) {
		page.NextCursor = b.cursor(candidates[n-1])
	}
	return page, nil
}

func (b *Broker) cursor(c candidate) string {
	return strconv.FormatInt(int64(max(c.Start, 1)), 36) + "-" + b.store.Fingerprint()
}

// readCandidate returns a hit without a message if the candidate is no answer.
func (b *Broker) readCandidate(c candidate, queues []queueView, buf []byte) (store.Hit, error) {
	if c.ref == nil {
		hit, err := b.readExtent(c.Extent, buf)
		if errors.Is(err, store.ErrGone) || err == nil && (!hit.Answers(c.query) || hit.Message != nil && hit.Message.Offset == NoOffset && !b.pending(hit, c.Extent)) {
			return store.Hit{}, nil
		}
		return hit, err
	}
	if queue := int(c.ref.Queue.Queue); queue < len(queues) && queues[queue].IsLost(c.ref.Offset) {
		return store.Hit{}, nil
	}
	messages, err := b.readRefs(nil, []store.Ref{*c.ref}, buf)
	if err == nil {
		return store.Hit{Message: &messages[0]}, nil
	}
	if b.overtaken(c.ref.Queue, c.ref.Offset) {
		err = nil
	}
	return store.Hit{}, err
}
