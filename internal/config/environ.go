package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelmq/keelmq/internal/suggest"
)

// readEnviron returns the tidied values of the known settings, and a warning for each other KEELMQ_ name.
// A warning never holds the value, which may be a secret under a mistyped name.
func readEnviron(environ []string) (values map[string]string, warnings []string) {
	var known []string
	for _, setting := range Settings() {
		known = append(known, setting.Name)
	}
	values = map[string]string{}
	for _, entry := range environ {
		typed, value, _ := strings.Cut(entry, "=")
		name := strings.ToUpper(strings.TrimSpace(strings.TrimPrefix(typed, "\ufeff")))
		_, seen := values[name]
		switch {
		case !strings.HasPrefix(name, prefix), name == prefix+"URL", name == prefix+"TOKEN": // those two are the commands'
		case !slices.Contains(known, name):
			warnings = append(warnings,
				fmt.Sprintf("%q is not a setting and is ignored: the nearest is %s", name, suggest.Nearest(name, known)))
		case !seen || typed == name: // the exact name beats another spelling
			values[name] = tidy(value)
		}
	}
	return values, warnings
}

// tidy drops the spaces, line ends and pair of quotes that some readers of env files leave round a value.
func tidy(value string) string {
	value = strings.TrimSpace(value)
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		return strings.TrimSpace(value[1:last])
	}
	return value
}

// expandHome does for a leading ~ what a shell would, and an env file does not.
func expandHome(dir string, environ []string) string {
	if dir != "~" && !strings.HasPrefix(dir, "~/") {
		return dir
	}
	for _, entry := range environ {
		if home, ok := strings.CutPrefix(entry, "HOME="); ok && home != "" {
			return home + dir[1:]
		}
	}
	return dir
}
