package web

import (
	"net/http"
	"net/url"

	"github.com/keelmq/keelmq/internal/problem"
)

const (
	groupsPerPage      = 50
	groupQueuesPerPage = 4096 // a group's oldest message costs a read in each queue
)

// groupList is one page of groups. Its links are empty where they lead nowhere.
type groupList struct {
	groups      []groupView
	first, next string
}

func (c *console) showGroups(w http.ResponseWriter, r *http.Request) error {
	f, cursor := newFrame(r, "Groups", "groups"), r.URL.Query().Get("cursor")
	names, more := c.broker.GroupNames(cursor, groupsPerPage, func(topic string) bool { return f.Caller.Allows(seesGroups, topic) })
	var list groupList
	queues := 0
	for i, name := range names {
		if queues >= groupQueuesPerPage {
			names, more = names[:i], true
			break
		}
		g, err := c.viewGroup(r, name)
		if problem.Is(err, problem.GroupNotFound) || problem.Is(err, problem.TopicNotFound) {
			continue // deleted since it was listed
		} else if err != nil {
			return err
		}
		list.groups, queues = append(list.groups, g), queues+len(g.Queues)
	}
	if cursor != "" {
		list.first = f.Root + "groups"
	}
	if more {
		list.next = f.Root + "groups?cursor=" + url.QueryEscape(names[len(names)-1].Cursor())
	}
	reply(w, r, http.StatusOK, groupsPage(f, list), groupsLive(f, list))
	return nil
}
