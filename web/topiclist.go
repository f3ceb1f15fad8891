package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/keelmq/keelmq/internal/auth"
	"github.com/keelmq/keelmq/internal/broker"
)

const topicsPerPage = 25

// topicList is a page of the topics that a search finds.
type topicList struct {
	Search      string
	Topics      []broker.Topic
	First, Next string
}

func (c *console) showTopics(w http.ResponseWriter, r *http.Request) error {
	f, query := newTopicFrame(r, "Topics"), r.URL.Query()
	v := topicList{Search: strings.TrimSpace(query.Get("q"))}
	var more bool
	v.Topics, more = findTopics(c.broker, f.Caller, v.Search, query.Get("cursor"))
	self := f.Root + "topics?q=" + url.QueryEscape(v.Search)
	if query.Get("cursor") != "" {
		v.First = self
	}
	if more {
		v.Next = self + "&cursor=" + v.Topics[len(v.Topics)-1].Name
	}
	reply(w, r, http.StatusOK, topicsPage(f, v), topicsLive(f, v))
	return nil
}

// findTopics lists the names that start with search, which the broker finds by
// bisection. After a leading * it looks at every name, in any case.
func findTopics(b *broker.Broker, caller broker.Caller, search, after string) ([]broker.Topic, bool) {
	if strings.HasPrefix(search, "*") {
		part := strings.ToLower(strings.Trim(search, "*"))
		return b.Topics(after, topicsPerPage, func(name string) bool {
			return strings.Contains(strings.ToLower(name), part) && caller.Allows(auth.Any, name)
		})
	}
	prefix := strings.TrimRight(search, "*")
	if last := len(prefix) - 1; last >= 0 {
		after = max(after, prefix[:last]+string([]byte{prefix[last] - 1, 0xff})) // just before the prefix
	}
	// Names past the prefix are let in, so that they fill the page and end the walk.
	past := func(name string) bool { return !strings.HasPrefix(name, prefix) }
	topics, _ := b.Topics(after, topicsPerPage+1, func(name string) bool { return past(name) || caller.Allows(auth.Any, name) })
	topics = slices.DeleteFunc(topics, func(t broker.Topic) bool { return past(t.Name) })
	return topics[:min(len(topics), topicsPerPage)], len(topics) > topicsPerPage
}
