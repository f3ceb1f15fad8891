package ingest

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

const document = ` {"skip":{"id":0},"id":18446744073709551617,"a/b":{"~":[true,"\u00e9\ud83d\ude00\n"]},"\u006e":null,"half":"\ud83d","":1.0} `

func TestAPointerFindsText(t *testing.T) {
	for pointer, want := range map[string]string{
		"/id": "18446744073709551617", "/a~1b/~0/0": "true", "/a~1b/~0/1": "é😀\n", "/skip": `{"id":0}`, "/": "1.0", "/half": `\ud83d`,
		"/n": "", "/missing": "", "/a~1b/~0/2": "", "/a~1b/~0/01": "", "/id/0": "",
	} {
		p, err := ParsePointer(pointer)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(p.Find([]byte(document))); got != want {
			t.Errorf("%s: got %q, want %q", pointer, got, want)
		}
		if got := p.Find([]byte(`{"id":184`)); got != nil {
			t.Errorf("%s found %q in a line that was cut short", pointer, got)
		}
	}
	for _, pointer := range []string{"", "id", "$.id", "/a~", "/a~2"} {
		if _, err := ParsePointer(pointer); err == nil {
			t.Errorf("%q passed for a pointer", pointer)
		}
	}
}

// standardFind follows a pointer through valid JSON with encoding/json.
func standardFind(value json.RawMessage, steps []step) string {
	if len(steps) == 0 {
		var text string
		if json.Unmarshal(value, &text) == nil { // null too
			return text
		}
		return string(value)
	}
	d := json.NewDecoder(strings.NewReader(string(value)))
	opening, _ := d.Token()
	for i := 0; (opening == json.Delim('{') || opening == json.Delim('[')) && d.More(); i++ {
		var name json.Token = strconv.Itoa(i)
		if opening == json.Delim('{') {
			name, _ = d.Token()
		}
		if d.Decode(&value) == nil && name == steps[0].name {
			return standardFind(value, steps[1:])
		}
	}
	return ""
}

func FuzzPointer(f *testing.F) {
	f.Add(document, "/a~1b/~0/1")
	f.Add(`[[],{"a\n":[1 , 2]}]`, "/1/a\n/1")
	f.Add(`{"a":1,"a":2}`, "/a")
	f.Fuzz(func(t *testing.T, text, pointer string) {
		p, err := ParsePointer(pointer)
		if err != nil {
			return
		}
		got := string(p.Find([]byte(text)))
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) || len(text) > MaxDepth || strings.Contains(strings.ToLower(text), `\ud`) {
			return // encoding/json has no answer, or replaces what Find keeps
		}
		if want := standardFind([]byte(text), p.steps); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
