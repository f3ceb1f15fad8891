package config

import (
	"fmt"
	"strings"
)

const leastSecret, mostSecret = 16, 1024

// secret is a token. Its errors never quote it.
type secret string

func (s *secret) UnmarshalText(text []byte) error {
	if isNone(text) {
		return nil
	}
	unfit := func(r rune) bool { return r <= ' ' || r > '~' }
	if len(text) < leastSecret || len(text) > mostSecret || strings.ContainsFunc(string(text), unfit) {
		return fmt.Errorf("it must be %d to %d ASCII characters without spaces: make one with openssl rand -hex 24", leastSecret, mostSecret)
	}
	*s = secret(text)
	return nil
}

func isNone(text []byte) bool { return strings.EqualFold(string(text), "none") }
