package units

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const timeExamples = "2026-03-01T02:10:00Z or 2026-03-01"

// timeForm captures the date, the minute, the seconds, and the offset's sign, hours and minutes.
// The sign may be a space, which is what an unescaped + becomes in a query string.
var timeForm = regexp.MustCompile(`(?i)^(\d{4}-\d\d-\d\d)` +
	`(?:(?:T| +)(\d\d:\d\d)(:\d\d(?:[.,]\d+)?)?` +
	`(?: *(?:Z|UTC)| *([-+ ])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$`)

// ParseTime reads an RFC 3339 time and returns it in UTC. It also takes a date alone, a space for the T,
// a time without seconds, and an offset whose + arrived as a space. No zone means UTC.
func ParseTime(text string) (time.Time, error) {
	text, err := clean(text, "time", timeExamples)
	if err != nil {
		return time.Time{}, err
	}
	parts := timeForm.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, fmt.Errorf("%q is not a time: write one like %s", text, timeExamples)
	}
	clock := cmp.Or(parts[2], "00:00") + cmp.Or(parts[3], ":00")
	offset := cmp.Or(strings.TrimSpace(parts[4]), "+") + cmp.Or(parts[5], "00") + ":" + cmp.Or(parts[6], "00")
	parsed, err := time.Parse(time.RFC3339, parts[1]+"T"+clock+offset)
	if cause, ok := errors.AsType[*time.ParseError](err); ok {
		return time.Time{}, fmt.Errorf("%q is not a time%s", text, cause.Message)
	}
	return parsed.UTC(), err
}
