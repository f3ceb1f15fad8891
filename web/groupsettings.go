package web

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/keelmq/keelmq/internal/broker"
	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/units"
)

// groupSettings are those that can be changed, as the API takes them.
type groupSettings struct {
	Lease       string   `json:"lease"`
	MaxAttempts int      `json:"max_attempts"`
	BackoffMin  string   `json:"backoff_min"`
	BackoffMax  string   `json:"backoff_max"`
	Ordered     bool     `json:"ordered"`
	Tags        []string `json:"tags"`
}

type pauseRequest struct {
	Paused bool `json:"paused"`
}

func (g groupView) settings() groupSettings {
	return groupSettings{
		Lease: units.FormatDuration(g.Lease), MaxAttempts: g.MaxAttempts,
		BackoffMin: units.FormatDuration(g.BackoffMin), BackoffMax: units.FormatDuration(g.BackoffMax),
		Ordered: g.Ordered, Tags: append([]string{}, g.Tags...),
	}
}

func (c *console) showGroupSettings(w http.ResponseWriter, r *http.Request) error {
	g, err := c.viewGroup(r, groupNameOf(r))
	if err != nil {
		return err
	}
	reply(w, r, http.StatusOK, groupSettingsPage(g.frame(r, "Settings of "), g), nil)
	return nil
}

func (c *console) changeGroup(w http.ResponseWriter, r *http.Request) error {
	name := groupNameOf(r)
	change, err := readGroupChange(r)
	if err == nil {
		err = c.putGroup(r, change)
	}
	if err != nil {
		return again(w, r, err, c.showGroupSettings)
	}
	return done(w, r, pathOfGroup(name.Topic, name.Name)+"/settings", "Saved the settings of "+name.Name+".")
}

func readGroupChange(r *http.Request) (change broker.GroupChange, err error) {
	duration := func(field string) *time.Duration {
		d, bad := units.ParseDuration(strings.TrimSpace(r.PostFormValue(field)))
		if bad != nil && err == nil {
			err = problem.Invalid("%s: %v", field, bad)
		}
		return &d
	}
	attempts, bad := strconv.Atoi(strings.TrimSpace(r.PostFormValue("max_attempts")))
	if bad != nil {
		return change, problem.Invalid("max_attempts must be a whole number from 1 to %d", broker.MaxAttempts)
	}
	tags := []string{}
	for tag := range strings.SplitSeq(r.PostFormValue("tags"), ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	change = broker.GroupChange{
		Lease: duration("lease"), BackoffMin: duration("backoff_min"), BackoffMax: duration("backoff_max"),
		MaxAttempts: &attempts, Ordered: new(r.PostFormValue("ordered") == "true"), Tags: &tags,
	}
	return change, err
}

// putGroup looks first, so that a page left open does not bring a deleted group back.
func (c *console) putGroup(r *http.Request, change broker.GroupChange) error {
	name := groupNameOf(r)
	_, err := c.broker.Group(r.Context(), name.Topic, name.Name)
	if !problem.Is(err, problem.GroupNotFound) {
		_, err = c.broker.PutGroup(r.Context(), name.Topic, name.Name, change)
	}
	return err
}

func (c *console) setGroupPaused(paused bool) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := c.putGroup(r, broker.GroupChange{Paused: &paused}); err != nil {
			return again(w, r, err, c.showGroup)
		}
		name, verb := groupNameOf(r), "Resumed "
		if paused {
			verb = "Paused "
		}
		return done(w, r, pathOfGroup(name.Topic, name.Name), verb+name.Name+".")
	}
}

func (c *console) deleteGroup(w http.ResponseWriter, r *http.Request) error {
	name := groupNameOf(r)
	err := confirmed(r, name.Name)
	if err == nil {
		err = c.broker.DeleteGroup(r.Context(), name.Topic, name.Name)
	}
	if err != nil {
		return again(w, r, err, c.showGroupSettings)
	}
	return done(w, r, "groups", "Deleted the group "+name.Name+" of "+name.Topic+".")
}
