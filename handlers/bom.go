package handlers

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/keelmq/keelmq/internal/problem"
)

// readText returns the request's body as UTF-8 without a byte order mark.
// Windows editors write the mark, and PowerShell's > writes UTF-16.
func (a *api) readText(c *call) ([]byte, error) {
	body, err := a.readBody(c, a.requestLimit())
	if err != nil {
		return nil, err
	}
	text, _, err := c.asUTF8(body)
	return text, err
}

// asUTF8 returns the text of the request's body, and whether that had a mark.
func (c *call) asUTF8(body []byte) (text []byte, marked bool, err error) {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(body, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(body, []byte("\x00\x00\xfe\xff")):
		return nil, true, problem.Invalid("the body is marked as UTF-32; save it as UTF-8")
	case bytes.HasPrefix(body, []byte("\xff\xfe")):
		order = binary.LittleEndian
	case bytes.HasPrefix(body, []byte("\xfe\xff")):
		order = binary.BigEndian
	default:
		text, marked = bytes.CutPrefix(body, []byte("\xef\xbb\xbf"))
		return text, marked, nil
	}
	most := len(body) / 2 * 3
	if err := c.upload.charge(cap(body) + most); err != nil {
		return nil, true, err
	}
	text, err = appendUTF16(make([]byte, 0, most), body[2:], order)
	return text, true, err
}

// appendUTF16 converts src to UTF-8, and refuses what it could only replace.
func appendUTF16(dst, src []byte, order binary.ByteOrder) ([]byte, error) {
	if len(src)%2 != 0 {
		return nil, problem.Invalid("the body is marked as UTF-16 but ends in half a character; save it as UTF-8")
	}
	for i := 0; i < len(src); i += 2 {
		r := rune(order.Uint16(src[i:]))
		if utf16.IsSurrogate(r) {
			var low rune
			if i += 2; i < len(src) {
				low = rune(order.Uint16(src[i:]))
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return nil, problem.Invalid("the body is marked as UTF-16 but has half a surrogate pair at byte %d; send bytes that are not text as base64", i)
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, nil
}
