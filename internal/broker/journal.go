package broker

import (
	"context"
	"sync"
	"time"

	"github.com/keelmq/keelmq/flusher"
	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

// Journal is how records get into the log and through to dispatch. It is all
// that differs between one node and a cluster.
type Journal interface {
	// The lock is taken inside the append lock, and holds Next still.
	sync.Locker
	// Refusal says why this node may not append, or is nil. It needs the lock,
	// as do the appends. A *store.NoRoomError asks to try again.
	Refusal() error
	Next() (term, index uint64)
	AppendPublish(*store.Publish, *store.Batch) (store.Position, error)
	AppendChange([]byte) (store.Position, error)

	// Wait returns nil once all up to a position is durable and dispatched.
	Wait(ctx context.Context, position int64, timeout time.Duration) error
	// Damaged returns the corruption that a read has met, which may then be skipped
	// or dead-lettered, or a passing problem if another node may have a sound copy.
	Damaged(error) error
}

// solo is the journal of one node: its own store and flusher.
type solo struct {
	*store.Store
	*flusher.Flusher
}

func (solo) Lock()          {}
func (solo) Unlock()        {}
func (solo) Refusal() error { return nil }

func (solo) Damaged(err error) error { return err }

func (b *Broker) startJournal() (err error) {
	if !b.replicated() {
		b.log = dispatchingLog{b.store, b.opts.Flush.Sync}
		b.flusher = flusher.Start(b.log, b.opts.Flush)
		b.journal = solo{b.store, b.flusher}
		return nil
	}
	flushed := make(chan struct{}, 1)
	b.log = replicatedLog{b.store, flushed}
	b.flusher = flusher.Start(b.log, b.opts.Flush)
	b.journal, err = b.opts.Replicate(Replica{b.store, b.flusher, flushed, func() (m state.Members) {
		b.machine.view(func(s *state.State) { m = s.Members })
		return m
	}})
	return err
}
