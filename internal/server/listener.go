package server

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/keelmq/keelmq/internal/uptime"
)

const (
	maxConnections = 32_768
	storeFiles     = 4096 // descriptors left to the store, or half of a low limit

	idleGrace = time.Second     // for a new connection to send its request
	busyGrace = 3 * time.Minute // longer than a request may wait for a message and for a flush
	roomPoll  = 10 * time.Millisecond
)

// Listener caps the number of connections.
//
// Without a cap, clients could take every descriptor, and the store would fail
// at its next file. A cap that only stopped accepting would let connections
// that do nothing shut everyone out. So at the cap a newcomer takes the place
// of the connection that has been without a request for longest. If there is
// none, it takes that of the oldest request past BusyGrace, which is a stream
// that will resume or a very slow transfer. Until then it waits.
type Listener struct {
	net.Listener

	// NewListener sets these. They may be changed until the first Accept.
	Cap                  int
	IdleGrace, BusyGrace time.Duration

	log    zerolog.Logger
	closed atomic.Bool

	mu   sync.Mutex
	open map[*connection]struct{} // len(open) <= Cap
}

type connection struct {
	*net.TCPConn

	listener *Listener
	since    atomic.Int64 // by uptime.Now(), when its state last changed; negated while it has a request
}

// NewListener caps a TCP listener to fit the process's file limit. It needs a server from New.
func NewListener(tcp net.Listener, log zerolog.Logger) *Listener {
	files := syscall.Rlimit{Cur: 256}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // else the lowest usual limit stands
	return &Listener{
		Listener: tcp, Cap: int(min(files.Cur-min(files.Cur/2, storeFiles), maxConnections)),
		IdleGrace: idleGrace, BusyGrace: busyGrace, open: map[*connection]struct{}{},
		log: log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
	}
}

// Accept returns the next connection once there is room for it.
func (l *Listener) Accept() (net.Conn, error) {
	tcp, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &connection{TCPConn: tcp.(*net.TCPConn), listener: l}
	for !l.add(c) {
		l.log.Warn().Int("max_connections", l.Cap).Msg("connections are at their cap, so idle ones are closed and new ones may wait")
		if victim := l.victim(); victim != nil {
			_ = victim.Close() // it may have closed meanwhile
			continue
		}
		if time.Sleep(roomPoll); l.closed.Load() {
			_ = tcp.Close()
			return nil, net.ErrClosed
		}
	}
	return c, nil
}

// Close also ends an Accept that waits for room.
func (l *Listener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}

func (l *Listener) add(c *connection) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) == l.Cap {
		return false
	}
	c.since.Store(uptime.Now())
	l.open[c] = struct{}{}
	return true
}

// victim returns the connection that should make room, or nil.
func (l *Listener) victim() *connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	var idle, busy *connection
	idleSince, busySince := uptime.Now()-int64(l.IdleGrace), uptime.Now()-int64(l.BusyGrace)
	for c := range l.open {
		switch since := c.since.Load(); {
		case since > 0 && since < idleSince:
			idle, idleSince = c, since
		case since < 0 && -since < busySince:
			busy, busySince = c, -since
		}
	}
	if idle != nil {
		return idle
	}
	return busy
}

func (c *connection) Close() error {
	err := c.TCPConn.Close()
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	delete(c.listener.open, c)
	return err
}

// noteState is the server's ConnState. A connection turns active only once a
// request's headers are in, so one that stalls before that counts as idle.
func noteState(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if c, ok := conn.(*connection); ok && state == http.StateActive {
		c.since.Store(-uptime.Now())
	} else if ok {
		c.since.Store(uptime.Now())
	}
}
