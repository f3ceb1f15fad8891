package cli

import (
	"testing"
	"time"
)

func TestACellShowsAnOptionalFieldsValueOrADash(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		cell any
		want string
	}{
		{new("connection refused"), "connection refused"},
		{new(int64(7)), "7"},
		{&noon, "2026-03-01T12:00:00Z"},
		{&[]string{"a", "b"}, "a,b"},
		{new(""), "-"},
		{(*string)(nil), "-"},
		{(*time.Time)(nil), "-"},
	} {
		if got := formatCell(c.cell); got != c.want {
			t.Errorf("a %T shows as %q, want %q", c.cell, got, c.want)
		}
	}
}
