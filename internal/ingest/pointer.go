package ingest

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Pointer is a JSON pointer (RFC 6901). It is not for concurrent use.
type Pointer struct {
	steps   []step
	scratch []byte // the last string that had escapes
}

type step struct {
	name  string
	index int // -1 if the name is no array index
}

var unescapeStep = strings.NewReplacer("~1", "/", "~0", "~")

// ParsePointer reads a pointer to something inside a document. Its error
// continues a sentence whose subject is the pointer.
func ParsePointer(text string) (*Pointer, error) {
	if !strings.HasPrefix(text, "/") {
		return nil, errors.New("must be a JSON pointer, with a slash before each name, such as /id or /user/id")
	}
	if strings.Count(text, "~") != strings.Count(text, "~0")+strings.Count(text, "~1") {
		return nil, errors.New("must be a JSON pointer, in which ~ is written ~0 and a slash inside a name ~1")
	}
	p := &Pointer{}
	for name := range strings.SplitSeq(text[1:], "/") {
		index, err := strconv.Atoi(name)
		if err != nil || index < 0 || strconv.Itoa(index) != name {
			index = -1
		}
		p.steps = append(p.steps, step{unescapeStep.Replace(name), index})
	}
	return p, nil
}

// Find returns a string's text, or the JSON text of any other value. It returns
// nothing for null, and where the document has no such value or stops being JSON
// before it. Of two members with one name the first counts. The result lives
// until the next call, and no longer than the document.
func (p *Pointer) Find(document []byte) []byte {
	text := bytes.TrimPrefix(document, byteOrderMark)
	i := skipSpace(text, 0)
	for depth, s := range p.steps {
		if i = p.enter(text, i, s, min(depth+1, MaxDepth)); i < 0 {
			return nil
		}
	}
	end := scanValue(text, i, 0)
	// A value that nothing follows may have been cut short.
	if end < 0 || strings.IndexByte(",]}", at(text, skipSpace(text, end))) < 0 || text[i] == 'n' {
		return nil
	}
	if text[i] == '"' {
		return p.unescape(text[i+1 : end-1])
	}
	return text[i:end]
}

// enter returns where the step's value starts, in the container that starts at i.
func (p *Pointer) enter(text []byte, i int, s step, depth int) int {
	isObject := at(text, i) == '{'
	if !isObject && (at(text, i) != '[' || s.index < 0) {
		return malformed
	}
	for n := 0; ; n++ {
		i = skipSpace(text, i+1)
		if isObject {
			var name []byte
			if name, i = scanName(text, i); i < 0 || string(p.unescape(name)) == s.name {
				return i
			}
		} else if n == s.index {
			return i
		}
		if i = scanValue(text, i, depth); i < 0 {
			return i
		}
		if i = skipSpace(text, i); at(text, i) != ',' {
			return malformed
		}
	}
}

// unescape returns the text of a scanned string. Half a surrogate pair stays an
// escape: as U+FFFD it would make different ids equal.
func (p *Pointer) unescape(s []byte) []byte {
	if bytes.IndexByte(s, '\\') < 0 {
		return s
	}
	text := p.scratch[:0]
	for len(s) > 0 {
		r, size := escape(s)
		switch {
		case size == 0:
			text, size = append(text, s[0]), 1
		case !utf16.IsSurrogate(r):
			text = utf8.AppendRune(text, r)
		default:
			low, more := escape(s[size:])
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				text = append(text, s[:size]...)
			} else {
				text, size = utf8.AppendRune(text, r), size+more
			}
		}
		s = s[size:]
	}
	p.scratch = text
	return text
}
