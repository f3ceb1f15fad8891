package broker

import (
	"context"

	"github.com/keelmq/keelmq/internal/state"
	"github.com/keelmq/keelmq/store"
)

// appendChange appends a change, under the append lock. Dispatch fills in
// reply, if there is one.
func (b *Broker) appendChange(change state.Change, reply *state.Applied) (store.Position, error) {
	_, index := b.journal.Next()
	if reply != nil {
		b.machine.expect(index, reply)
	}
	end, err := b.journal.AppendChange(state.EncodeChange(change, b.appender.now))
	if err != nil && reply != nil {
		b.machine.expect(index, nil)
	}
	return end, err
}

// submit takes one change through the log and returns it as dispatch applied
// it. Under the append lock, step gives the change to appendChange.
func submit[C state.Change](ctx context.Context, b *Broker, step func(reply *state.Applied) (store.Position, error)) (applied C, err error) {
	w, reply := b.durableWrite(), new(state.Applied)
	end, err := b.append(ctx, w, func() (store.Position, error) { return step(reply) })
	if err != nil {
		return applied, err
	}
	return awaitReply[C](ctx, b, w, end, reply)
}

// awaitReply settles a change and returns what dispatch made of it. If that
// need not wait for a flush, it does not wait for the commit service either.
func awaitReply[C state.Change](ctx context.Context, b *Broker, w write, end store.Position, reply *state.Applied) (applied C, err error) {
	if !w.durable {
		if err := b.log.Commit(); err != nil {
			return applied, unknown(storeFailed(err))
		}
	}
	if err := b.settle(ctx, w, end); err != nil {
		return applied, err
	}
	applied, _ = reply.Change.(C)
	return applied, reply.Rejection
}

// change is submit for a change that needs nothing of the appender.
func change[C state.Change](ctx context.Context, b *Broker, c C) (C, error) {
	return submit[C](ctx, b, func(reply *state.Applied) (store.Position, error) { return b.appendChange(c, reply) })
}
