package web

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A browser takes seconds to lay out megabytes of text, so pages show the start
// of a body, and leave the rest to the download.
const (
	excerptBytes   = 160
	shownTextBytes = 64 << 10
	shownHexBytes  = 8 << 10
)

// bodyFormat is a way to show a body, as it is named in a URL.
type bodyFormat string

const (
	asJSON bodyFormat = "json"
	asText bodyFormat = "text"
	asHex  bodyFormat = "hex"
)

func (f bodyFormat) label() string {
	return map[bodyFormat]string{asJSON: "JSON", asText: "Text", asHex: "Hex"}[f]
}

// bodyView is the start of a body, in one format.
type bodyView struct {
	Formats []bodyFormat // that suit the body, the best first
	Format  bodyFormat
	Text    string
	Shown   int64 // bytes of the body that Text stands for
	Size    int64
}

// newBodyView shows a body in the wanted format if it can, and else in the best.
func newBodyView(body []byte, wanted bodyFormat) bodyView {
	v := bodyView{Formats: []bodyFormat{asText, asHex}, Size: int64(len(body))}
	start := startOfText(body, shownTextBytes)
	if isBinary(start) {
		v.Formats = []bodyFormat{asHex, asText}
	} else if json.Valid(bytes.TrimPrefix(body, []byte(byteOrderMark))) {
		v.Formats = []bodyFormat{asJSON, asText, asHex}
	}
	v.Format = v.Formats[0]
	if wanted == asText || wanted == asHex {
		v.Format = wanted
	}
	shown := len(start)
	switch v.Format {
	case asJSON:
		v.Text, shown = indentJSON(start, shownTextBytes)
	case asText:
		v.Text = visibleText(string(start))
	case asHex:
		shown = min(len(body), shownHexBytes)
		v.Text = hex.Dump(body[:shown])
	}
	v.Shown = int64(shown)
	return v
}

const byteOrderMark = "\ufeff"

// bodyExcerpt returns the start of a body for one line of a list: in hex if it is binary.
func bodyExcerpt(body []byte) (excerpt string, binary bool) {
	start := startOfText(body, excerptBytes)
	if binary = isBinary(start); binary {
		start = body[:min(len(body), 16)]
		excerpt = hex.EncodeToString(start)
	} else {
		excerpt = visibleText(string(start))
	}
	if len(start) < len(body) {
		excerpt += "…"
	}
	return excerpt, binary
}

// startOfText returns at most limit bytes, and does not split a character.
func startOfText(body []byte, limit int) []byte {
	if len(body) <= limit {
		return body
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(body[end]) {
		end--
	}
	return body[:end]
}

func isBinary(text []byte) bool { return !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 }

// visibleText gives a sign to what a browser would drop or obey: control
// characters, and those that turn the direction of the text.
func visibleText(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\r' || r == '\t':
			return r
		case r < ' ':
			return '␀' + r
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return utf8.RuneError
		}
		return r
	}, text)
}

// indentJSON lays out the start of a valid document until it has about limit
// bytes, and returns how much of the input that took. It changes only white
// space, so numbers and the order of keys stay. json.Indent cannot stop, and
// makes 200 MB of a 20 KB document that is nested 10,000 deep.
func indentJSON(document []byte, limit int) (text string, used int) {
	var out []byte
	var depth int
	var inString, escaped, opened bool
	for ; used < len(document) && (len(out) < limit || !utf8.RuneStart(document[used])); used++ {
		c := document[used]
		if inString {
			out = append(out, c)
			inString, escaped = escaped || c != '"', !escaped && c == '\\'
			continue
		}
		if c <= ' ' {
			continue
		}
		closes := c == '}' || c == ']'
		if closes {
			depth--
		}
		if opened != closes { // an empty object or array stays on its line
			out = appendIndent(out, depth)
		}
		out, inString = append(out, c), c == '"'
		switch opened = c == '{' || c == '['; {
		case opened:
			depth++
		case c == ',':
			out = appendIndent(out, depth)
		case c == ':':
			out = append(out, ' ')
		}
	}
	return visibleText(string(out)), used
}

func appendIndent(out []byte, depth int) []byte {
	return append(append(out, '\n'), strings.Repeat("  ", depth)...)
}
