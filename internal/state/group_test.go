package state

import (
	"slices"
	"testing"
	"time"

	"github.com/keelmq/keelmq/internal/groups"
	"github.com/keelmq/keelmq/store"
)

var ref = GroupRef{Topic: 7, Name: "g", ID: 3}

const (
	goldenRef   = "\x07\x01g\x03"
	goldenPlace = "\x82\x80\x80\x80\x80\x80\x80\x10" // queue 1, offset 2
)

const goldenGroupState = "\x0a\x07" + "\x01\x07\x01" + "\x07\x01t\x0a" + "\x00\x00\x00\x00\x00" +
	"\x01\x00\x09\x00" + "\x01\x04\x00" + // one queue, terms
	"\x01\x01g\x01" + // one group, by its name
	"\x03\x01g\x0a\x01s" + // id, name, created at, secret
	"\x00\x02\x10\x04\x05\x00\x00\x00" + // latest, lease, max attempts, backoff min and max, ordered, paused, tags
	"\x00\x04\x01" + // expired, epoch, version
	"\x01" + "\x02\x00\x01\x01\x02" + "\x01\x00\x01" + // one queue: settled and skipped, as gaps and lengths
	"\x01\x01" + "\x04\x05\x01\x0b\x01\x00\x01w\x00" + // tried: place, term, index, attempts, until, leased, given up, worker, reason
	"\x01\x02" + "\x04\x05\x01\x0a\x00\x01\x01w\x01r" + // dead: the same
	"\x00" + "\x00\x00" + "\x00" // delays, members, tokens

// withChanges returns the state of a topic with nine messages, after changes with the indexes from 3.
func withChanges(t *testing.T, changes ...Change) *State {
	t.Helper()
	s := New()
	records := []*store.Record{
		{Change: EncodeChange(&PutTopic{ID: 7, Name: "t"}, 10)},
		{Publish: &store.Publish{Topic: 7, Runs: []store.Run{{Count: 9}}}},
	}
	for _, c := range changes {
		records = append(records, &store.Record{Change: EncodeChange(c, 10)})
	}
	for i, r := range records {
		r.Term, r.Index = 4, uint64(i+1)
		if applied, err := s.Step(r); err != nil || applied.Rejection != nil {
			t.Fatalf("record %d: %v, %v", r.Index, err, applied.Rejection)
		}
	}
	return s
}

func TestGroupRecordsGiveTheGoldenState(t *testing.T) {
	receipt := func(p groups.Place) []groups.Receipt {
		return []groups.Receipt{{Place: p, Delivery: groups.Delivery{Term: 4, Index: 5}}}
	}
	s := withChanges(t,
		&PutGroup{GroupRef: ref, Secret: "s", Change: groups.Change{Lease: new(time.Duration(2)), BackoffMin: new(time.Duration(4)), BackoffMax: new(time.Duration(5))}},
		&Seek{GroupRef: ref, Op: groups.Seek{To: []groups.Place{1}}},
		&Deliver{GroupRef: ref, Op: groups.Deliver{Places: []groups.Place{1, 2, 3}, Worker: "w", Lease: time.Millisecond}},
		&Settle{GroupRef: ref, Op: groups.Settle{Verdict: groups.Kill, Receipts: receipt(2), Reason: "r"}},
		&Settle{GroupRef: ref, Op: groups.Settle{Verdict: groups.Ack, Receipts: receipt(3)}},
	)
	expectState(t, s, goldenGroupState)
	expectRoundTrip(t, s)
}

func TestAPutThatRacedADeletionKeepsTheGroupThatWasMadeAgain(t *testing.T) {
	s := withChanges(t,
		&PutGroup{GroupRef: ref},
		&DeleteGroup{ref},
		&PutGroup{GroupRef: GroupRef{Topic: 7, Name: "g"}},
		&Seek{GroupRef: GroupRef{Topic: 7, Name: "g"}, Op: groups.Seek{To: []groups.Place{8}}},
		&PutGroup{GroupRef: ref, Change: groups.Change{Paused: new(true)}},
	)
	if g := s.Topic("t").Groups["g"]; g.ID != 5 || g.Floor(0) != 8 || g.Paused || s.groups != 1 {
		t.Fatalf("%d groups, and this one is %+v", s.groups, g)
	}
}

func TestATopicIsAmongTheGroupedOnlyWhileItHasAGroup(t *testing.T) {
	first, second := &PutGroup{GroupRef: ref}, GroupRef{Topic: 7, Name: "h"}
	for name, c := range map[string]struct {
		changes []Change
		want    []string
	}{
		"no group":      {nil, nil},
		"two groups":    {[]Change{first, &PutGroup{GroupRef: second}}, []string{"t"}},
		"one left":      {[]Change{first, &PutGroup{GroupRef: second}, &DeleteGroup{ref}}, []string{"t"}},
		"none left":     {[]Change{first, &DeleteGroup{ref}}, nil},
		"topic deleted": {[]Change{first, &DeleteTopic{ID: 7}}, nil},
		"two topics":    {[]Change{first, &PutTopic{ID: 8, Name: "a"}, &PutGroup{GroupRef: GroupRef{Topic: 8, Name: "g"}}}, []string{"a", "t"}},
	} {
		s, decoded := withChanges(t, c.changes...), New()
		snapshot, _ := s.Encode()
		if err := decoded.Decode(snapshot); err != nil || !slices.Equal(s.GroupedNames(), c.want) || !slices.Equal(decoded.GroupedNames(), c.want) {
			t.Errorf("%s: %q, and from a snapshot %q (%v), want %q", name, s.GroupedNames(), decoded.GroupedNames(), err, c.want)
		}
	}
}
