package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"time"
)

const idleReaders = 5000

// idle compares publishing with and without readers that wait on other topics.
func idle(l *lab) {
	b := l.startBroker()
	publish := func() sample { return run(64, b.publishing("busy")) }
	b.times(idleReaders, 64, func(c *conn, i int) { c.do("PUT", fmt.Sprint("/v1/topics/idle", i), "", nil) })
	publish()
	var before, each float64
	s := alternate(func() sample {
		if before == 0 {
			before = b.anonymousMemory()
		}
		var polls []*conn
		for i := range idleReaders {
			c := b.connect()
			defer c.close()
			if i%2 == 0 {
				polls = append(polls, c)
			}
			c.send("GET", fmt.Sprint("/v1/topics/idle", i, []string{"/messages?wait=60s", "/events"}[i%2]), "", nil)
		}
		time.Sleep(500 * time.Millisecond) // for the broker to take them all
		defer func() { each = max(each, (b.anonymousMemory()-before)/idleReaders) }()
		s := publish()
		for _, c := range polls {
			c.wantSilence()
		}
		return s
	}, func() sample {
		time.Sleep(500 * time.Millisecond) // and to drop them
		return publish()
	})
	row("publish beside 5,000 idle polls and streams", rate, s[0], "without them", s[1], atLeast(0.9))
	sizeRow("memory for each of them, at the peak", each, "limit", 64<<10, atMost(1))
}

// wakeUp compares how soon a waiting reader has a message with how soon its publisher has the reply.
func wakeUp(l *lab) {
	b := l.startBroker()
	var publishes, reads []sample
	offset := 0
	for range *rounds {
		publisher, reader := b.connect(), b.connect()
		var published, read []time.Duration
		for range 300 {
			reader.send("GET", fmt.Sprintf("/v1/topics/t/messages?offset=%d&wait=10s", offset), "", nil)
			offset++
			time.Sleep(time.Millisecond) // for the poll to arrive first
			began, had := time.Now(), make(chan time.Duration)
			go func() {
				if _, page := reader.receive(); !bytes.Contains(page, []byte(`"body"`)) {
					l.fail(fmt.Errorf("a poll got %s", page))
				}
				had <- time.Since(began)
			}()
			publisher.do("POST", "/v1/topics/t/messages", jsonType, message)
			published = append(published, time.Since(began))
			read = append(read, <-had)
		}
		publisher.close()
		reader.close()
		publishes, reads = append(publishes, sample{}.withLatencies(published)), append(reads, sample{}.withLatencies(read))
	}
	row("a waiting reader has its message, p50", p50, reads, "the publisher has its reply", publishes, atMost(2))
}

// lookUps compares look-ups by key and by time in two brokers, one with ten times the data.
func lookUps(l *lab) {
	var byKey, byTime []func() sample
	for _, n := range []int{10_000_000, 1_000_000} {
		b, began := l.startBroker(), time.Now()
		b.fillKeyed("t", n)
		took := time.Since(began) * 9 / 10
		finding := func(path func() string) func() sample {
			return func() sample {
				return run(1, b.each(func(c *conn) int {
					if page := c.do("GET", path(), "", nil); !bytes.Contains(page, []byte(`"body"`)) {
						l.fail(fmt.Errorf("a look-up got %s", page))
					}
					return 1
				}))
			}
		}
		byKey = append(byKey, finding(func() string { return fmt.Sprint("/v1/topics/t/search?key=k", rand.IntN(n)) }))
		byTime = append(byTime, finding(func() string {
			return "/v1/topics/t/messages?limit=1&since=" + began.Add(rand.N(took)).UTC().Format(time.RFC3339Nano)
		}))
	}
	s := alternate(append(byKey, byTime...)...)
	row("search by key in 10 million, p50", p50, s[0], "in 1 million", s[1], atMost(2))
	row("fetch from a time in 10 million, p50", p50, s[2], "in 1 million", s[3], atMost(2))
}

// delays measures the memory of a broker with a million pending delays.
func delays(l *lab) {
	const n = 1_000_000
	b := l.startBroker()
	var peak float64
	b.times(n, 64, func(c *conn, i int) {
		c.insist("POST", fmt.Sprintf("/v1/topics/t/messages?durable=false&delay=%ds", 3600+rand.IntN(86400)), "", []byte("later"))
		if i%100_000 == 99_999 {
			peak = max(peak, b.anonymousMemory())
		}
	})
	for range 110 { // through the next checkpoint
		time.Sleep(100 * time.Millisecond)
		peak = max(peak, b.anonymousMemory())
	}
	var topic struct{ Delayed int }
	b.call("GET", "/v1/topics/t", "", &topic)
	l.verify("delays", topic.Delayed, n)
	sizeRow("peak memory with a million pending delays", peak, "limit", 128<<20, atMost(1))
}
