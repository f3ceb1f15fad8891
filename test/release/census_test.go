package release

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The kinds of format version 1, as docs/format.md has them.
var (
	changeKinds = []string{
		"put_topic", "delete_topic", "trim", "drop_delay", "put_group", "delete_group", "deliver", "settle",
		"bury", "exhume", "seek", "put_token", "delete_token", "members", "new_leader",
	}
	frameTypes   = []string{1: "publish", "change", "marker", "file end", "repaired"}
	publishKinds = []string{
		"single", "several messages", "several queues", "idempotent", "keyed", "tagged", "with headers",
		"with a dedup id", "binary", "empty", "waiting delay", "delivered delay",
	}
	fileKinds = map[string]*regexp.Regexp{
		"log":             regexp.MustCompile(`^commitlog/\d{20}$`),
		"first snapshot":  regexp.MustCompile(`^commitlog/\d{20}\.snapshot-a$`),
		"second snapshot": regexp.MustCompile(`^commitlog/\d{20}\.snapshot-b$`),
		"term":            regexp.MustCompile(`^commitlog/term$`),
		"node":            regexp.MustCompile(`^commitlog/node$`),
		"checkpoint":      regexp.MustCompile(`^checkpoint$`),
		"consume queue":   regexp.MustCompile(`^consumequeue/\d+/\d+/\d+$`),
		"key journal":     regexp.MustCompile(`^index/keys/\d+\.journal$`),
		"sorted keys":     regexp.MustCompile(`^index/keys/\d+\.sorted$`),
		"id journal":      regexp.MustCompile(`^index/ids/\d+\.journal$`),
		"sorted ids":      regexp.MustCompile(`^index/ids/\d+\.sorted$`),
	}
)

func TestEveryKindOfRecordAndFileIsPinned(t *testing.T) {
	found := census{}
	for _, archive := range archives(t) {
		dir := unpack(t, archive)
		found.countFiles(t, dir)
		found.countRecords(t, dir)
	}
	for class, kinds := range map[string][]string{
		"change": changeKinds, "frame": frameTypes[1:], "publish": publishKinds, "file": slices.Collect(maps.Keys(fileKinds)),
	} {
		for _, kind := range kinds {
			if !found[class+": "+kind] {
				t.Errorf("no pinned directory has the %s %q", class, kind)
			}
		}
	}
}

// census is the kinds that were found.
type census map[string]bool

func (c census) note(class, kind string, present bool) {
	if present {
		c[class+": "+kind] = true
	}
}

func (c census) countFiles(t *testing.T, dir string) {
	for _, name := range files(t, dir) {
		for kind, pattern := range fileKinds {
			c.note("file", kind, pattern.MatchString(name))
		}
		if fileKinds["log"].MatchString(name) {
			content, err := os.ReadFile(filepath.Join(dir, name))
			must(t, err)
			c.countFrames(content)
		}
	}
}

// countFrames walks a log file by the format's description, not by the store's code.
func (c census) countFrames(file []byte) {
	const fileHeader, frameHeader, magic = 4096, 40, "\xf3\x4b\x51"
	for rest := file[fileHeader:]; bytes.HasPrefix(rest, []byte(magic)); {
		c.note("frame", frameTypes[rest[len(magic)]], true)
		rest = rest[frameHeader+binary.LittleEndian.Uint32(rest[4:]):]
	}
}

func (c census) countRecords(t *testing.T, dir string) {
	for line := range strings.Lines(keelmq(t, "dump", dir)) {
		var r struct {
			Kind           string
			IdempotencyKey string `json:"idempotency_key"`
			DeliverAt      string `json:"deliver_at"`
			Messages       []struct {
				Queue                    int
				Offset                   *uint64
				Key, Tag, Encoding, Body string
				DedupID                  string `json:"dedup_id"`
				Headers                  header
			}
		}
		must(t, json.Unmarshal([]byte(line), &r))
		c.note("change", r.Kind, r.Kind != "publish")
		for _, m := range r.Messages {
			c.note("publish", "single", len(r.Messages) == 1)
			c.note("publish", "several messages", len(r.Messages) > 1)
			c.note("publish", "several queues", m.Queue != r.Messages[0].Queue)
			c.note("publish", "idempotent", r.IdempotencyKey != "")
			c.note("publish", "keyed", m.Key != "")
			c.note("publish", "tagged", m.Tag != "")
			c.note("publish", "with headers", len(m.Headers) > 0)
			c.note("publish", "with a dedup id", m.DedupID != "")
			c.note("publish", "binary", m.Encoding == "base64")
			c.note("publish", "empty", m.Body == "")
			c.note("publish", "waiting delay", r.DeliverAt != "" && m.Offset == nil)
			c.note("publish", "delivered delay", r.DeliverAt != "" && m.Offset != nil)
		}
	}
}
