package client

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"
)

const (
	firstPause = 100 * time.Millisecond
	maxPause   = 5 * time.Second
	// maxRetryAfter is the longest Retry-After that a call sits out rather than fail.
	maxRetryAfter = time.Minute
)

// retry repeats a write that is safe to repeat, while its trouble may pass.
//
// Each failure speaks of one attempt, but the caller asks about them all. After a
// flush timeout the next attempt may be refused as not stored, and the first still
// land. So once an outcome is unknown, only a success changes it.
func retry[T any](ctx context.Context, c *Client, send func(context.Context) (*http.Response, error)) (*T, error) {
	if err := ctx.Err(); err != nil {
		return nil, &Error{Detail: err.Error(), Outcome: NotStored, cause: err}
	}
	outcome := NotStored
	for attempt := 1; ; attempt++ {
		bounded, cancel := context.WithTimeout(ctx, c.options.AttemptTimeout)
		value, err := decode[T](send(bounded)) //nolint:bodyclose // decode closes it
		cancel()
		if err == nil {
			return value, nil
		}
		failure, ok := errors.AsType[*Error](err)
		if !ok { // the request could not be built
			return nil, &Error{Detail: err.Error(), Outcome: outcome, cause: err}
		}
		if failure.Outcome == Unknown {
			outcome = Unknown
		}
		failure.Outcome = outcome
		if !failure.passing() || attempt == c.options.MaxAttempts || failure.RetryAfter > maxRetryAfter {
			return nil, failure
		}
		if !sleep(ctx, pause(attempt, failure.RetryAfter)) {
			failure.cause = errors.Join(failure.cause, ctx.Err())
			return nil, failure
		}
	}
}

// passing reports whether the same request may succeed later.
func (e *Error) passing() bool {
	switch e.Status {
	case 0:
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](e.cause)
		return !untrusted && !errors.Is(e.cause, http.ErrSchemeMismatch)
	case http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// pause doubles with each failure, and is never shorter than what the broker asked
// for. Jitter keeps clients that failed together from returning together.
func pause(failures int, asked time.Duration) time.Duration {
	backoff := min(firstPause<<min(failures-1, 10), maxPause)
	return max(asked, backoff) + rand.N(backoff/2)
}

// sleep reports whether d passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
