package handlers

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keelmq/keelmq/internal/problem"
)

func TestTheGateAnswersDuringRecovery(t *testing.T) {
	behind := start(t, setup{})
	gate := NewGate()
	gate.hold = time.Millisecond
	n := *behind
	n.server = httptest.NewServer(gate)
	defer n.server.Close()

	n.do("GET /healthz", "").want(http.StatusOK)
	n.do("GET /readyz", "").wantProblem(http.StatusServiceUnavailable, problem.BrokerBusy, "starting")
	gate.Progress(1<<20, 4<<20)
	p := n.do("POST /v1/topics/t/messages", "x").wantProblem(http.StatusServiceUnavailable, problem.BrokerBusy, "1 MiB of 4 MiB", "25%")
	equal(t, "outcome of a publish, which may be a repeat by its key or its topic's dedup_from", p.Outcome, problem.Unknown)
	p = n.do("PUT /v1/topics/t", "").wantProblem(http.StatusServiceUnavailable, problem.BrokerBusy)
	equal(t, "outcome of another write", p.Outcome, problem.NotStored)

	gate.Open(behind.mux, behind.broker)
	n.do("GET /readyz?writes=true", "").want(http.StatusOK)
	n.wantEmpty()
}

func TestTheGateHoldsARequestForASecond(t *testing.T) {
	for recovery, status := range map[time.Duration]int{900 * time.Millisecond: http.StatusNotFound, time.Minute: http.StatusServiceUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			gate, w, began := NewGate(), httptest.NewRecorder(), time.Now()
			defer time.AfterFunc(recovery, func() { gate.Open(http.NotFoundHandler(), nil) }).Stop()
			gate.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, healthPath, nil))
			equal(t, "the hold of a health probe", time.Since(began), 0)
			gate.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/v1/topics", nil))
			equal(t, "status", w.Code, status)
			equal(t, "the hold", time.Since(began), min(recovery, time.Second))
		})
	}
}

func TestADrainingBrokerLivesButIsNotReady(t *testing.T) {
	n := start(t, setup{})
	n.broker.Drain()
	n.do("HEAD /healthz", "").want(http.StatusOK)
	n.do("GET /readyz", "").wantProblem(http.StatusServiceUnavailable, problem.ShuttingDown)
	p := n.do("POST /v1/topics/t/messages", "x").wantProblem(http.StatusServiceUnavailable, problem.ShuttingDown)
	equal(t, "outcome", p.Outcome, problem.NotStored)
}
