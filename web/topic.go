package web

import (
	"net/http"
	"time"

	"github.com/keelmq/keelmq/internal/auth"
	"github.com/keelmq/keelmq/internal/broker"
	"github.com/keelmq/keelmq/internal/problem"
)

const groupsPerTopicPage = 25

func (c *console) topicRoutes() []route {
	const topic = "/admin/topics/{topic}"
	return []route{
		{"GET /admin/topics", anyToken, c.showTopics},
		{"POST /admin/topics", anyToken, c.createTopic},
		{"GET " + topic, onTopic(auth.Any), c.showTopic},
		{"POST " + topic + "/change", onTopic(auth.Admin), c.changeTopic},
		{"POST " + topic + "/delete", onTopic(auth.Admin), c.deleteTopic},
		{"POST " + topic + "/publish", onTopic(auth.Publish), c.publishTestMessage},

		// These turn a form into its command, and change nothing.
		{"POST /admin/curl/topic", anyToken, formAsCurl(topicFormCommand)},
		{"POST /admin/curl/message", anyToken, formAsCurl(messageFormCommand)},
	}
}

// topicView is one topic, with a page of its groups if the caller may see them.
type topicView struct {
	broker.Topic
	SeesGroups            bool
	Groups                []broker.Group
	FirstGroups, NextLink string
}

func newTopicFrame(r *http.Request, title string) frame {
	f := newFrame(r, title, "topics")
	f.Styles, f.Scripts = append(f.Styles, "messages.css"), append(f.Scripts, "formcurl.js")
	return f
}

func (c *console) showTopic(w http.ResponseWriter, r *http.Request) error {
	topic, err := c.broker.Topic(r.PathValue("topic"))
	if err != nil {
		return err
	}
	f := newTopicFrame(r, topic.Name)
	v := topicView{Topic: topic, SeesGroups: f.Caller.Allows(auth.Read|auth.Consume, topic.Name)}
	if v.SeesGroups {
		if err := c.addGroupsOfTopic(r, &v, f.Root+pathOfTopic(topic.Name)); err != nil {
			return err
		}
	}
	reply(w, r, http.StatusOK, topicPage(f, v), topicLive(f, v))
	return nil
}

func (c *console) addGroupsOfTopic(r *http.Request, v *topicView, self string) error {
	after := r.URL.Query().Get("cursor")
	names, more := c.broker.GroupNames(broker.GroupName{Topic: v.Name, Name: after}.Cursor(), groupsPerTopicPage,
		func(topic string) bool { return topic == v.Name })
	for _, name := range names {
		if group, err := c.broker.Group(r.Context(), v.Name, name.Name); err == nil {
			v.Groups = append(v.Groups, group)
		} else if !problem.Is(err, problem.GroupNotFound) {
			return err
		}
	}
	if after != "" {
		v.FirstGroups = self
	}
	if more {
		v.NextLink = self + "?cursor=" + names[len(names)-1].Name
	}
	return nil
}

func (c *console) deleteTopic(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("topic")
	err := confirmed(r, name)
	if err == nil {
		err = c.broker.DeleteTopic(r.Context(), name)
	}
	if err != nil {
		return again(w, r, err, c.showTopic)
	}
	return done(w, r, "topics", "Deleted the topic "+name+".")
}

// messagesIn counts the messages that a topic holds now.
func messagesIn(t broker.Topic) (n uint64) {
	for _, q := range t.Queues {
		n += q.End - q.First
	}
	return n
}

// storedAt shows a time in a form that the field for a time takes back.
func storedAt(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000") }
