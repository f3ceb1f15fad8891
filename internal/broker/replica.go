package broker

import (
	"context"
	"fmt"

	"github.com/keelmq/keelmq/flusher"
	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

// Replica is the parts of a broker from which a cluster makes its Journal.
type Replica struct {
	Store   *store.Store
	Flusher *flusher.Flusher
	Flushed <-chan struct{} // has a value after each flush
	Members func() state.Members
}

// replicatedLog is the store as the flusher drives it in a cluster, where
// dispatch waits for a majority too and is the journal's job.
type replicatedLog struct {
	*store.Store
	flushed chan struct{}
}

func (l replicatedLog) Positions() (wrote, committed, flushed int64) {
	w, c, f := l.Store.Positions()
	return int64(w), int64(c), int64(f)
}

func (l replicatedLog) Sealed() int64 { return int64(l.Store.Sealed()) }

func (l replicatedLog) Flush() error {
	err := l.Store.Flush()
	select {
	case l.flushed <- struct{}{}:
	default:
	}
	return err
}

func (b *Broker) replicated() bool { return b.opts.Replicate != nil }

// Lead makes a replica the one that appends, once all that earlier leaders
// appended is dispatched. A Broker leads at most once: what it keeps for
// appending is then never stale, since a node that stops leading opens a new one.
func (b *Broker) Lead() {
	b.appender.lock()
	b.machine.view(b.appender.reset)
	b.appender.unlock()
	b.leading.Store(true)
	b.startLeaderServices()
}

// Found makes this node's log the beginning of a cluster's, and returns the
// index of that record. It reads the whole log first, as the other nodes will.
func (b *Broker) Found(ctx context.Context, members state.Members) (index uint64, err error) {
	base, err := b.store.Base()
	if err == nil {
		err = b.store.Entries(base.Index+1, func(store.Entry) bool { return ctx.Err() == nil })
	}
	if err != nil {
		return 0, fmt.Errorf("%w, so no other node could copy it: run alone until that part has expired", err)
	}
	if _, err = change(ctx, b, &members); err == nil {
		b.machine.view(func(s *state.State) { index = s.Members.Nodes[0].Since })
	}
	return index, err
}
