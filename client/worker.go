package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keelmq/keelmq/client/api"
)

const (
	receiveWait = 20 * time.Second // below the idle timeout of common proxies
	settleGrace = 5 * time.Second  // for the last ack or nack, after WorkOptions.Grace
)

var (
	// ErrPermanent makes the message dead at once, if a handler's error wraps it.
	ErrPermanent = errors.New("permanent failure")
	// ErrLeaseLost is the context.Cause of a handler whose message the broker took back.
	ErrLeaseLost = errors.New("the lease is lost")
)

// Job is a received message.
type Job struct {
	api.LeasedMessage
	Body []byte // decoded; Encoding describes only LeasedMessage.Body
}

// Handler does a job. Nil acks it, and an error nacks it with that text as the reason.
// A message may come more than once, so doing it twice must be harmless.
type Handler func(ctx context.Context, job Job) error

// WorkOptions tune Work.
type WorkOptions struct {
	// Concurrency is how many handlers run at once. The default is 1.
	Concurrency int
	// Lease is how long a message stays held after this process dies. It takes the place
	// of the group's, and is extended while the handler runs. The default is 30 seconds.
	Lease time.Duration
	// Grace is how long handlers may go on after the stop, before their context ends.
	// The default is 20 seconds.
	Grace time.Duration
	// Name shows in a message's deliveries.
	Name string
	// OnError hears of the trouble that Work outlives, from several goroutines. It may be nil.
	OnError func(error)
}

// worker runs one loop for each handler: receive a message, hold it, settle it.
// It takes no message ahead of time, so none waits here while another worker is idle.
//
// A stop has three stages. Receiving ends at once. Handlers keep their context and
// their leases for the grace, since cancelling them would spend an attempt at every
// deploy. Settling lasts a little longer still, so that finished work is not redone.
type worker struct {
	client       *Client
	topic, group string
	options      WorkOptions
	handler      Handler

	handling, settling context.Context
}

// Work hands the group's messages to the handler until ctx ends, then waits for the
// running handlers and returns nil. It outlasts any outage of the broker. It returns
// an error for what waiting cannot mend, such as a revoked token or a deleted group.
func (c *Client) Work(ctx context.Context, topic, group string, options WorkOptions, handler Handler) error {
	options.Concurrency = cmp.Or(options.Concurrency, 1)
	options.Lease = cmp.Or(options.Lease, 30*time.Second)
	options.Grace = cmp.Or(options.Grace, 20*time.Second)
	if options.Concurrency < 0 || options.Grace < 0 || options.Lease < time.Millisecond {
		return errors.New("neither Concurrency nor Grace may be negative, and Lease is at least 1ms")
	}
	loops, receiving := errgroup.WithContext(ctx)
	handling, endHandling := outlive(receiving, options.Grace)
	defer endHandling()
	settling, endSettling := outlive(handling, settleGrace)
	defer endSettling()

	w := &worker{client: c, topic: topic, group: group, options: options, handler: handler, handling: handling, settling: settling}
	for range options.Concurrency {
		loops.Go(func() error { return w.loop(receiving) })
	}
	return loops.Wait()
}

func (w *worker) loop(ctx context.Context) error {
	for failures := 0; ctx.Err() == nil; {
		received, err := w.receive(ctx)
		if err == nil {
			failures = 0
			for _, m := range received.Messages {
				if err := w.work(m); err != nil {
					return err
				}
			}
			continue
		}
		if ctx.Err() != nil {
			break
		}
		failure, ok := errors.AsType[*Error](err)
		if !ok || !failure.passing() {
			return err
		}
		w.report("receive", err)
		failures++
		sleep(ctx, pause(failures, min(failure.RetryAfter, maxRetryAfter)))
	}
	return nil
}

func (w *worker) receive(ctx context.Context) (*api.Received, error) {
	ctx, cancel := context.WithTimeout(ctx, receiveWait+w.client.options.AttemptTimeout)
	defer cancel()
	params := api.ReceiveParams{Wait: duration(receiveWait), Lease: duration(w.options.Lease), Worker: optional(w.options.Name)}
	return decode[api.Received](w.client.API.Receive(ctx, w.topic, w.group, &params, api.Receive{})) //nolint:bodyclose // decode closes it
}

// work fails only if the group is gone. Another receive would make it anew, and
// every retained message would be done again.
func (w *worker) work(m api.LeasedMessage) error {
	held := lease{w, m.Receipt}
	body, err := DecodeBody(m.Encoding, m.Body)
	if err == nil {
		err = held.during(func(ctx context.Context) error { return w.handler(ctx, Job{m, body}) })
	}
	if err = held.settle(err); groupIsGone(err) {
		return err
	} else if err != nil {
		w.report(fmt.Sprintf("settle offset %d of queue %d", m.Offset, m.Queue), err)
	}
	return nil
}

func groupIsGone(err error) bool {
	return Code(err) == "GROUP_NOT_FOUND" || Code(err) == "TOPIC_NOT_FOUND"
}

func (w *worker) report(step string, err error) {
	if w.options.OnError != nil {
		w.options.OnError(fmt.Errorf("%s: %w", step, err))
	}
}

// outlive returns a context that ends d after its parent.
func outlive(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		sleep(ctx, d)
		cancel()
	})
	return ctx, func() {
		stop()
		cancel()
	}
}
