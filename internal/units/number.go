// Package units reads durations, sizes and times as people type them, and writes them back.
package units

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode"
)

// maxInput bounds the text of one value, and so the errors that quote it.
const maxInput = 100

var (
	errNotNumber = errors.New("not a number")
	errOverflow  = errors.New("too large")
)

// clean trims text, and refuses it if it is empty or too long to be a value of the given kind.
func clean(text, kind, example string) (string, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return "", fmt.Errorf("the %s is empty: write one like %s", kind, example)
	case len(text) > maxInput:
		return "", fmt.Errorf("the %s is longer than %d bytes: write one like %s", kind, maxInput, example)
	}
	return text, nil
}

// cutTerm splits a leading number and its unit, either of which may be empty, from text.
func cutTerm(text string) (number, unit, rest string) {
	number, rest = cutWhile(text, func(r rune) bool { return r == '.' || '0' <= r && r <= '9' })
	unit, rest = cutWhile(rest, unicode.IsLetter)
	return number, strings.ToLower(unit), rest
}

// cutWhile splits off the leading runes that match, and drops the spaces after them.
func cutWhile(text string, match func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(text, match)
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

// scale multiplies a decimal number by unit and rounds down. It uses no floats, which lose digits above 2^53.
func scale(number string, unit int64) (int64, error) {
	whole, fraction, _ := strings.Cut(number, ".")
	if whole+fraction == "" || strings.Contains(fraction, ".") {
		return 0, errNotNumber
	}
	count, err := strconv.ParseInt("0"+whole, 10, 64)
	if err != nil || count > math.MaxInt64/unit {
		return 0, errOverflow
	}
	numerator, denominator := uint64(0), uint64(1)
	for _, digit := range fraction[:min(len(fraction), 18)] {
		numerator, denominator = numerator*10+uint64(digit-'0'), denominator*10
	}
	high, low := bits.Mul64(numerator, uint64(unit))
	part, _ := bits.Div64(high, low, denominator)
	return add(count*unit, int64(part))
}

// add sums two numbers that are not negative.
func add(a, b int64) (int64, error) {
	if a > math.MaxInt64-b {
		return 0, errOverflow
	}
	return a + b, nil
}
