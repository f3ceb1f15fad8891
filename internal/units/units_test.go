package units

import (
	"math"
	"strings"
	"testing"
	"time"
)

func refuses[T any](t *testing.T, parse func(string) (T, error), causes map[string]string) {
	t.Helper()
	for text, cause := range causes {
		if got, err := parse(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v, %v; want an error with %q", text, got, err, cause)
		}
	}
}

func reads[T comparable](t *testing.T, parse func(string) (T, error), values map[string]T) {
	t.Helper()
	for text, want := range values {
		if got, err := parse(text); err != nil || got != want {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestDurationsAreReadAsPeopleTypeThem(t *testing.T) {
	reads(t, ParseDuration, map[string]time.Duration{
		"0": 0, "0s": 0, "250ms": 250 * time.Millisecond, "10us": 10 * time.Microsecond, "10µs": 10 * time.Microsecond,
		"1h30m": 90 * time.Minute, " 1H 30 M\r": 90 * time.Minute, "1.5h": 90 * time.Minute, ".5s": 500 * time.Millisecond,
		"7d": 7 * day, "7 Days": 7 * day, "5\u00a0s": 5 * time.Second, "9223372036854775807ns": math.MaxInt64,
	})
}

func TestBadDurationsNameTheirCause(t *testing.T) {
	refuses(t, ParseDuration, map[string]string{
		"": "empty", "30": "30s", "1.5": "no unit", "1h30": "no unit", "-1s": "negative", "5w": `unit "w"`,
		"soon": "not a number", "1.2.3s": "not a number", "1s,": "not a number", ".s": "not a number",
		"200000d": "too large", "100000d100000d": "too large", strings.Repeat("1s", 51): "longer than",
	})
}

func TestDurationsAreWrittenExactly(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"0s": 0, "7d": 7 * day, "1h30m": 90 * time.Minute, "250ms": 250 * time.Millisecond, "-1s1ns": -time.Second - 1,
	} {
		if got := FormatDuration(d); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSizesAreReadAsPeopleTypeThem(t *testing.T) {
	reads(t, ParseSize, map[string]int64{
		"0": 0, "4096": 4096, "12 B": 12, "1KiB": 1024, "1kb": 1000, "64MB": 64e6, "512m": 512 << 20, "2Gi": 2 << 30,
		" 1.5 gib\r": 3 << 29, "0.1KiB": 102, "9223372036854775807": math.MaxInt64,
	})
}

func TestBadSizesNameTheirCause(t *testing.T) {
	refuses(t, ParseSize, map[string]string{
		" ": "empty", "-1": "negative", "MiB": "not a size", "1,5MiB": "not a size", "1MiB 2": "not a size",
		"4 pages": `unit "pages"`, "8192PiB": "too large", "9223372036854775808": "too large",
	})
}

func TestSizesAreWrittenForPeople(t *testing.T) {
	for size, want := range map[int64]string{
		0: "0 B", 1023: "1023 B", 1024: "1 KiB", 3 << 19: "1.5 MiB", 1<<20 - 1: "1 MiB", 10 << 30: "10 GiB", -2048: "-2 KiB",
	} {
		if got := FormatSize(size); got != want {
			t.Errorf("%d gave %q, want %q", size, got, want)
		}
	}
}

func TestTimesAreReadAsTheyArrive(t *testing.T) {
	at := time.Date(2026, 3, 1, 2, 10, 0, 0, time.UTC)
	reads(t, ParseTime, map[string]time.Time{
		"2026-03-01T02:10:00Z": at, "2026-03-01t02:10:00z": at, "2026-03-01 02:10:00": at, "2026-03-01 02:10": at,
		"2026-03-01T04:10:00+02:00": at, "2026-03-01T04:10:00 02:00": at, "2026-03-01 04:10:00  0200": at,
		"2026-03-01 04:10:00+02": at, "2026-02-28T20:40:00-05:30": at, " 2026-03-01 02:10:00 UTC\r\n": at,
		"2026-03-01T02:10:00.123Z": at.Add(123 * time.Millisecond), "2026-03-01": at.Truncate(day),
	})
}

func TestBadTimesNameTheirCause(t *testing.T) {
	refuses(t, ParseTime, map[string]string{
		"": "empty", "yesterday": "not a time", "1772331000": "not a time", "01/03/2026": "not a time",
		"2026-02-30": "day out of range", "2026-03-01T25:00": "hour out of range", "2026-03-01T02:10+25:00": "not a time",
	})
}

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"0", "1h 30m", "1.000000000000000000001d", "106751d23h", "-1s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		if back, err := ParseDuration(FormatDuration(d)); err != nil || back != d {
			t.Fatalf("%q is %d, but came back as %d, %v", text, d, back, err)
		}
		// The standard parser goes through a float, so it may differ in the last digits.
		if std, err := time.ParseDuration(text); err == nil && (std-d).Abs() > time.Microsecond {
			t.Fatalf("%q is %d, but %d to the standard library", text, d, std)
		}
	})
}

func FuzzParseSize(f *testing.F) {
	for _, seed := range []string{"0", "1.5 MiB", "64mb", "8191.99PiB", "1..2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, err := ParseSize(text)
		if size < 0 {
			t.Fatalf("%q is negative: %d", text, size)
		}
		if err != nil || size > math.MaxInt64/2 {
			return
		}
		if back, err := ParseSize(FormatSize(size)); err != nil || max(back-size, size-back) > size/19 {
			t.Fatalf("%q is %d, but came back as %d, %v", text, size, back, err)
		}
	})
}

func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"2026-03-01", "2026-03-01 04:10 02:00", "2026-03-01T02:10:00.123-07:00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseTime(text)
		if err != nil {
			return
		}
		if std, err := time.Parse(time.RFC3339, text); err == nil && !std.Equal(got) {
			t.Fatalf("%q is %v, but %v to the standard library", text, got, std)
		}
		if back, err := ParseTime(got.Format(time.RFC3339Nano)); got.Year() >= 0 && got.Year() <= 9999 && !back.Equal(got) {
			t.Fatalf("%q is %v, but came back as %v, %v", text, got, back, err)
		}
	})
}
