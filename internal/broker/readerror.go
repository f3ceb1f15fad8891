package broker

import (
	"errors"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/store"
)

// readProblem turns an error of the store's reading into the client's.
func readProblem(err error) error {
	if _, ok := errors.AsType[*problem.Error](err); ok || err == nil {
		return err
	}
	if isCorruption(err) {
		return problem.New(problem.DataCorrupt, "%v", err)
	}
	return busy("reading failed: " + err.Error())
}

// asProblem is readProblem for a caller that adds to the problem.
func asProblem(err error) *problem.Error {
	p, _ := errors.AsType[*problem.Error](readProblem(err))
	return p
}

func isCorruption(err error) bool {
	_, ok := errors.AsType[*store.CorruptionError](err)
	return ok
}
