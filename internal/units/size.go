package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const sizeExamples = "4096, 512KiB, 64MB or 1GiB"

var sizeUnits = map[string]int64{
	"": 1, "b": 1, "byte": 1, "bytes": 1,
	"kb": 1e3, "k": 1 << 10, "ki": 1 << 10, "kib": 1 << 10,
	"mb": 1e6, "m": 1 << 20, "mi": 1 << 20, "mib": 1 << 20,
	"gb": 1e9, "g": 1 << 30, "gi": 1 << 30, "gib": 1 << 30,
	"tb": 1e12, "t": 1 << 40, "ti": 1 << 40, "tib": 1 << 40,
	"pb": 1e15, "p": 1 << 50, "pi": 1 << 50, "pib": 1 << 50,
}

// ParseSize reads a count of bytes such as "4096", "1.5 GiB" or "64mb", rounded down to a whole byte.
// KB, MB and so on are powers of 1000; KiB, Ki and K are powers of 1024.
func ParseSize(text string) (int64, error) {
	text, err := clean(text, "size", sizeExamples)
	if err != nil {
		return 0, err
	}
	if text[0] == '-' {
		return 0, fmt.Errorf("%q is negative: a size is 0 or more", text)
	}
	number, name, rest := cutTerm(text)
	unit, known := sizeUnits[name]
	if number == "" || rest != "" {
		return 0, fmt.Errorf("%q is not a size: write one like %s", text, sizeExamples)
	}
	if !known {
		return 0, fmt.Errorf("%q is not a size (the unit %q is unknown): write one like %s", text, name, sizeExamples)
	}
	size, err := scale(number, unit)
	if err != nil {
		return 0, fmt.Errorf("%q is not a size (%w): write one like %s", text, err, sizeExamples)
	}
	return size, nil
}

// FormatSize writes a count of bytes for people, rounded to one decimal: "512 B", "1.5 MiB", "1 GiB".
func FormatSize(size int64) string {
	value, unit := float64(size), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB", "PiB"} {
		if math.Abs(value) < 1023.95 { // anything more would be written as 1024
			break
		}
		value, unit = value/1024, larger
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + " " + unit
}
