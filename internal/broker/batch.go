package broker

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/units"
	"github.com/keelmq/keelmq/store"
)

// Header is a name and a value that travel with a message.
type Header = store.Header

// AnyQueue leaves the queue to the key, or to round robin.
const AnyQueue = store.NoQueue

// Draft is a message on its way in.
type Draft struct {
	Key, Tag, ContentType string
	DedupID               string   // if not empty, the topic stores only the first message with it
	Queue                 int      // or AnyQueue
	Headers               []Header // with lower-cased names
	Body                  []byte
}

// Batch is the messages of one publish, checked and encoded.
type Batch struct {
	broker      *Broker
	encoded     store.Batch
	hasDedupIDs bool
}

// maxKeptBatch is the most memory that an idle batch holds on to.
const maxKeptBatch = 1 << 20

var batches = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns an empty batch. The caller releases it.
func (b *Broker) NewBatch() *Batch {
	batch := batches.Get().(*Batch)
	batch.broker = b
	return batch
}

// Release gives the batch's memory back.
func (batch *Batch) Release() {
	if batch.encoded.Cap() <= maxKeptBatch {
		batch.broker, batch.hasDedupIDs = nil, false
		batch.encoded.Reset()
		batches.Put(batch)
	}
}

// Len returns the number of messages.
func (batch *Batch) Len() int { return batch.encoded.Len() }

// Estimate returns the room for count messages like d, whose bodies have
// bodyBytes together, or the most that a batch can take if that is less.
func (batch *Batch) Estimate(d Draft, count, bodyBytes int) int {
	d.Body = nil
	m := d.message()
	return min(count*m.EncodedSize()+bodyBytes, batch.broker.store.MaxBatchSize())
}

// Grow makes room for n more bytes.
func (batch *Batch) Grow(n int) { batch.encoded.Grow(n) }

// Add checks a message and copies it into the batch.
func (batch *Batch) Add(d Draft) error {
	b := batch.broker
	if int64(len(d.Body)) > b.limits.MessageSize {
		return problem.New(problem.MessageTooLarge, "the body has %d bytes, and the limit for a message is %s (%d bytes)",
			len(d.Body), units.FormatSize(b.limits.MessageSize), b.limits.MessageSize)
	}
	return batch.AddAnySize(d)
}

// AddAnySize is Add without the limit for one message. The batch must still fit
// in a record.
func (batch *Batch) AddAnySize(d Draft) error {
	b := batch.broker
	if err := d.check(); err != nil {
		return err
	}
	m := d.message()
	if batch.encoded.Size()+m.EncodedSize() > b.store.MaxBatchSize() {
		return b.frameTooLarge()
	}
	batch.encoded.Add(&m)
	batch.hasDedupIDs = batch.hasDedupIDs || d.DedupID != ""
	return nil
}

func (d *Draft) message() store.Message {
	return store.Message{Queue: d.Queue, Key: d.Key, Tag: d.Tag, DedupID: d.DedupID, ContentType: d.ContentType, Headers: d.Headers, Body: d.Body}
}

func (d *Draft) check() error {
	switch {
	case d.Queue < AnyQueue || d.Queue >= MaxQueues:
		return problem.Invalid("queue is %d, and must be from 0 to %d", d.Queue, MaxQueues-1)
	case d.Queue != AnyQueue && d.Key != "":
		return problem.Invalid("give a key or a queue, not both: the key chooses the queue")
	case strings.ContainsFunc(d.ContentType, unicode.IsControl):
		return problem.Invalid("the content type has a control character")
	}
	if err := checkText("key", d.Key, MaxKeySize); err != nil {
		return err
	}
	if err := checkText("dedup id", d.DedupID, MaxKeySize); err != nil {
		return err
	}
	if err := checkTag(d.Tag); err != nil {
		return err
	}
	if err := checkText("content type", d.ContentType, MaxContentTypeSize); err != nil {
		return err
	}
	return checkHeaders(d.Headers)
}

// checkText refuses what a JSON reply could not give back as it came.
func checkText(what, text string, limit int) error {
	if len(text) > limit {
		return problem.Invalid("the %s has %d bytes, and the limit is %d", what, len(text), limit)
	}
	if !utf8.ValidString(text) {
		return problem.Invalid("the %s is not valid UTF-8", what)
	}
	return nil
}

func checkTags(tags []string) error {
	if len(tags) > MaxTags {
		return problem.Invalid("the filter has %d tags, and the limit is %d", len(tags), MaxTags)
	}
	for _, tag := range tags {
		if err := checkTag(tag); err != nil {
			return err
		}
	}
	return nil
}

func checkTag(tag string) error {
	if strings.Contains(tag, ",") {
		return problem.Invalid("the tag has a comma, which separates tags in a filter")
	}
	if strings.TrimSpace(tag) != tag {
		return problem.Invalid("the tag starts or ends with a space, which a filter would drop")
	}
	return checkText("tag", tag, MaxTagSize)
}

func checkHeaders(headers []Header) error {
	if len(headers) > MaxHeaders {
		return problem.Invalid("the message has %d headers, and the limit is %d", len(headers), MaxHeaders)
	}
	size := 0
	for _, h := range headers {
		if size += len(h.Name) + len(h.Value); size > MaxHeadersSize {
			return problem.Invalid("the message's headers pass the limit of %s", units.FormatSize(MaxHeadersSize))
		}
		if !isHeaderName(h.Name) {
			return problem.Invalid("%.100q is not a header name: use letters, digits and -", h.Name)
		}
		if !utf8.ValidString(h.Value) {
			return problem.Invalid("the value of the header %.100q is not valid UTF-8", h.Name)
		}
	}
	return nil
}
