package commitlog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
)

const (
	termFileName = "term"
	termSlotSize = 4096
	termUsed     = 36
)

// termRecord is kept twice in the file "term", a page apart, and changed in
// place one copy at a time: that needs no free space, and a crash spoils at
// most one copy.
//
//	0          16     24     32    36
//	| store id | term | vote | CRC |
type termRecord struct {
	id   StoreID
	term uint64
	vote uint64 // zero outside a cluster
}

func (r termRecord) encode() []byte {
	b := binary.LittleEndian.AppendUint64(r.id[:], r.term)
	b = binary.LittleEndian.AppendUint64(b, r.vote)
	b = binary.LittleEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
	return append(b, make([]byte, termSlotSize-termUsed)...)
}

// decodeTerm returns the newest sound copy, and how many copies are sound.
func decodeTerm(data []byte) (newest termRecord, copies int) {
	for at := 0; at <= termSlotSize && at+termUsed <= len(data); at += termSlotSize {
		b := data[at:]
		if binary.LittleEndian.Uint32(b[32:]) != crc32.Checksum(b[:32], castagnoli) {
			continue
		}
		r := termRecord{StoreID(b[:16]), binary.LittleEndian.Uint64(b[16:]), binary.LittleEndian.Uint64(b[24:])}
		if copies++; copies == 1 || r.term > newest.term {
			newest = r
		}
	}
	return newest, copies
}

func (l *Log) readTerm() (termRecord, int) {
	data, _ := os.ReadFile(filepath.Join(l.opts.Dir, termFileName)) // unreadable is the same as damaged
	return decodeTerm(data)
}

func (l *Log) writeTerm(r termRecord) error {
	f, err := l.opts.Disk.Open(filepath.Join(l.opts.Dir, termFileName), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	for at := int64(0); at <= termSlotSize && err == nil; at += termSlotSize {
		if err = f.Write(r.encode(), at); err == nil {
			err = f.Sync()
		}
	}
	return errors.Join(err, f.Close())
}
