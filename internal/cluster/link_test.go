package cluster

import (
	"bufio"
	"bytes"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
)

func FuzzReadSized(f *testing.F) {
	f.Add([]byte("\x02\x00\x00\x00hi and more"))
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, input []byte) {
		piece, err := readSized(bytes.NewReader(input), nil, maxGreetingSize)
		if cap(piece) > maxGreetingSize {
			t.Fatalf("%d bytes were allocated", cap(piece))
		} else if err != nil {
			return
		}
		var again bytes.Buffer
		w := bufio.NewWriter(&again)
		if writeSized(w, piece) != nil || w.Flush() != nil || !bytes.HasPrefix(input, again.Bytes()) {
			t.Fatalf("%q was read from %q", piece, input)
		}
	})
}

func FuzzEntry(f *testing.F) {
	for _, seed := range []string{"", "Pbody", "C\x01", "Xnewer"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := fromRaft(&pb.Entry{Data: data})
		if known := len(data) == 0 || data[0] == publishData || data[0] == changeData; known != (err == nil) {
			t.Fatalf("%q gives the error %v", data, err)
		} else if !known {
			return
		}
		again, err := fromRaft(toRaft(e))
		if err != nil || again.Publish != e.Publish || toRaft(e).Data != nil && !bytes.Equal(again.Payload, e.Payload) {
			t.Fatalf("%+v came back as %+v, %v", e, again, err)
		}
	})
}
