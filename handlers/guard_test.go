package handlers

import (
	"net/http"
	"strings"
	"testing"

	"github.com/keelmq/keelmq/internal/problem"
)

func TestGuardsOfAnOpenBroker(t *testing.T) {
	cases := []struct {
		headers         string // separated by |
		open, anonymous bool   // whether a publish passes
	}{
		{"Host: localhost:8080", true, true},
		{"Host: LocalHost.", true, true},
		{"Host: [::1]:8080", true, true},
		{"Host: 127.0.0.2", true, true},
		{"Host: broker.example", false, true},
		{"Host: localhost.example:8080", false, true},
		{"Host: 127.0.0.1.example", false, true},
		{"Forwarded: for=192.0.2.1", false, true},
		{"x-forwarded-proto: https", false, true},
		{"Host: localhost:8080|Origin: http://localhost:8080", true, true},
		{"Host: localhost:8080|Origin: http://localhost:3000", false, false},
		{"Origin: null", false, false},
		{"Origin: https://broker.example|Sec-Fetch-Site: same-origin", true, true},
		{"Sec-Fetch-Site: same-site", false, false},
		{"Sec-Fetch-Site: cross-site|Sec-Fetch-Mode: navigate|Sec-Fetch-Dest: document", false, false},
	}
	for _, anonymous := range []bool{false, true} {
		n := start(t, setup{api: func(a *api) { a.AllowAnonymous = anonymous }})
		stored := 0
		for _, c := range cases {
			headers := strings.Split(c.headers, "|")
			got := n.do("POST /v1/topics/t/messages", "x", headers...)
			if anonymous && c.anonymous || !anonymous && c.open {
				equal(t, c.headers, got.StatusCode, http.StatusCreated)
				stored++
				continue
			}
			equal(t, "outcome with "+c.headers, got.wantProblem(http.StatusForbidden, problem.Forbidden).Outcome, problem.NotStored)
			n.do("POST /admin/store/flush", "", headers...).wantProblem(http.StatusForbidden, problem.Forbidden)
			n.do("GET /healthz", "", headers...).want(http.StatusOK)
			n.do("GET /readyz", "", headers...).want(http.StatusOK)
		}
		equal(t, "messages stored", n.fetch("t", "").EndOffset, stored)
	}
}

func TestAnotherOriginMayLinkButNotRead(t *testing.T) {
	n := start(t, setup{})
	const site = "Sec-Fetch-Site: cross-site"
	n.do("GET /admin", "", site, "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: document").want(http.StatusOK)
	n.do("GET /admin", "", site, "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: iframe").want(http.StatusForbidden)
	n.do("GET /v1/topics", "", site, "Sec-Fetch-Mode: no-cors", "Sec-Fetch-Dest: script").want(http.StatusForbidden)
	n.do("GET /v1/topics", "", "Origin: https://other.example").want(http.StatusForbidden)
}
