package harness

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"sync"
)

// Ledger publishes to one topic and remembers what the broker said of each
// message, so that Audit can hold the broker to its word. Messages are told
// apart by their keys, which must be unique. It is safe for concurrent use.
type Ledger struct {
	client *Client
	topic  string
	queues int

	mu           sync.Mutex
	entries      map[string]entry
	acknowledged int
}

type outcome int

const (
	unknown outcome = iota
	stored
	notStored
)

type entry struct {
	outcome outcome
	place   Place // if stored
	durable bool  // if stored: it must outlast a power cut
	hash    [sha256.Size]byte
}

// NewLedger creates the topic.
func NewLedger(c *Client, topic string, queues int) (*Ledger, error) {
	return &Ledger{client: c, topic: topic, queues: queues, entries: map[string]entry{}}, c.PutTopic(topic, queues)
}

// Publish sends one message and notes its outcome.
func (l *Ledger) Publish(key string, body []byte) error {
	return l.PublishWith(url.Values{"key": {key}}, body)
}

// PublishWith is Publish with a whole query, which holds the key.
func (l *Ledger) PublishWith(query url.Values, body []byte) error {
	reply, err := l.client.Publish(l.topic, query, body)
	return l.note(query.Get("key"), body, reply, err)
}

// PublishOnce is PublishWith with the key as Idempotency-Key too, so it may be
// repeated. The last outcome counts.
func (l *Ledger) PublishOnce(query url.Values, body []byte) (Published, error) {
	reply, err := l.client.PublishOnce(l.topic, query.Get("key"), query, body)
	return reply, l.note(query.Get("key"), body, reply, err)
}

func (l *Ledger) note(key string, body []byte, reply Published, err error) error {
	e := entry{place: reply.Place, durable: reply.Durable, hash: sha256.Sum256(body)}

	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		e.outcome = stored
		l.acknowledged++
	} else if p, ok := errors.AsType[*Problem](err); ok && p.Outcome == "not_stored" {
		e.outcome = notStored
	}
	l.entries[key] = e
	return err
}

// Acknowledged counts the publishes that were answered with 201.
func (l *Ledger) Acknowledged() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.acknowledged
}

// Audit reads the whole topic, and reports messages that were lost, moved,
// altered, duplicated, never sent, or refused yet present. No publish may be in
// flight.
func (l *Ledger) Audit() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.audit(false)
	return err
}

// AuditRecovery is Audit for a broker that has just started after a crash, which
// may have undone what was not durable. What recovery decided is final: later
// audits want each message that is there now, and none that is not.
func (l *Ledger) AuditRecovery() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, err := l.audit(true)
	if err != nil {
		return err
	}
	for key, e := range l.entries {
		if e.place, e.durable = found[key]; e.durable {
			e.outcome = stored
		} else {
			e.outcome = notStored
		}
		l.entries[key] = e
	}
	return nil
}

func (l *Ledger) audit(durableOnly bool) (map[string]Place, error) {
	var faults []error
	found := map[string]Place{}
	err := l.client.Scan(l.topic, l.queues, func(m Message) {
		_, seen := found[m.Key]
		if fault := l.judge(m, seen); fault != "" {
			faults = append(faults, fmt.Errorf("%q at %+v %s", m.Key, m.Place, fault))
		}
		found[m.Key] = m.Place
	})
	if err != nil {
		return nil, err
	}
	for key, e := range l.entries {
		if _, seen := found[key]; !seen && e.outcome == stored && (e.durable || !durableOnly) {
			faults = append(faults, fmt.Errorf("%q, acknowledged at %+v, is lost", key, e.place))
		}
	}
	if len(faults) > 0 {
		return nil, fmt.Errorf("%d faults in %d publishes, among them:\n%w", len(faults), len(l.entries), errors.Join(faults[:min(len(faults), 10)]...))
	}
	return found, nil
}

func (l *Ledger) judge(m Message, seen bool) string {
	switch e, sent := l.entries[m.Key]; {
	case !sent:
		return "was never sent"
	case seen:
		return "is a duplicate"
	case e.hash != sha256.Sum256(m.Body):
		return "is altered"
	case e.outcome == notStored:
		return "was refused as not_stored, or absent after an earlier recovery"
	case e.outcome == stored && e.place != m.Place:
		return fmt.Sprintf("was acknowledged at %+v", e.place)
	default:
		return ""
	}
}
