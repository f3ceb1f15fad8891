package handlers

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"

	base64Hint = `send a body that is not text as base64, with "encoding":"base64"`
)

// specials marks, by its high bit, the first of eight bytes that does not stand
// for itself in a JSON string: a quote, a backslash or a control character.
// Subtracting n from each byte of a word sets a high bit that was clear at the
// first byte below n. Later marks may be false.
func specials(w uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	return ((w - ones*' ') | ((w ^ (ones * '"')) - ones) | ((w ^ (ones * '\\')) - ones)) &^ w & highs
}

func isPlain(c byte) bool { return c >= ' ' && c != '"' && c != '\\' }

// plainPrefix returns how many bytes at the start of s stand for themselves.
func plainPrefix(s []byte) int {
	i := 0
	for ; i+8 <= len(s); i += 8 {
		if marks := specials(binary.LittleEndian.Uint64(s[i:])); marks != 0 {
			return i + bits.TrailingZeros64(marks)/8
		}
	}
	for i < len(s) && isPlain(s[i]) {
		i++
	}
	return i
}

// appendEscaped appends the inside of a JSON string. It leaves bytes above 127
// alone, so valid UTF-8 may be passed in pieces that are cut anywhere. Bodies
// are mostly JSON, with a quote every few bytes, so it copies a whole word and
// then takes back what was not plain, rather than call copy for each run.
func appendEscaped(dst, s []byte) []byte {
	for len(s) >= 8 {
		w := binary.LittleEndian.Uint64(s)
		dst = binary.LittleEndian.AppendUint64(dst, w)
		marks := specials(w)
		if marks == 0 {
			s = s[8:]
			continue
		}
		n := bits.TrailingZeros64(marks) / 8
		if dst = dst[:len(dst)-8+n]; s[n] == '"' {
			dst = append(dst, '\\', '"')
		} else {
			dst = appendEscape(dst, s[n])
		}
		s = s[n+1:]
	}
	for _, c := range s {
		if isPlain(c) {
			dst = append(dst, c)
		} else {
			dst = appendEscape(dst, c)
		}
	}
	return dst
}

func appendEscape(dst []byte, c byte) []byte {
	const hex = "0123456789abcdef"
	switch c {
	case '"', '\\':
		return append(dst, '\\', c)
	case '\n':
		return append(dst, '\\', 'n')
	case '\r':
		return append(dst, '\\', 'r')
	case '\t':
		return append(dst, '\\', 't')
	default:
		return append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
	}
}

// appendString appends s as a JSON string. Like encoding/json, it writes U+FFFD
// for each byte that is not UTF-8, so it is not for a message's body.
func appendString(dst []byte, s string) []byte {
	if !utf8.ValidString(s) {
		s = string([]rune(s))
	}
	return append(appendEscaped(append(dst, '"'), []byte(s)), '"')
}

// bytes reads a string. The result is part of the decoder's input.
func (d *decoder) bytes() ([]byte, error) {
	if !d.skip(`"`) {
		return nil, d.mismatch("a string")
	}
	start, end := d.pos, d.pos // what is unescaped so far; end <= pos
	for {
		n := plainPrefix(d.data[d.pos:])
		if end != d.pos {
			copy(d.data[end:], d.data[d.pos:d.pos+n])
		}
		end, d.pos = end+n, d.pos+n
		switch {
		case d.pos == len(d.data):
			return nil, d.malformed("a closing quote")
		case d.data[d.pos] == '"':
			d.pos++
			if !utf8.Valid(d.data[start:end]) {
				return nil, d.refuse("holds bytes that are not UTF-8; %s", base64Hint)
			}
			return d.data[start:end:end], nil
		case d.data[d.pos] != '\\':
			return nil, d.malformed(`an escape such as \n in place of a control character`)
		}
		r, err := d.escape()
		if err != nil {
			return nil, err
		}
		end += utf8.EncodeRune(d.data[end:], r)
	}
}

// escape reads one escaped character, which is never longer than its escape.
func (d *decoder) escape() (rune, error) {
	if d.pos+1 < len(d.data) {
		if i := strings.IndexByte(escapeLetters, d.data[d.pos+1]); i >= 0 {
			d.pos += 2
			return rune(escapedBytes[i]), nil
		}
	}
	r, ok := d.codeUnit()
	if !ok {
		return 0, d.malformed(`an escape such as \\, \n or \u00e9`)
	}
	if !utf16.IsSurrogate(r) {
		return r, nil
	}
	low, _ := d.codeUnit()
	if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
		return pair, nil
	}
	return 0, d.refuse(`holds \u%04x, half of a surrogate pair, which is not text; %s`, r, base64Hint)
}

// codeUnit consumes a \uXXXX if one comes next.
func (d *decoder) codeUnit() (rune, bool) {
	rest := d.data[d.pos:]
	if len(rest) < 6 || rest[0] != '\\' || rest[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(rest[2:6]), 16, 16)
	if err != nil {
		return 0, false
	}
	d.pos += 6
	return rune(unit), true
}
