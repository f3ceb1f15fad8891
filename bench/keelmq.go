package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	jsonType   = "Content-Type: application/json\r\n"
	ndjsonType = "Content-Type: application/x-ndjson\r\n"
)

// message is 1 KiB of JSON, with as many quotes as an event of a log has.
var message = func() []byte {
	b := []byte(`{"id":123456`)
	for i := 0; len(b) < 960; i++ {
		b = fmt.Appendf(b, `,"field_%02d":"the quick brown fox %06d"`, i, i*7919)
	}
	b = append(b, `,"pad":"`...)
	return append(append(b, strings.Repeat("x", 1022-len(b))...), `"}`...)
}()

func lines(n int) []byte { return bytes.Repeat(append(bytes.Clone(message), '\n'), n) }

// broker is a KeelMQ process.
type broker struct {
	*server
	headers string // what each request needs
	async   bool   // its replies are not durable
	groups  int    // how many the benchmark has made
}

// startBroker starts KeelMQ with its defaults, but for settings such as "RETENTION=1h".
func (l *lab) startBroker(settings ...string) *broker {
	b := l.newBroker(l.path("keelmq"), settings...)
	b.start()
	return b
}

func (l *lab) newBroker(program string, settings ...string) *broker {
	b := &broker{server: l.newServer(), async: slices.Contains(settings, "FLUSH_DISK_TYPE=ASYNC_FLUSH")}
	b.args = []string{program}
	for _, setting := range append(settings, "ADDR="+b.addr, "DATA_DIR="+b.dir) {
		b.env = append(b.env, "KEELMQ_"+setting)
	}
	return b
}

// start returns once the broker is ready.
func (b *broker) start() {
	b.server.start()
	b.awaitReady()
}

func (b *broker) awaitReady() {
	c := b.connect()
	defer c.close()
	b.lab.await("the broker to be ready", func() bool {
		c.send("GET", "/readyz", "", nil)
		status, _ := c.receive()
		return status == 200
	})
}

func (b *broker) connect() *conn { return b.dial(b.headers) }

// call makes one request, and decodes its reply into reply unless that is nil.
func (b *broker) call(method, path, body string, reply any) {
	c := b.connect()
	defer c.close()
	if text := c.do(method, path, "", []byte(body)); reply != nil {
		b.lab.check(json.Unmarshal(text, reply))
	}
}

// each makes a worker of a step that needs only a connection.
func (b *broker) each(do func(*conn) int) worker {
	return func() (step, func()) {
		c := b.connect()
		return func() int { return do(c) }, c.close
	}
}

// posting is a worker that sends one body again and again, which holds so many messages.
func (b *broker) posting(path, headers string, body []byte, messages int) worker {
	return b.each(func(c *conn) int {
		if reply := c.do("POST", path, headers, body); bytes.Contains(reply, []byte(`"durable":false`)) != b.async {
			b.lab.fail(fmt.Errorf("POST %s got %s", path, reply))
		}
		return messages
	})
}

func (b *broker) publishing(topic string) worker {
	return b.posting("/v1/topics/"+topic+"/messages", jsonType, message, 1)
}

func (b *broker) ingesting(topic string) worker {
	return b.posting("/v1/topics/"+topic+"/ingest", ndjsonType, lines(100), 100)
}

// stored returns how many messages a topic has had.
func (b *broker) stored(topic string) (n int) {
	var reply struct {
		Offsets []struct {
			End int `json:"end_offset"`
		}
	}
	b.call("GET", "/v1/topics/"+topic, "", &reply)
	for _, q := range reply.Offsets {
		n += q.End
	}
	return n
}

// times calls do for each number below n, over so many connections.
func (b *broker) times(n, connections int, do func(c *conn, i int)) {
	var next atomic.Int64
	var wg sync.WaitGroup
	for range connections {
		wg.Go(func() {
			c := b.connect()
			defer c.close()
			for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
				do(c, i)
			}
		})
	}
	wg.Wait()
}

// fill stores n messages of 1 KiB, which must be whole thousands.
func (b *broker) fill(topic string, n int) {
	body := lines(1000)
	b.times(n/1000, 4, func(c *conn, _ int) { c.insist("POST", "/v1/topics/"+topic+"/ingest", ndjsonType, body) })
}

// fillKeyed stores n small messages, likewise, with the keys "k0", "k1" and so on.
func (b *broker) fillKeyed(topic string, n int) {
	b.times(n/1000, 4, func(c *conn, i int) {
		var body []byte
		for key := range 1000 {
			body = fmt.Appendf(body, "{\"id\":\"k%d\"}\n", i*1000+key)
		}
		c.insist("POST", "/v1/topics/"+topic+"/ingest?key_from=/id", ndjsonType, body)
	})
}
