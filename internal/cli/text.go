package cli

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const byteOrderMark = "\xef\xbb\xbf"

var errBrokenUTF16 = errors.New("it is marked as UTF-16, but holds half a character; save it as UTF-8")

// asUTF8 converts input that is marked as UTF-16, and passes all else through.
// The mark stays, as a UTF-8 one.
func asUTF8(r io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(r, chunkSize)
	first, err := in.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(first) == 0 || first[0] < 0xfe { // a short first line must not wait for more
		return in, nil
	}
	switch mark, _ := in.Peek(2); string(mark) { // the next read meets the error again
	case "\xff\xfe":
		return &utf16Reader{in: in, order: binary.LittleEndian}, nil
	case "\xfe\xff":
		return &utf16Reader{in: in, order: binary.BigEndian}, nil
	}
	return in, nil
}

// utf16Reader gives UTF-8, and refuses what it could only replace.
type utf16Reader struct {
	in    *bufio.Reader
	order binary.ByteOrder
	out   bytes.Buffer
	err   error
}

func (u *utf16Reader) Read(p []byte) (int, error) {
	for u.err == nil && u.out.Len() < len(p) && (u.out.Len() == 0 || u.in.Buffered() >= 2) {
		var r rune
		if r, u.err = u.character(); u.err == nil {
			u.out.WriteRune(r)
		}
	}
	if u.out.Len() == 0 {
		return 0, u.err
	}
	return u.out.Read(p)
}

func (u *utf16Reader) character() (rune, error) {
	high, err := u.unit()
	if err != nil || !utf16.IsSurrogate(high) {
		return high, err
	}
	low, err := u.unit()
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if r := utf16.DecodeRune(high, low); r != utf8.RuneError {
		return r, nil
	}
	return 0, errBrokenUTF16
}

func (u *utf16Reader) unit() (rune, error) {
	pair, err := u.in.Peek(2)
	if len(pair) == 1 && errors.Is(err, io.EOF) {
		return 0, errBrokenUTF16
	} else if err != nil {
		return 0, err
	}
	unit := rune(u.order.Uint16(pair))
	_, err = u.in.Discard(2)
	return unit, err
}

// cleanText returns text as UTF-8 with LF and no mark, and all else unchanged.
func cleanText(content []byte) []byte {
	r, err := asUTF8(bytes.NewReader(content))
	if err != nil {
		return content
	}
	text, err := io.ReadAll(r)
	if err != nil || !isText(text) {
		return content
	}
	return bytes.ReplaceAll(bytes.TrimPrefix(text, []byte(byteOrderMark)), []byte("\r\n"), []byte("\n"))
}

func isText(content []byte) bool {
	return utf8.Valid(content) && !bytes.ContainsFunc(content, func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\f\r\x1b", r) })
}

func guessType(body []byte) string {
	switch start := bytes.TrimSpace(body); {
	case !isText(body):
		return "application/octet-stream"
	case len(start) > 0 && (start[0] == '{' || start[0] == '[') && json.Valid(body):
		return "application/json"
	}
	return "text/plain"
}
