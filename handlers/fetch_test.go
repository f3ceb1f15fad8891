package handlers

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/keelmq/keelmq/internal/problem"
)

func TestFetchStartsAndStopsWhereItIsAsked(t *testing.T) {
	n := start(t, setup{})
	for i := range 6 {
		n.do(fmt.Sprintf("POST /v1/topics/t/messages?tag=%c", 'a'+i%3), fmt.Sprint(i)).want(http.StatusCreated)
	}
	for query, want := range map[string]string{
		"":                 "0 1 2 3 4 5 > 6",
		"offset=2&limit=2": "2 3 > 4",
		"offset=6":         " > 6",
		"tail=2":           "4 5 > 6",
		"tail=0":           " > 6",
		"tail=1000&tag=":   "0 1 2 3 4 5 > 6",
		"tag=a,b":          "0 1 3 4 > 6",
		"tag=a,+b,":        "0 1 3 4 > 6",
		"tag=none":         " > 6",
		"max_bytes=1&":     "0 > 1",
	} {
		p := n.fetch("t", query)
		equal(t, query, fmt.Sprint(p.bodies(), " > ", p.NextOffset), want)
	}
	p := n.do("GET /v1/topics/t/messages?offset=7", "").wantProblem(http.StatusRequestedRangeNotSatisfiable, problem.OffsetOverflow)
	equal(t, "end_offset", *p.EndOffset, 6)
	n.do("GET /v1/topics/t/messages/6", "").wantProblem(http.StatusNotFound, problem.MessageNotFound)
}

func TestEveryBodyComesBackByteForByte(t *testing.T) {
	n := start(t, setup{})
	bodies := []string{
		"", "\ufeffmark\r\n", "\xff", "cut \xe2\x82",
		strings.Repeat("😀\"é", 50_000),        // pieces end inside characters
		strings.Repeat("\x01", 200_000),       // grows the most
		strings.Repeat("\xfe\x00ab", 100_001), // base64 across chunks
	}
	for i, body := range bodies {
		n.do("POST /v1/topics/t/messages", body).want(http.StatusCreated)
		raw := n.do(fmt.Sprintf("GET /v1/topics/t/messages/%d/body", i), "").want(http.StatusOK)
		equal(t, "raw body", string(raw.body), body)
		equal(t, "Content-Length", raw.ContentLength, int64(len(body)))
		equal(t, "Content-Type", raw.Header.Get("Content-Type"), "application/octet-stream")
	}
	messages := n.fetch("t", "").Messages
	for i, want := range bodies {
		if messages[i].Encoding == "base64" {
			want = base64.StdEncoding.EncodeToString([]byte(want))
		}
		equal(t, "fetched body", messages[i].Body, want)
	}
}

func TestAnOrdinaryPageHasAContentLength(t *testing.T) {
	n := start(t, setup{})
	n.do("POST /v1/topics/t/messages", strings.Repeat("x", 100<<10)).want(http.StatusCreated)
	got := n.do("GET /v1/topics/t/messages", "")
	equal(t, "GET", got.ContentLength, int64(len(got.body)))
	equal(t, "HEAD", n.do("HEAD /v1/topics/t/messages", "").ContentLength, int64(len(got.body)))
}

func TestARawBodyCannotRunInABrowser(t *testing.T) {
	n := start(t, setup{})
	n.do("POST /v1/topics/t/messages", "<script>1</script>", "Content-Type: text/html").want(http.StatusCreated)
	header := n.do("GET /v1/topics/t/messages/0/body", "").Header
	equal(t, "type", header.Get("Content-Type"), "text/html")
	equal(t, "sniffing", header.Get("X-Content-Type-Options"), "nosniff")
	equal(t, "policy", header.Get("Content-Security-Policy"), "sandbox; default-src 'none'")
}

func TestFetchStartsAtATimeAndWaitsForAMessage(t *testing.T) {
	n := start(t, setup{})
	poll := n.dial("GET /v1/topics/t/messages?wait=60s&tag=a", 0) // before the topic exists
	n.put("tag=b", "other")
	n.put("tag=a", "wanted")
	equal(t, "the poll", decode[page](poll.reply().want(http.StatusOK)).bodies(), "wanted")
	for query, want := range map[string]string{
		"since=2020-01-01":        "other wanted",
		"since=2200-01-01&wait=0": "",
		"offset=2&wait=0s":        "",
		"offset=1&wait=60s":       "wanted",
	} {
		equal(t, query, n.fetch("t", query).bodies(), want)
	}
	for query, phrase := range map[string]string{
		"wait=61s": "from 0 to 60s", "wait=5": "duration", "since=noon": "time", "offset=0&since=2020-01-01": "offset and since",
	} {
		n.do("GET /v1/topics/t/messages?"+query, "").wantProblem(http.StatusBadRequest, problem.InvalidRequest, phrase)
	}
}
