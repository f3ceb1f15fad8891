package brokertest

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/keelmq/keelmq/internal/problem"
)

// Check ends the test on an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless the values are deeply equal.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %.500s\nwant %.500s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// Problem ends the test unless err has that code.
func Problem(t *testing.T, err error, code problem.Code) problem.Error {
	t.Helper()
	p, ok := errors.AsType[*problem.Error](err)
	if !ok || p.Code != code {
		t.Fatalf("got the error %v, want %s", err, code)
	}
	return *p
}

// Eventually waits for a condition that the broker does not announce.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	tick, deadline := time.Tick(time.Millisecond), time.After(20*time.Second)
	for !holds() {
		select {
		case <-tick:
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
