package handlers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/server"
)

// behind returns the node as a second server serves it, once begin has started that.
func (n *node) behind(begin func(*httptest.Server)) *node {
	other := *n
	other.server = httptest.NewUnstartedServer(nil)
	other.server.Config = server.New(n.mux, zerolog.Nop())
	other.server.Config.ReadTimeout = n.api.stall
	begin(other.server)
	n.t.Cleanup(other.server.Close)
	return &other
}

func capped(t *testing.T, most int, busyGrace time.Duration) *node {
	t.Helper()
	return start(t, setup{}).behind(func(s *httptest.Server) {
		l := server.NewListener(s.Listener, zerolog.Nop())
		l.Cap, l.IdleGrace, l.BusyGrace = most, 200*time.Millisecond, busyGrace
		s.Listener = l
		s.Start()
		s.Client().Timeout = patience
	})
}

func TestAtTheCapAnIdleConnectionMakesRoomBeforeAStream(t *testing.T) {
	n := capped(t, 2, time.Hour)
	stream := n.follow("", "")
	idle := n.dial("GET /healthz", 0)
	idle.reply().want(http.StatusOK)
	idle.send("GET /healthz HTTP/1.1\r\nHost: never-finis")
	n.do("POST /v1/topics/t/messages", "x").want(http.StatusCreated)
	_, err := idle.Read(make([]byte, 1))
	equal(t, "the idle connection", err, io.EOF)
	stream.next()
	stream.want("x")
}

func TestAtTheCapRequestsThatNeverEndLockNobodyOutForGood(t *testing.T) {
	n := capped(t, 1, 300*time.Millisecond)
	stream := n.follow("", "")
	n.do("GET /healthz", "").want(http.StatusOK)
	_, err := io.ReadAll(stream.lines)
	equal(t, "the stream's end", err, io.ErrUnexpectedEOF)
}

func TestDeadlinesHoldOverHTTP2(t *testing.T) {
	ended := make(chan string, 16)
	n := start(t, setup{api: func(a *api) {
		a.stall, a.Observe = 400*time.Millisecond, func(route string, _ int) { ended <- route }
	}}).behind(func(s *httptest.Server) {
		s.EnableHTTP2 = true
		s.StartTLS()
		s.Client().Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}
	})
	stream := n.follow("", "")
	stream.next()

	for range 2 { // so the quiet stream outlives its first deadlines for certain
		body, sender := io.Pipe()
		go io.WriteString(sender, "half") //nolint:errcheck // the reply counts what arrived
		got := n.stream("POST /v1/topics/t/messages", body)
		got.wantProblem(http.StatusRequestTimeout, problem.RequestTimeout, "after 4 bytes")
		equal(t, "protocol", got.Proto, "HTTP/2.0")
		must(t, sender.Close())
	}
	n.do("POST /v1/topics/t/messages", "x").want(http.StatusCreated)
	stream.want("x")

	n.do("POST /v1/topics/big/messages", strings.Repeat("x", 1<<20)).want(http.StatusCreated)
	unread, err := n.server.Client().Do(n.request("GET /v1/topics/big/messages/0/body", nil))
	must(t, err)
	defer unread.Body.Close()
	await(t, "the stalled reader is dropped", func() bool { return len(ended) > 0 && strings.HasSuffix(<-ended, "/body") })
	_, err = io.ReadAll(unread.Body)
	equal(t, "half a reply passes for a whole one", err == nil, false)
}
