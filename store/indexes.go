package store

import (
	"hash/crc32"
	"path/filepath"

	"github.com/keelmq/keelmq/internal/wire"
	"github.com/keelmq/keelmq/store/internal/consumequeue"
	"github.com/keelmq/keelmq/store/internal/disk"
)

// The names in a data directory.
const (
	logDir         = "commitlog"
	queueDir       = "consumequeue"
	checkpointName = "checkpoint"
)

// QueueID names a queue by its topic's id and its number.
type QueueID = consumequeue.ID

// indexes are what is derived from messages alone. No state goes into them, so
// any part can be made again from the part of the log that it covers.
type indexes struct {
	queues *consumequeue.Set
}

// manifest is the indexes' part of a checkpoint.
type manifest struct {
	queues consumequeue.Manifest
}

func (m *manifest) Code(c *wire.Codec) { m.queues.Code(c) }

func newIndexes(dir string, d disk.Disk) *indexes {
	return &indexes{queues: consumequeue.New(filepath.Join(dir, queueDir), d)}
}

func (x *indexes) add(r *Record) {
	for at, e := range r.encoded() {
		if e.offset() != NoOffset {
			x.queues.Put(e.queueID(), e.offset(), e.entry(r.Payload.Start+Position(at)))
		}
	}
}

func (e encoded) queueID() QueueID { return QueueID{Topic: e.topic(), Queue: uint32(e.queue())} }

func (e encoded) entry(at Position) consumequeue.Entry {
	_, tag, _ := e.labels()
	return consumequeue.Entry{Position: at, Size: uint32(len(e)), TagHash: crc32.Checksum(tag, castagnoli)}
}

func (x *indexes) manifest() *manifest { return &manifest{queues: x.queues.Manifest()} }

func (x *indexes) restore(m *manifest) error { return x.queues.Restore(m.queues) }

func (x *indexes) writeOut() error { return x.queues.WriteOut() }

func (x *indexes) sync() error { return x.queues.Sync() }

func (x *indexes) sweep() error { return x.queues.Sweep() }

func (x *indexes) sweepAll() error { return x.queues.SweepAll() }

// Backlogged reports whether the indexes hold more in memory than they should,
// because the disk does not take it. Messages should wait meanwhile.
func (s *Store) Backlogged() bool { return s.indexes.queues.Backlogged() }
