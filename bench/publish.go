package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

func running(workers int, w worker) func() sample { return func() sample { return run(workers, w) } }

// throughCheckpoint is a run so long that it pays for a checkpoint of its own.
func throughCheckpoint(w worker) func() sample {
	return func() sample { return runFor(10*time.Second, 64, w) }
}

// nearBoundary leaves the first log file so little room that the runs cross its end.
func (b *broker) nearBoundary(room int64) {
	var store struct {
		Wrote int64 `json:"wrote_position"`
	}
	for ; store.Wrote < 1<<30-room; b.call("GET", "/v1/store", "", &store) {
		b.fill("filler", max(int(1<<30-room-store.Wrote)/1200/1000, 1)*1000)
	}
}

// throughNetHTTP is publishing with Go's own client, which takes far more of the shared cores.
func (b *broker) throughNetHTTP(topic string) worker {
	return func() (step, func()) {
		client := &http.Client{Transport: &http.Transport{}}
		return func() int {
			reply, err := client.Post("http://"+b.addr+"/v1/topics/"+topic+"/messages", "application/json", bytes.NewReader(message))
			b.lab.check(err)
			_, err = io.Copy(io.Discard, reply.Body)
			b.lab.check(err)
			b.lab.check(reply.Body.Close())
			return 1 // stored counts them afterwards
		}, client.CloseIdleConnections
	}
}

func manyConnections(l *lab) {
	b, empty, redis, nats, natsAlways := l.startBroker(), l.startEmpty(), l.startRedis(), l.startNATS(""), l.startNATS("sync_interval: always")
	b.nearBoundary(100 << 20)
	s := alternate(
		running(64, b.publishing("t")), running(64, redis.publishing("t", 1)), running(64, nats.publishing(1)),
		running(64, natsAlways.publishing(1)), running(64, empty.publishing("t")), running(64, b.throughNetHTTP("t")),
	)
	l.verify("KeelMQ", b.stored("t"), total(s[0], s[5]))
	l.verify("Redis", redis.stored("t"), total(s[1]))
	l.verify("NATS", nats.stored()+natsAlways.stored(), total(s[2], s[3]))
	const work = "durable publish, 64 connections"
	row(work, rate, s[0], "Redis, always", s[1], atLeast(1))
	row("", rate, s[0], "NATS, default (no flush)", s[2], atLeast(1))
	row("", rate, s[0], "NATS, always", s[3], target{})
	row("", rate, s[0], "empty handler", s[4], atLeast(0.6))
	row("the same through Go's net/http client", rate, s[5], "Redis, always", s[1], target{})
}

func oneConnection(l *lab) {
	b, redis := l.startBroker(), l.startRedis()
	b.nearBoundary(10 << 20)
	s := alternate(running(1, b.publishing("t")), running(1, redis.publishing("t", 1)), running(1, l.device))
	l.verify("KeelMQ", b.stored("t"), total(s[0]))
	l.verify("Redis", redis.stored("t"), total(s[1]))
	row("durable publish, 1 connection", rate, s[0], "Redis, always", s[1], atLeast(1))
	row("", rate, s[0], "the device: write and flush", s[2], target{})
}

func batches(l *lab) {
	b, redis, nats := l.startBroker(), l.startRedis(), l.startNATS("")
	s := alternate(
		running(16, b.ingesting("t")), running(16, redis.publishing("t", 100)),
		running(16, b.posting("/v1/topics/t/batch", jsonType, batchBody(), 100)), running(16, nats.publishing(100)),
	)
	l.verify("KeelMQ", b.stored("t"), total(s[0], s[2]))
	l.verify("Redis", redis.stored("t"), total(s[1]))
	l.verify("NATS", nats.stored(), total(s[3]))
	row("durable `ingest` of 100, 16 connections", rate, s[0], "Redis, always", s[1], atLeast(2.5))
	row("", rate, s[0], "NATS, default (no flush)", s[3], target{})
	row("durable `batch` of 100", rate, s[2], "`ingest`", s[0], atLeast(0.6))
}

// keys stores 10 million messages that have both a key and an id in the index, and goes on from there.
func keys(l *lab) {
	const stored = 10_000_000
	b := l.startBroker()
	b.call("PUT", "/v1/topics/t", `{"dedup_from":{"json":"/id"}}`, nil)
	b.fillKeyed("t", stored)
	b.call("PUT", "/v1/topics/t", `{"dedup_from":{}}`, nil)
	var next atomic.Int64
	s := alternate(throughCheckpoint(b.each(func(c *conn) int {
		id := strconv.FormatInt(next.Add(1), 10)
		c.do("POST", "/v1/topics/t/messages?key=order-"+id, jsonType+"Idempotency-Key: request-"+id+"\r\n", message)
		return 1
	})), throughCheckpoint(b.publishing("t")))
	l.verify("KeelMQ", b.stored("t"), stored+total(s...))
	row("64 connections with key and idempotency key, 10 million of each stored", rate, s[0], "without", s[1], atLeast(0.8))
}

func manyTopics(l *lab) {
	const topics = 10_000
	many, one := l.startBroker(), l.startBroker()
	paths := make([]string, topics)
	many.times(topics, 64, func(c *conn, i int) {
		paths[i] = fmt.Sprint("/v1/topics/t", i, "/messages")
		c.do("PUT", fmt.Sprint("/v1/topics/t", i), "", nil)
	})
	s := alternate(throughCheckpoint(many.each(func(c *conn) int {
		c.do("POST", paths[rand.IntN(topics)], jsonType, message)
		return 1
	})), throughCheckpoint(one.publishing("t")))
	stored := 0
	for i := range topics {
		stored += many.stored(fmt.Sprint("t", i))
	}
	l.verify("KeelMQ", stored+one.stored("t"), total(s...))
	row("64 connections over 10,000 topics", rate, s[0], "one topic", s[1], atLeast(0.8))
}

func modes(l *lab) {
	names := []string{"`SYNC_FLUSH`, pool", "`SYNC_FLUSH`, mmap", "`ASYNC_FLUSH`, pool", "`ASYNC_FLUSH`, mmap"}
	var brokers []*broker
	for i := range names {
		brokers = append(brokers, l.startBroker("FLUSH_DISK_TYPE="+[]string{"SYNC_FLUSH", "ASYNC_FLUSH"}[i/2], fmt.Sprint("TRANSIENT_POOL=", i%2 == 0)))
	}
	compare := func(work string, workers int, load func(*broker, string) worker) {
		var sides []func() sample
		topic := fmt.Sprint("t", workers)
		for _, b := range brokers {
			sides = append(sides, func() sample {
				defer b.call("POST", "/v1/store/flush", "", nil)
				return run(workers, load(b, topic))
			})
		}
		s := alternate(sides...)
		for i, b := range brokers {
			if l.verify(names[i], b.stored(topic), total(s[i])); i > 0 {
				row(work+": "+names[i], rate, s[i], "the default", s[0], target{})
			}
		}
	}
	compare("1 connection", 1, (*broker).publishing)
	compare("64 connections", 64, (*broker).publishing)
	compare("`ingest` of 100", 16, (*broker).ingesting)
}
