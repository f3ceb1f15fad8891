package web

import (
	"net/http"
	"strings"
)

// curl returns the command for an API call. The path starts with /v1/ and is
// escaped already; an empty body is left out; headers are "Name: value". The
// command names the token by a variable, and never holds it.
func (f frame) curl(method, path, body string, headers ...string) string {
	words := []string{"curl"}
	if implied := method == http.MethodGet && body == "" || method == http.MethodPost && body != ""; !implied {
		words = append(words, "-X", method)
	}
	if strings.ContainsAny(f.origin+path, "[]{}") {
		words = append(words, "-g") // or curl reads them as a range
	}
	words = append(words, shellQuote(f.origin+path))
	if f.Locked {
		words = append(words, "-H", `"Authorization: Bearer $KEELMQ_TOKEN"`)
	}
	for _, header := range headers {
		words = append(words, "-H", shellQuote(header))
	}
	if body != "" {
		words = append(words, "--data-raw", shellQuote(body)) // -d would read a file after an @
	}
	return strings.Join(words, " ")
}

// shellQuote makes one word of text for a POSIX shell.
func shellQuote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
