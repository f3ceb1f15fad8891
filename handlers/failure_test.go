package handlers

import (
	"net/http"
	"strings"
	"testing"

	"github.com/keelmq/keelmq/internal/problem"
)

func TestAWriteThatIsTurnedAwaySaysNotStoredWithOrWithoutARoute(t *testing.T) {
	open, shut := start(t, setup{}), start(t, setup{broker: closed})
	for request, want := range map[string]problem.Outcome{
		"POST /v1/topics/t/messages": problem.NotStored,
		"POST /v1/topics/t/message":  problem.NotStored,
		"PUT /v1/topics/t/messages":  problem.NotStored,
		"PATCH /v1/topics/t":         problem.NotStored,
		"DELETE /v1/topics/t/":       problem.NotStored,
		"GET /v1/topics/t/message":   "",
		"OPTIONS /v1/topics/t":       "",
	} {
		for cause, got := range map[string]reply{
			"forwarded":      open.do(request, "", "X-Forwarded-For: 192.0.2.1", "Idempotency-Key: k"),
			"foreign host":   open.do(request, "", "Host: broker.example"),
			"foreign origin": open.do(request, "", "Origin: https://other.example"),
			"mistaken":       open.do(request+"?unknown=1", ""),
			"no token":       shut.do(request, ""),
		} {
			equal(t, request+", "+cause, decode[problemReply](got).Outcome, want)
		}
	}
	open.wantEmpty()
}

func TestADetailIsReadableAndNeverTakenForAPage(t *testing.T) {
	got := start(t, setup{broker: closed}).do("GET /v1/topics", "").want(http.StatusUnauthorized)
	equal(t, "the hint is as written", strings.Contains(string(got.body), "Bearer <token>"), true)
	equal(t, "sniffing", got.Header.Get("X-Content-Type-Options"), "nosniff")
}
