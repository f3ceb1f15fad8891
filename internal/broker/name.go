package broker

import (
	"strings"

	"github.com/keelmq/keelmq/internal/problem"
)

// checkName checks the name of a topic or a group.
func checkName(what, name string) error {
	const rule = "use 1 to 127 of A-Z a-z 0-9 . _ -, starting with a letter or digit"
	if name == "" || len(name) > MaxNameSize {
		return problem.Invalid("the %s name has %d bytes: %s", what, len(name), rule)
	}
	for i, c := range name {
		if !isAlphanumeric(c) && (i == 0 || !strings.ContainsRune("._-", c)) {
			return problem.Invalid("the %s name %q has %q at byte %d: %s", what, name, c, i, rule)
		}
	}
	return nil
}

func isAlphanumeric(c rune) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
}

// isHeaderName reports whether HTTP could carry the name.
func isHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(c rune) bool {
		return !isAlphanumeric(c) && !strings.ContainsRune("!#$%&'*+-.^_`|~", c)
	})
}
