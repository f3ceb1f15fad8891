package handlers

import (
	"net/http"
	"time"

	"github.com/keelmq/keelmq/internal/auth"
	"github.com/keelmq/keelmq/internal/broker"
	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/units"
)

const earliest, latest = "earliest", "latest"

// seesGroups are the rights, either of which shows a topic's groups.
const seesGroups = auth.Read | auth.Consume

var groupFields = []string{"start", "lease", "max_attempts", "backoff_min", "backoff_max", "ordered", "tags", "paused"}

type groupReply struct {
	Topic     string `json:"topic"`
	Name      string `json:"name"`
	CreatedAt string `json:"created_at"`

	Start       string   `json:"start"`
	Lease       string   `json:"lease"`
	MaxAttempts int      `json:"max_attempts"`
	BackoffMin  string   `json:"backoff_min"`
	BackoffMax  string   `json:"backoff_max"`
	Ordered     bool     `json:"ordered"`
	Tags        []string `json:"tags"`
	Paused      bool     `json:"paused"`

	Ready        uint64            `json:"ready"`
	Leased       uint64            `json:"leased"`
	Retrying     uint64            `json:"retrying"`
	Dead         uint64            `json:"dead"`
	Expired      uint64            `json:"expired"`
	OldestAge    float64           `json:"oldest_age_seconds"`
	NextExpiryAt string            `json:"next_expiry_at,omitempty"`
	ExpiringSoon bool              `json:"expiring_soon"`
	Limited      string            `json:"limited,omitempty"`
	Queues       []groupQueueReply `json:"queues"`
}

type groupQueueReply struct {
	Queue     int    `json:"queue"`
	Offset    uint64 `json:"offset"`
	EndOffset uint64 `json:"end_offset"`
}

type groupListReply struct {
	Groups     []groupReply `json:"groups"`
	NextCursor string       `json:"next_cursor,omitempty"`
}

func newGroupReply(g broker.Group) groupReply {
	reply := groupReply{
		Topic: g.Topic, Name: g.Name, CreatedAt: formatTime(g.CreatedAt),
		Start: earliest, Lease: units.FormatDuration(g.Lease), MaxAttempts: g.MaxAttempts,
		BackoffMin: units.FormatDuration(g.BackoffMin), BackoffMax: units.FormatDuration(g.BackoffMax),
		Ordered: g.Ordered, Tags: append([]string{}, g.Tags...), Paused: g.Paused,
		Ready: g.Ready, Leased: g.Leased, Retrying: g.Retrying, Dead: g.Dead, Expired: g.Expired,
		OldestAge:    float64(g.OldestAge.Milliseconds()) / 1000,
		NextExpiryAt: formatTime(g.NextExpiry), ExpiringSoon: g.ExpiringSoon, Limited: g.Limited,
		Queues: make([]groupQueueReply, len(g.Queues)),
	}
	if g.Latest {
		reply.Start = latest
	}
	for i, q := range g.Queues {
		reply.Queues[i] = groupQueueReply{Queue: i, Offset: q.Offset, EndOffset: q.End}
	}
	return reply
}

// formatTime returns "" for the zero time.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(timeLayout)
}

func (a *api) listGroups(c *call) error {
	limit := c.query.count("limit", broker.DefaultLimit, broker.MaxLimit)
	if c.query.err != nil {
		return c.query.err
	}
	names, more := a.Broker.GroupNames(c.query.text("cursor"), limit, c.sees(seesGroups))
	reply := groupListReply{Groups: []groupReply{}}
	queues := 0
	for i, name := range names {
		group, err := a.Broker.Group(c.r.Context(), name.Topic, name.Name)
		if problem.Is(err, problem.GroupNotFound) || problem.Is(err, problem.TopicNotFound) {
			continue // deleted since it was listed
		} else if err != nil {
			return err
		}
		if queues += len(group.Queues); queues > maxListedQueues {
			names, more = names[:i], true
			break
		}
		reply.Groups = append(reply.Groups, newGroupReply(group))
	}
	if more {
		reply.NextCursor = names[len(names)-1].Cursor()
	}
	c.render(reply)
	return nil
}

func (a *api) getGroup(c *call) error {
	group, err := a.Broker.Group(c.r.Context(), c.path("topic"), c.path("group"))
	if err != nil {
		return err
	}
	c.render(newGroupReply(group))
	return nil
}

func (a *api) putGroup(c *call) error {
	var change broker.GroupChange
	err := a.readFields(c, groupFields, func(d *decoder, field string) (err error) {
		switch field {
		case "start":
			var start string
			if start, err = d.text(); err == nil && start != earliest && start != latest {
				return d.refuse("must be %q or %q, not %s", earliest, latest, quote(start))
			}
			change.Latest = new(start == latest)
		case "lease":
			change.Lease, err = set(d.duration())
		case "max_attempts":
			change.MaxAttempts, err = set(d.integer(1, broker.MaxAttempts))
		case "backoff_min":
			change.BackoffMin, err = set(d.duration())
		case "backoff_max":
			change.BackoffMax, err = set(d.duration())
		case "ordered":
			change.Ordered, err = set(d.boolean())
		case "tags":
			change.Tags, err = set(d.texts(broker.MaxLimit))
		default:
			change.Paused, err = set(d.boolean())
		}
		return err
	})
	if err != nil {
		return err
	}
	group, err := a.Broker.PutGroup(c.r.Context(), c.path("topic"), c.path("group"), change)
	if err != nil {
		return err
	}
	c.render(newGroupReply(group))
	return nil
}

func (a *api) deleteGroup(c *call) error {
	if err := a.Broker.DeleteGroup(c.r.Context(), c.path("topic"), c.path("group")); err != nil {
		return err
	}
	c.start(http.StatusNoContent)
	return nil
}
