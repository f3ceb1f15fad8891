package ingest

import "encoding/binary"

// MaxDepth is how deep arrays and objects may nest.
const MaxDepth = 1000

// A scan takes the index at which something starts and returns the index after
// it, or one of these.
const (
	malformed = -1
	tooDeep   = -2
)

// at returns the byte at i, or 0 past the end.
func at(text []byte, i int) byte {
	if i < len(text) {
		return text[i]
	}
	return 0
}

func skipSpace(text []byte, i int) int {
	for i < len(text) && (text[i] == ' ' || text[i] == '\n' || text[i] == '\r' || text[i] == '\t') {
		i++
	}
	return i
}

// scanValue passes one JSON value that lies inside depth others. Like
// encoding/json, it lets a string hold bytes that are not UTF-8.
func scanValue(text []byte, i, depth int) int {
	switch at(text, i) {
	case '"':
		return scanString(text, i)
	case '{':
		return scanContainer(text, i, depth, '}')
	case '[':
		return scanContainer(text, i, depth, ']')
	case 't':
		return scanWord(text, i, "true")
	case 'f':
		return scanWord(text, i, "false")
	case 'n':
		return scanWord(text, i, "null")
	}
	return scanNumber(text, i)
}

func scanContainer(text []byte, i, depth int, closing byte) int {
	if depth == MaxDepth {
		return tooDeep
	}
	if i = skipSpace(text, i+1); at(text, i) == closing {
		return i + 1
	}
	for {
		if closing == '}' {
			if _, i = scanName(text, i); i < 0 {
				return i
			}
		}
		if i = scanValue(text, i, depth+1); i < 0 {
			return i
		}
		switch i = skipSpace(text, i); at(text, i) {
		case closing:
			return i + 1
		case ',':
			i = skipSpace(text, i+1)
		default:
			return malformed
		}
	}
}

// scanName passes a member's name and its colon. The name is still escaped.
func scanName(text []byte, i int) (name []byte, value int) {
	if at(text, i) != '"' {
		return nil, malformed
	}
	end := scanString(text, i)
	if end < 0 {
		return nil, end
	}
	colon := skipSpace(text, end)
	if at(text, colon) != ':' {
		return nil, malformed
	}
	return text[i+1 : end-1], skipSpace(text, colon+1)
}

func scanString(text []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i++; ; {
		// Eight bytes at a time, while none is a control character, a quote or a backslash.
		for ; i+8 <= len(text); i += 8 {
			w := binary.LittleEndian.Uint64(text[i:])
			if ((w-ones*' ')|((w^(ones*'"'))-ones)|((w^(ones*'\\'))-ones))&^w&highs != 0 {
				break
			}
		}
		for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
			i++
		}
		if at(text, i) == '"' {
			return i + 1
		}
		_, size := escape(text[i:])
		if size == 0 {
			return malformed
		}
		i += size
	}
}

// escape reads the escape at the start of s. Its size is 0 if there is none.
func escape(s []byte) (unit rune, size int) {
	if at(s, 0) != '\\' {
		return 0, 0
	}
	if plain := escapes[at(s, 1)]; plain != 0 {
		return rune(plain), 2
	}
	if len(s) < 6 || s[1] != 'u' {
		return 0, 0
	}
	for _, c := range s[2:6] {
		switch lower := c | 0x20; {
		case isDigit(c):
			unit = unit<<4 | rune(c-'0')
		case 'a' <= lower && lower <= 'f':
			unit = unit<<4 | rune(lower-'a'+10)
		default:
			return 0, 0
		}
	}
	return unit, 6
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func scanWord(text []byte, i int, word string) int {
	if end := i + len(word); end <= len(text) && string(text[i:end]) == word {
		return end
	}
	return malformed
}

func scanNumber(text []byte, i int) int {
	if at(text, i) == '-' {
		i++
	}
	if at(text, i) == '0' {
		i++
	} else if i = scanDigits(text, i); i < 0 {
		return i
	}
	if at(text, i) == '.' {
		if i = scanDigits(text, i+1); i < 0 {
			return i
		}
	}
	if at(text, i)|0x20 != 'e' {
		return i
	}
	if i++; at(text, i) == '+' || at(text, i) == '-' {
		i++
	}
	return scanDigits(text, i)
}

func scanDigits(text []byte, i int) int {
	if !isDigit(at(text, i)) {
		return malformed
	}
	for isDigit(at(text, i)) {
		i++
	}
	return i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
