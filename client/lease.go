package client

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/keelmq/keelmq/client/api"
)

// maxReasonSize is as much of a reason as the broker keeps.
const maxReasonSize = 512

// lease is a worker's hold on one message.
type lease struct {
	*worker
	receipt string
}

// during keeps the lease while handle runs. It returns only when no extension is
// under way, so that none can overtake the nack.
func (l lease) during(handle func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(l.handling)
	alive, done := context.WithCancel(l.settling)
	var keeper sync.WaitGroup
	defer keeper.Wait()
	defer done()
	defer cancel(nil)
	keeper.Go(func() {
		// A third of the lease leaves room for one extension to fail. Only the local
		// clock counts, since lease_until is by the broker's.
		every := l.options.Lease / 3
		for next := time.Now().Add(every); sleep(alive, time.Until(next)); {
			next = time.Now().Add(every)
			if lost := l.extend(max(every, time.Second)); lost {
				cancel(ErrLeaseLost)
				return
			}
		}
	})
	return handle(ctx)
}

// extend reports a loss only on the broker's word. While that is away, the work goes on.
func (l lease) extend(timeout time.Duration) (lost bool) {
	ctx, cancel := context.WithTimeout(l.settling, timeout)
	defer cancel()
	request := api.Extend{Receipts: []string{l.receipt}, Lease: duration(l.options.Lease)}
	settled, err := decode[api.Settled](l.client.API.Extend(ctx, l.topic, l.group, request)) //nolint:bodyclose // decode closes it
	if err != nil {
		l.report("extend a lease", err)
		return groupIsGone(err)
	}
	return len(settled.Stale) > 0
}

// settle acks the message, or nacks it with the handler's error.
func (l lease) settle(result error) error {
	receipts := []string{l.receipt}
	settled, err := retry[api.Settled](l.settling, l.client, func(ctx context.Context) (*http.Response, error) {
		if result == nil {
			return l.client.API.Ack(ctx, l.topic, l.group, api.Ack{Receipts: receipts})
		}
		reason := result.Error()
		reason = strings.ToValidUTF8(reason[:min(len(reason), maxReasonSize)], "")
		nack := api.Nack{Receipts: receipts, Reason: &reason, Dead: optional(errors.Is(result, ErrPermanent))}
		return l.client.API.Nack(ctx, l.topic, l.group, nack)
	})
	if err == nil && len(settled.Stale) > 0 {
		return ErrLeaseLost
	}
	return err
}
