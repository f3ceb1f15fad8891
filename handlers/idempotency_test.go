package handlers

import (
	"net/http"
	"strings"
	"testing"

	"github.com/keelmq/keelmq/internal/problem"
)

func TestARepeatedKeyStoresNothing(t *testing.T) {
	n := start(t, setup{})
	n.do(postMessage, "a", `Idempotency-Key: k"1`).wantBody(http.StatusCreated, `{"topic":"t","queue":0,"offset":0,"durable":true,"duplicate":false}`)
	n.do(postMessage, "a", `Idempotency-Key: "k\"1"`).wantBody(http.StatusCreated, `{"topic":"t","queue":0,"offset":0,"durable":true,"duplicate":true}`)
	n.do(postMessage, "other", `Idempotency-Key: k"1`).wantProblem(http.StatusUnprocessableEntity, problem.IdempotencyKeyReused)
	for _, duplicate := range []string{"false", "true"} {
		n.do("POST /v1/topics/t/batch", `{"messages":[{"body":"b"},{"body":"c"}]}`, "Idempotency-Key: k2").
			wantBody(http.StatusCreated, `{"durable":true,"duplicate":`+duplicate+`,"results":[{"queue":0,"offset":1},{"queue":0,"offset":2}]}`)
	}
	n.do("POST /v1/topics/t/batch", `{"messages":[{"body":"b"}]}`, "Idempotency-Key: k2").wantProblem(http.StatusUnprocessableEntity, problem.IdempotencyKeyReused)
	equal(t, "stored", n.fetch("t", "").bodies(), "a b c")
}

func TestABadKeyIsRefused(t *testing.T) {
	n := start(t, setup{})
	for _, request := range []string{postMessage, "POST /v1/topics/t/batch"} {
		const body = `{"messages":[{"body":"a"}]}`
		for key, cause := range map[string]string{"": "empty", `""`: "empty", `"a`: "quote", `"a", "b"`: "quote", `"\n"`: "quote", strings.Repeat("k", 1025): "1024"} {
			n.do(request, body, "Idempotency-Key: "+key).wantProblem(http.StatusBadRequest, problem.InvalidRequest, cause)
		}
		n.do(request, body, "Idempotency-Key: a", "Idempotency-Key: a").wantProblem(http.StatusBadRequest, problem.InvalidRequest, "more than once")
	}
	n.wantEmpty()
}

func FuzzUnquoteKey(f *testing.F) {
	for _, seed := range []string{`k`, `"k"`, `"\"\\"`, `"\`, `"a"b`} {
		f.Add(seed)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	f.Fuzz(func(t *testing.T, value string) {
		if key, sound := unquoteKey(value); sound && key != value {
			equal(t, "quoted again", `"`+escape(key)+`"`, value)
		}
		key, _ := unquoteKey(`"` + escape(value) + `"`)
		equal(t, "unquoted", key, value)
	})
}
