package web

import (
	"strings"
	"testing"

	"github.com/keelmq/keelmq/store"
)

func TestThePageShowsRecoveryAndDisk(t *testing.T) {
	damage := []store.CorruptionError{{Path: "<data>/commitlog/0", Position: 4500}}
	for name, c := range map[string]struct {
		recovery    store.Recovery
		has, hasNot string
	}{
		"clean":     {store.Recovery{}, "<dt>Free</dt><dd>3 GiB", "alert"},
		"torn tail": {store.Recovery{Erased: 2048}, "<dt>Torn tail</dt><dd>2 KiB", "alert"},
		"damage":    {store.Recovery{Damage: damage}, "Position 4,500, in <code>&lt;data&gt;/commitlog/0", "needs repair"},
		"read-only": {store.Recovery{Damage: damage, NeedsRepair: true}, "needs repair", "<data>"},
	} {
		v := storeView{Tail: newTail([]sample{{}})}
		v.Store = store.Status{Recovery: c.recovery, DiskFree: 3 << 30, DiskSize: 8 << 30}
		var page strings.Builder
		if err := storeLive(v).Render(t.Context(), &page); err != nil {
			t.Fatal(err)
		}
		if got := page.String(); !strings.Contains(got, c.has) || strings.Contains(got, c.hasNot) {
			t.Errorf("%s: want %q and no %q in:\n%s", name, c.has, c.hasNot, got)
		}
	}
}
