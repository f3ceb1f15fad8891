package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// conn is one HTTP/1.1 connection. The load shares its cores with the server,
// so like wrk it does no more than the protocol needs.
type conn struct {
	lab     *lab
	socket  net.Conn
	reader  *bufio.Reader
	headers string // sent with every request
	out     []byte
	body    []byte
}

func (s *server) dial(headers string) *conn {
	socket, err := net.Dial("tcp", s.addr)
	s.lab.check(err)
	return &conn{lab: s.lab, socket: socket, reader: bufio.NewReader(socket), headers: headers}
}

func (c *conn) close() { _ = c.socket.Close() } // nothing is left to send

func (c *conn) send(method, path, headers string, body []byte) {
	b := append(append(append(c.out[:0], method...), ' '), path...)
	b = append(append(append(b, " HTTP/1.1\r\nHost: localhost\r\n"...), c.headers...), headers...)
	b = strconv.AppendInt(append(b, "Content-Length: "...), int64(len(body)), 10)
	c.out = append(append(b, "\r\n\r\n"...), body...)
	_, err := c.socket.Write(c.out)
	c.lab.check(err)
}

// receive returns a reply. Its body lives until the next.
func (c *conn) receive() (status int, body []byte) {
	size := -1
	for {
		line, err := c.reader.ReadSlice('\n')
		c.lab.check(err)
		if status == 0 {
			status, _ = strconv.Atoi(string(line[9:12]))
		} else if value, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			size, _ = strconv.Atoi(string(bytes.TrimSpace(value)))
		} else if len(line) == 2 {
			break
		}
	}
	var err error
	if size >= 0 || status == 204 {
		c.body = slices.Grow(c.body[:0], max(size, 0))[:max(size, 0)]
		_, err = io.ReadFull(c.reader, c.body)
	} else if c.body, err = io.ReadAll(httputil.NewChunkedReader(c.reader)); err == nil {
		_, err = c.reader.Discard(2)
	}
	c.lab.check(err)
	return status, c.body
}

// do makes a request that must succeed.
func (c *conn) do(method, path, headers string, body []byte) []byte {
	c.send(method, path, headers, body)
	status, reply := c.receive()
	if status/100 != 2 {
		c.lab.fail(fmt.Errorf("%s %s: %d %s", method, path, status, reply))
	}
	return reply
}

// insist is do for setting up, where the broker may push back.
func (c *conn) insist(method, path, headers string, body []byte) {
	c.lab.await(path, func() bool {
		c.send(method, path, headers, body)
		status, reply := c.receive()
		if status == 503 && bytes.Contains(reply, []byte("not_stored")) {
			time.Sleep(50 * time.Millisecond)
			return false
		} else if status/100 != 2 {
			c.lab.fail(fmt.Errorf("%s %s: %d %s", method, path, status, reply))
		}
		return true
	})
}

// wantSilence ends the benchmark if a reply has come.
func (c *conn) wantSilence() {
	raw, err := c.socket.(*net.TCPConn).SyscallConn()
	c.lab.check(err)
	c.lab.check(raw.Control(func(fd uintptr) {
		if n, _, _ := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT); n >= 0 {
			c.lab.fail(errors.New("a request that should wait was answered"))
		}
	}))
}
