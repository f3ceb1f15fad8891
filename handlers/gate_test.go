package handlers

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/keelmq/keelmq/internal/problem"
)

func TestTheGateAnswersDuringRecovery(t *testing.T) {
	behind := start(t, setup{})
	gate := NewGate()
	n := *behind
	n.server = httptest.NewServer(gate)
	defer n.server.Close()

	n.do("GET /healthz", "").want(http.StatusOK)
	n.do("GET /readyz", "").wantProblem(http.StatusServiceUnavailable, problem.BrokerBusy, "starting")
	gate.Progress(1<<20, 4<<20)
	p := n.do("POST /v1/topics/t/messages", "x").wantProblem(http.StatusServiceUnavailable, problem.BrokerBusy, "1 MiB of 4 MiB", "25%")
	equal(t, "outcome", p.Outcome, problem.NotStored)

	gate.Open(behind.mux)
	n.do("GET /readyz?writes=true", "").want(http.StatusOK)
	n.wantEmpty()
}

func TestADrainingBrokerLivesButIsNotReady(t *testing.T) {
	n := start(t, setup{})
	n.broker.Drain()
	n.do("HEAD /healthz", "").want(http.StatusOK)
	n.do("GET /readyz", "").wantProblem(http.StatusServiceUnavailable, problem.ShuttingDown)
	p := n.do("POST /v1/topics/t/messages", "x").wantProblem(http.StatusServiceUnavailable, problem.ShuttingDown)
	equal(t, "outcome", p.Outcome, problem.NotStored)
}
