// Package client is the Go SDK of KeelMQ. It adds to the generated package api what
// is easy to get wrong: publishing that retries without duplicates, one error type,
// decoded bodies, and a worker that keeps its leases.
package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/keelmq/keelmq/client/api"
)

// Client speaks to one broker. It is safe for concurrent use.
type Client struct {
	// API has every operation. It sends the token, makes one attempt, and returns
	// an *Error in place of any reply that is not a success.
	API *api.ClientWithResponses

	options Options
}

// Options configure a Client. The zero value suits an open broker.
type Options struct {
	// Token is sent as a bearer token.
	Token string
	// HTTPClient sends the requests, for instance with a private CA. Its Timeout,
	// if any, also cuts long polls and streams short. Redirects are never followed.
	HTTPClient *http.Client
	// MaxAttempts bounds the attempts of one publish, ack or nack. The default is 8,
	// and 1 turns retries off.
	MaxAttempts int
	// AttemptTimeout bounds each of those attempts, with its upload and its wait
	// for the flush. The default is 90 seconds.
	AttemptTimeout time.Duration
}

// New returns a client of the broker at baseURL, such as "http://localhost:8080".
// Without a scheme, http is meant. New sends nothing.
func New(baseURL string, options Options) (*Client, error) {
	base, err := parseBase(baseURL)
	if err != nil {
		return nil, err
	}
	options.Token = strings.TrimSpace(options.Token)
	if strings.ContainsFunc(options.Token, unicode.IsControl) {
		return nil, errors.New("the token has a line break or another control character in it")
	}
	if options.MaxAttempts < 0 || options.AttemptTimeout < 0 {
		return nil, errors.New("neither MaxAttempts nor AttemptTimeout may be negative")
	}
	options.MaxAttempts = cmp.Or(options.MaxAttempts, 8)
	options.AttemptTimeout = cmp.Or(options.AttemptTimeout, 90*time.Second)

	generated, err := api.NewClientWithResponses(base, api.WithHTTPClient(newSender(options)))
	if err != nil {
		return nil, err
	}
	return &Client{API: generated, options: options}, nil
}

// parseBase keeps the text out of its errors, since it may hold a secret.
func parseBase(text string) (string, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", errors.New("the broker's URL must look like http://localhost:8080 or https://mq.example.com")
	}
	if u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("the broker's URL may have no query or fragment; give a token on its own")
	}
	return u.String(), nil
}

// decode reads the reply to a call of the generated client.
func decode[T any](reply *http.Response, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	value := new(T)
	if err := json.NewDecoder(reply.Body).Decode(value); err != nil {
		return nil, &Error{Detail: fmt.Sprintf("reading the reply: %v", err), Outcome: Unknown, cause: err}
	}
	return value, nil
}

// optional leaves a zero value out of a request.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// duration writes d in the broker's syntax, and leaves 0 out of a request.
func duration(d time.Duration) *string {
	if d == 0 {
		return nil
	}
	return new(fmt.Sprintf("%dus", d.Microseconds()))
}
