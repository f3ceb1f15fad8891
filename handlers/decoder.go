package handlers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/units"
)

// decoder reads a JSON request value by value, as its handler asks for them.
//
// encoding/json would change what a client sent without a word: it turns broken
// UTF-8 and lone surrogates into U+FFFD, matches field names in any case, and
// lets the last of two equal fields win. It would also decode all of a batch
// before its length could be refused, and its errors speak of Go types.
//
// The decoder never skips a value, since an unknown field is an error, so input
// cannot nest deeper than the handler does. Strings are unescaped in place: the
// input is overwritten, and a message's body is not copied on its way to the
// batch.
type decoder struct {
	data []byte
	pos  int
	path []step // to the value being read

	nullable string // the one field, if any, whose null is passed on to be read
}

// step is a field of an object or, if index >= 0, an element of an array.
type step struct {
	field []byte
	index int
}

// document reads all of the input as one object.
func (d *decoder) document(known []string, read func(field string) error) error {
	if err := d.object(known, read); err != nil {
		return err
	}
	if !d.atEnd() {
		return d.malformed("nothing after the closing }")
	}
	return nil
}

// object calls read at the value of each field. A field that is null counts as
// absent, which is how many clients write an option that is not set.
func (d *decoder) object(known []string, read func(field string) error) error {
	var seen uint64
	return d.members(func(name []byte) error {
		i := slices.IndexFunc(known, func(field string) bool { return field == string(name) })
		if i < 0 {
			return problem.Invalid("unknown field %s; %s", quote(d.where()), nearest(string(name), known))
		}
		if seen&(1<<i) != 0 {
			return d.refuse("is given more than once")
		}
		seen |= 1 << i
		if known[i] != d.nullable && d.skip("null") {
			return nil
		}
		return read(known[i])
	})
}

// members calls read at each value of an object whose names are free.
func (d *decoder) members(read func(name []byte) error) error {
	if !d.skip("{") {
		return d.mismatch("an object")
	}
	return d.sequence("}", func(int) error {
		if d.peek() != '"' {
			return d.malformed("a field name in double quotes")
		}
		name, err := d.bytes()
		if err != nil {
			return err
		}
		if !d.skip(":") {
			return d.malformed("a colon")
		}
		d.path = append(d.path, step{field: name, index: -1})
		err = read(name)
		d.path = d.path[:len(d.path)-1]
		return err
	})
}

// array calls read at each element.
func (d *decoder) array(read func(index int) error) error {
	if !d.skip("[") {
		return d.mismatch("an array")
	}
	return d.sequence("]", func(i int) error {
		d.path = append(d.path, step{index: i})
		err := read(i)
		d.path = d.path[:len(d.path)-1]
		return err
	})
}

func (d *decoder) sequence(closing string, read func(index int) error) error {
	for i := 0; !d.skip(closing); i++ {
		if i > 0 && !d.skip(",") {
			return d.malformed("a comma or " + closing)
		}
		if err := read(i); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) text() (string, error) {
	b, err := d.bytes()
	return string(b), err
}

// texts reads an array of at most most strings.
func (d *decoder) texts(most int) ([]string, error) {
	var texts []string
	err := d.array(func(i int) error {
		if i == most {
			return d.refuse("is past the limit of %d entries", most)
		}
		text, err := d.text()
		texts = append(texts, text)
		return err
	})
	return texts, err
}

// integer reads a whole number from least to most.
func (d *decoder) integer(least, most int) (int, error) {
	literal := d.number()
	if literal == "" {
		return 0, d.mismatch("a whole number")
	}
	n, err := strconv.Atoi(literal)
	if err != nil || n < least || n > most || strconv.Itoa(n) != literal {
		return 0, d.refuse("must be a whole number from %d to %d, not %s", least, most, clip(literal))
	}
	return n, nil
}

// duration takes a number for its text, so that 0 passes and 30 gets a hint.
func (d *decoder) duration() (time.Duration, error) {
	text := d.number()
	if text != "" && !json.Valid([]byte(text)) {
		return 0, d.refuse("is not valid JSON: %s is no number", clip(text))
	}
	if text == "" {
		if d.peek() != '"' {
			return 0, d.mismatch(`a duration such as "30s" or "7d"`)
		}
		var err error
		if text, err = d.text(); err != nil {
			return 0, err
		}
	}
	duration, err := units.ParseDuration(text)
	if err != nil {
		return 0, d.refuse("must be a duration: %s", clip(err.Error()))
	}
	return duration, nil
}

func (d *decoder) time() (time.Time, error) {
	text, err := d.text()
	if err != nil {
		return time.Time{}, err
	}
	t, err := units.ParseTime(text)
	if err != nil {
		return t, d.refuse("must be a time: %s", clip(err.Error()))
	}
	return t, nil
}

func (d *decoder) boolean() (bool, error) {
	if value := d.skip("true"); value || d.skip("false") {
		return value, nil
	}
	return false, d.mismatch("true or false")
}

// number consumes what looks like a number, and returns "" if nothing does.
func (d *decoder) number() string {
	if !startsNumber(d.peek()) {
		return ""
	}
	start := d.pos
	for d.pos < len(d.data) && strings.IndexByte("0123456789+-.eE", d.data[d.pos]) >= 0 {
		d.pos++
	}
	return string(d.data[start:d.pos])
}

func startsNumber(c byte) bool { return c == '-' || '0' <= c && c <= '9' }

// peek passes white space and returns the next byte, or 0 at the end.
func (d *decoder) peek() byte {
	for ; d.pos < len(d.data); d.pos++ {
		if c := d.data[d.pos]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (d *decoder) atEnd() bool { return d.peek() == 0 && d.pos == len(d.data) }

// skip consumes token if it comes next.
func (d *decoder) skip(token string) bool {
	if d.peek() != token[0] || !bytes.HasPrefix(d.data[d.pos:], []byte(token)) {
		return false
	}
	d.pos += len(token)
	return true
}

// where names the value being read, as in messages[3].body.
func (d *decoder) where() string {
	if len(d.path) == 0 {
		return "the request body"
	}
	var b strings.Builder
	for i, s := range d.path {
		switch {
		case s.index >= 0:
			fmt.Fprintf(&b, "[%d]", s.index)
		case i > 0:
			b.WriteString("." + clip(string(s.field)))
		default:
			b.WriteString(clip(string(s.field)))
		}
	}
	return b.String()
}

// refuse returns an error whose subject is the value being read.
func (d *decoder) refuse(format string, args ...any) error {
	return problem.Invalid("%s %s", d.where(), fmt.Sprintf(format, args...))
}

// mismatch returns the error for a next value that is not of the kind wanted.
func (d *decoder) mismatch(want string) error {
	var found string
	switch c := d.peek(); {
	case c == '"':
		found = "a string"
	case c == '{':
		found = "an object"
	case c == '[':
		found = "an array"
	case startsNumber(c):
		found = "a number"
	case d.skip("null"):
		found = "null"
	case d.skip("true") || d.skip("false"):
		found = "true or false"
	default:
		return d.malformed(want)
	}
	return d.refuse("must be %s, not %s", want, found)
}

// malformed returns the error for input that is not JSON.
func (d *decoder) malformed(want string) error {
	found := "the end of the request"
	if rest := d.data[d.pos:]; len(rest) > 0 {
		found = strconv.Quote(string(rest[:min(len(rest), 16)]))
	}
	return d.refuse("is not valid JSON: expected %s at byte %d, but found %s", want, d.pos, found)
}
