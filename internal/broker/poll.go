package broker

import (
	"context"
	"time"
)

// A try is one look of a waiting reader. Unless it is done, the reader sleeps
// until a watch fires, or until retryIn has passed if that is not 0.
type try func() (done bool, retryIn time.Duration)

// atOnce is the retryIn of a try that has more to look at.
const atOnce = time.Nanosecond

// poll repeats a try until it is done, the wait is over, the client has gone or
// the broker drains. It watches a topic, and one more name if that is not empty.
func (b *Broker) poll(ctx context.Context, wait time.Duration, topic, also string, look try) {
	if wait <= 0 {
		look()
		return
	}
	deadline, timer := time.Now().Add(wait), time.NewTimer(wait)
	defer timer.Stop()
	once := func() (again bool) {
		watchers := &b.machine.watchers
		first := watchers.add(topic)
		defer watchers.remove(first)
		second := first
		if also != "" {
			second = watchers.add(also)
			defer watchers.remove(second)
		}
		done, retryIn := look()
		left := time.Until(deadline)
		if done || left <= 0 {
			return false
		}
		early := retryIn > 0 && retryIn < left
		if early {
			left = retryIn
		}
		timer.Reset(left)
		select {
		case <-first.fired:
		case <-second.fired:
		case <-timer.C:
			return early
		case <-ctx.Done():
		case <-b.draining.Done():
		}
		return true
	}
	for once() && ctx.Err() == nil && b.draining.Err() == nil {
	}
}
