package units

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	day              = 24 * time.Hour
	durationExamples = "250ms, 30s, 1h30m or 7d"
)

// durationUnits runs from the largest to the smallest. The first name is the one that is written.
var durationUnits = []struct {
	length time.Duration
	names  []string
}{
	{day, []string{"d", "day", "days"}},
	{time.Hour, []string{"h", "hr", "hrs", "hour", "hours"}},
	{time.Minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{time.Second, []string{"s", "sec", "secs", "second", "seconds"}},
	{time.Millisecond, []string{"ms", "millisecond", "milliseconds"}},
	{time.Microsecond, []string{"us", "\u00b5s", "\u03bcs", "microsecond", "microseconds"}},
	{time.Nanosecond, []string{"ns"}},
}

// ParseDuration reads a sum of terms such as "250ms", "1.5h", "1h 30m" or "7 Days".
// It refuses a negative duration, and a bare number other than 0, whose unit it would have to guess.
func ParseDuration(text string) (time.Duration, error) {
	text, err := clean(text, "duration", durationExamples)
	if err != nil {
		return 0, err
	}
	if text[0] == '-' {
		return 0, fmt.Errorf("%q is negative: a duration is 0 or more", text)
	}
	if strings.Trim(text, "0123456789") == "" {
		if strings.Trim(text, "0") == "" {
			return 0, nil
		}
		return 0, fmt.Errorf("%q has no unit: write %ss for seconds or %sms for milliseconds", text, text, text)
	}
	var total int64
	for rest := text; rest != ""; {
		var number, unit string
		number, unit, rest = cutTerm(rest)
		if total, err = addTerm(total, number, unit); err != nil {
			return 0, fmt.Errorf("%q is not a duration (%w): write one like %s", text, err, durationExamples)
		}
	}
	return time.Duration(total), nil
}

func addTerm(total int64, number, unit string) (int64, error) {
	if number == "" {
		return 0, errNotNumber
	}
	length, err := durationUnit(unit)
	if err != nil {
		return 0, err
	}
	term, err := scale(number, int64(length))
	if err != nil {
		return 0, err
	}
	return add(total, term)
}

func durationUnit(name string) (time.Duration, error) {
	if name == "" {
		return 0, errors.New("a number has no unit")
	}
	for _, unit := range durationUnits {
		if slices.Contains(unit.names, name) {
			return unit.length, nil
		}
	}
	return 0, fmt.Errorf("the unit %q is none of us, ms, s, m, h and d", name)
}

// FormatDuration writes d exactly, as in "7d", "1h30m" or "250ms". ParseDuration reads it back unless d is negative.
func FormatDuration(d time.Duration) string {
	if d == 0 {
		return "0s"
	}
	var text []byte
	rest := uint64(d)
	if d < 0 {
		text, rest = append(text, '-'), -rest
	}
	for _, unit := range durationUnits {
		if count := rest / uint64(unit.length); count > 0 {
			text = append(strconv.AppendUint(text, count, 10), unit.names[0]...)
			rest %= uint64(unit.length)
		}
	}
	return string(text)
}
