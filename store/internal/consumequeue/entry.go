package consumequeue

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/keelmq/keelmq/internal/wire"
	"github.com/keelmq/keelmq/store/internal/commitlog"
)

const (
	entrySize      = 20
	entriesPerFile = 300_000
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ID names a queue. Topics go by number, so names that differ only in case do
// not meet on disk, and a topic made again starts in a new directory.
type ID struct{ Topic, Queue uint32 }

// Entry says where a message is. A Size of 0 is a hole: the log was damaged there.
//
//	0          8      12         16      20
//	| position | size | tag hash | check |
//
// The check is a CRC32C of the queue, the offset and the other fields, so a
// flipped bit, a zeroed block and a misplaced one all show.
type Entry struct {
	Position commitlog.Position
	Size     uint32
	TagHash  uint32
}

// Code lists the fields of an entry that rides in a checkpoint.
func (e *Entry) Code(c *wire.Codec) {
	wire.Int(c, &e.Position)
	wire.Int(c, &e.Size)
	wire.Int(c, &e.TagHash)
}

// checker computes checks without allocating for each.
type checker [32]byte

func (c *checker) sum(id ID, offset uint64, fields []byte) uint32 {
	binary.LittleEndian.PutUint32(c[0:], id.Topic)
	binary.LittleEndian.PutUint32(c[4:], id.Queue)
	binary.LittleEndian.PutUint64(c[8:], offset)
	copy(c[16:], fields[:16])
	return crc32.Checksum(c[:], castagnoli)
}

func encodeEntries(id ID, from uint64, entries []Entry) []byte {
	var c checker
	data := make([]byte, len(entries)*entrySize)
	for i, e := range entries {
		b := data[i*entrySize:]
		binary.LittleEndian.PutUint64(b, uint64(e.Position))
		binary.LittleEndian.PutUint32(b[8:], e.Size)
		binary.LittleEndian.PutUint32(b[12:], e.TagHash)
		binary.LittleEndian.PutUint32(b[16:], c.sum(id, from+uint64(i), b))
	}
	return data
}

func (c *checker) decode(id ID, offset uint64, b []byte) (Entry, bool) {
	e := Entry{
		Position: commitlog.Position(binary.LittleEndian.Uint64(b)),
		Size:     binary.LittleEndian.Uint32(b[8:]),
		TagHash:  binary.LittleEndian.Uint32(b[12:]),
	}
	return e, e != Entry{} && binary.LittleEndian.Uint32(b[16:]) == c.sum(id, offset, b)
}
