package handlers

import (
	"bytes"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"

	"github.com/keelmq/keelmq/internal/broker"
	"github.com/keelmq/keelmq/internal/ingest"
	"github.com/keelmq/keelmq/internal/problem"
)

const batchExample = `{"messages":[{"body":"hello"}]}`

var (
	batchFields   = []string{"messages"}
	messageFields = []string{"body", "encoding", "key", "tag", "queue", "headers", "content_type"}
)

func (a *api) publishBatch(c *call) error {
	request, err := readPublish(c)
	if err != nil {
		return err
	}
	ids := a.dedupIDs(c, numbered)
	text, err := a.readText(c)
	if err != nil {
		return err
	}
	if err := ingest.CheckSignature(text); err != nil {
		return err
	}
	published, err := a.store(c, request, func(batch *broker.Batch) error {
		return decodeBatch(text, func(d broker.Draft) error {
			d.DedupID = ids.of(batch.Len(), &d)
			return batch.Add(d)
		})
	})
	if err != nil {
		return err
	}

	const longestResult = len(`{"queue":1023,"offset":9007199254740991},`)
	reply := newBuffer((len(published.Places) + 2) * longestResult)
	defer reply.release()
	b := appendDurability(append(reply.bytes, '{'), published)
	b = append(b, `,"results":[`...)
	for i, place := range published.Places {
		if i > 0 {
			b = append(b, ',')
		}
		if b = append(b, '{'); place.Offset != broker.NoOffset {
			b = appendPlace(b, place)
		}
		b = append(b, '}')
	}
	c.sendJSON(http.StatusCreated, append(b, "]}\n"...))
	return nil
}

// batchDecoder reads the messages of a batch one at a time, into one draft.
type batchDecoder struct {
	decoder

	draft    broker.Draft
	hasBody  bool
	isBase64 bool
	binary   []byte // the last body that came as base64
}

// decodeBatch passes each message of a batch to add, which must copy it. It
// overwrites text.
func decodeBatch(text []byte, add func(broker.Draft) error) error {
	d := batchDecoder{decoder: decoder{data: text}}
	if d.atEnd() {
		return problem.Invalid("the request body is empty; send JSON such as %s", batchExample)
	}
	if d.peek() == '[' {
		return d.mismatch("an object such as " + batchExample)
	}
	count := 0
	err := d.document(batchFields, func(string) error {
		return d.array(func(i int) error {
			if count++; i == broker.MaxBatch {
				return problem.New(problem.RequestTooLarge, "%s is past the limit of %d messages in a batch; send several batches", d.where(), broker.MaxBatch)
			}
			if err := d.message(); err != nil {
				return err
			}
			err := add(d.draft)
			if p, ok := errors.AsType[*problem.Error](err); ok {
				return problem.New(p.Code, "%s: %s", d.where(), p.Detail)
			}
			return err
		})
	})
	if err == nil && count == 0 {
		return problem.Invalid("messages must hold at least one message, as in %s", batchExample)
	}
	return err
}

func (d *batchDecoder) message() error {
	d.draft = broker.Draft{Queue: broker.AnyQueue, Headers: d.draft.Headers[:0]}
	d.hasBody, d.isBase64 = false, false
	if err := d.object(messageFields, d.field); err != nil {
		return err
	}
	if !d.hasBody {
		return d.refuse(`has no body; it must be a string, and "" is an empty message`)
	}
	if d.isBase64 {
		return d.decodeBase64()
	}
	return nil
}

func (d *batchDecoder) field(name string) (err error) {
	switch name {
	case "body":
		if d.peek() != '"' {
			return d.mismatch(`a string (write JSON inside one, as in "{\"paid\":true}")`)
		}
		d.hasBody = true
		d.draft.Body, err = d.bytes()
	case "encoding":
		err = d.encoding()
	case "key":
		d.draft.Key, err = d.text()
	case "tag":
		d.draft.Tag, err = d.text()
	case "queue":
		d.draft.Queue, err = d.integer(0, broker.MaxQueues-1)
	case "headers":
		err = d.headers()
	case "content_type":
		d.draft.ContentType, err = d.text()
	}
	return err
}

func (d *batchDecoder) encoding() error {
	name, err := d.bytes()
	if err != nil {
		return err
	}
	d.isBase64 = bytes.EqualFold(name, []byte("base64"))
	if d.isBase64 || len(name) == 0 || bytes.EqualFold(name, []byte("utf8")) || bytes.EqualFold(name, []byte("utf-8")) {
		return nil
	}
	return d.refuse(`must be "utf8" or "base64", not %s`, quote(string(name)))
}

// decodeBase64 takes either alphabet, with or without padding and line breaks.
func (d *batchDecoder) decodeBase64() (err error) {
	text, encoding := bytes.TrimRight(d.draft.Body, "=\r\n"), base64.RawStdEncoding
	if bytes.IndexByte(text, '-') >= 0 || bytes.IndexByte(text, '_') >= 0 {
		encoding = base64.RawURLEncoding
	}
	if d.binary, err = encoding.AppendDecode(d.binary[:0], text); err != nil {
		return d.refuse("has a body that is not base64: %v", err)
	}
	d.draft.Body = d.binary
	return nil
}

func (d *batchDecoder) headers() error {
	size := 0
	err := d.members(func(name []byte) error {
		value, err := d.text()
		if err != nil {
			return err
		}
		// Counting an empty name as a byte bounds the number of headers too.
		if size += max(len(name), 1) + len(value); size > broker.MaxHeadersSize {
			return d.refuse("takes the headers past their limit of %d KiB", broker.MaxHeadersSize>>10)
		}
		lowerName := strings.ToLower(string(name))
		if isCredential(lowerName) {
			return d.refuse("holds credentials, which are never stored; leave it out")
		}
		d.draft.Headers = append(d.draft.Headers, broker.Header{Name: lowerName, Value: value})
		return nil
	})
	if err != nil {
		return err
	}
	headers := d.draft.Headers
	sortHeaders(headers)
	for i := 1; i < len(headers); i++ {
		if headers[i].Name == headers[i-1].Name {
			return d.refuse("has %s more than once; the case of a header's name does not count", quote(headers[i].Name))
		}
	}
	return nil
}
