package gcpace

import "testing"

func TestASmallHeapGrowsByAFixedAmountAndALargeOneByAThird(t *testing.T) {
	for live, want := range map[uint64]int{0: 800, 4 << 20: 800, 32 << 20: 100, 64 << 20: 50, 1 << 30: 33} {
		if got := percent(live); got != want {
			t.Errorf("with %d bytes live the heap may grow by %d%%, want %d%%", live, got, want)
		}
	}
}
