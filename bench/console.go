package main

import (
	"bytes"
	"fmt"
	"time"
)

// consolePages are the pages that are compared, each with a text that shows it
// was rendered with its data.
var consolePages = []struct{ name, path, shows string }{
	{"overview", "/admin/", "Overview"},
	{"storage", "/admin/store", "flushed"},
	{"topics", "/admin/topics", "topic1"},
	{"topic", "/admin/topics/t", "workers"},
	{"messages", "/admin/topics/t/messages", "Older"},
	{"message", "/admin/topics/t/messages/500?queue=0", "workers"},
	{"groups", "/admin/groups", "workers"},
	{"group", "/admin/topics/t/groups/workers", "workers"},
}

// console compares each page of the console in a large broker and in a small one.
func console(l *lab) {
	large, small := l.startBroker(), l.startBroker()
	large.fillConsole(10_000, 10_000_000)
	small.fillConsole(10, 1000)
	for _, page := range consolePages {
		s := alternate(large.viewing(page.path, page.shows), small.viewing(page.path, page.shows))
		row(page.name+" page with 10,000 topics and 10 million messages, p50", p50, s[0], "with 10 and 1,000", s[1], atMost(3))
	}
}

// fillConsole makes so many topics. The first by name has all the messages, and a group.
func (b *broker) fillConsole(topics, messages int) {
	b.times(topics-1, 64, func(c *conn, i int) { c.insist("PUT", fmt.Sprint("/v1/topics/topic", i), "", nil) })
	b.fillKeyed("t", messages)
	b.lab.verify("console", b.stored("t"), messages)
	b.call("POST", "/v1/topics/t/groups/workers/receive?limit=10&lease=1h&worker=w", "", nil)
}

// viewing returns a run that loads a page 200 times, one after the other.
func (b *broker) viewing(path, shows string) func() sample {
	return func() sample {
		c := b.connect()
		defer c.close()
		latencies := make([]time.Duration, 200)
		for i := range latencies {
			began := time.Now()
			page := c.do("GET", path, "", nil)
			latencies[i] = time.Since(began)
			if !bytes.Contains(page, []byte(shows)) {
				b.lab.fail(fmt.Errorf("%s does not show %q", path, shows))
			}
		}
		return sample{}.withLatencies(latencies)
	}
}
