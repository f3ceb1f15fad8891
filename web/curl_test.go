package web

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAShellReadsACurlCommandAsItWasMeant(t *testing.T) {
	for _, body := range []string{"plain", "it's", `"$HOME" \ !x`, "two\nlines\n", "@file", "a b", "*", "`pwd`", "żółw", "a\x03b\r\n\x1b[201~\u202e"} {
		command := frame{origin: "http://localhost"}.curl("PUT", "/v1/x?a=1&b=2", body)
		if strings.ContainsAny(command, "\x03\r\x1b\u202e") {
			t.Errorf("%q holds characters that a terminal would obey", command)
		}
		// The function stands in for curl, and prints its arguments.
		got, err := exec.CommandContext(t.Context(), "sh", "-c", `curl() { printf '%s|' "$@"; }; `+command).Output()
		if want := "-X|PUT|http://localhost/v1/x?a=1&b=2|--data-raw|" + body + "|"; err != nil || string(got) != want {
			t.Errorf("%s gives %q, %v; want %q", command, got, err, want)
		}
	}
}
