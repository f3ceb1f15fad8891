package cli

import (
	"strings"
	"testing"
)

func TestHelpAndVersionAreRespelledOnlyAsTheFirstWord(t *testing.T) {
	for typed, want := range map[string]string{
		"":                 "",
		"help":             "--help",
		"help groups seek": "groups seek --help",
		"--version --json": "version --json",
		"pub help help":    "pub help help",
	} {
		if got := strings.Join(respell(strings.Fields(typed)), " "); got != want {
			t.Errorf("%q became %q, want %q", typed, got, want)
		}
	}
}
