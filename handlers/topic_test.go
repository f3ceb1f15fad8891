package handlers

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/keelmq/keelmq/internal/problem"
)

func TestPutChangesOnlyTheFieldsGiven(t *testing.T) {
	n := start(t, setup{})
	for _, step := range []struct{ body, want string }{
		{``, "1 7d []"},
		{`{"queues":3,"retention":"36h"}`, "3 1d12h []"},
		{`{"keep_headers":["x-github-*"],"retention":null}`, "3 1d12h [x-github-*]"},
		{" \r\n", "3 1d12h [x-github-*]"},
		{`{"keep_headers":[],"retention":0}`, "3 7d []"},
	} {
		put := n.do("PUT /v1/topics/orders", step.body, "Content-Type: application/x-www-form-urlencoded").want(http.StatusOK)
		topic := decode[topicReply](put)
		equal(t, "after "+step.body, fmt.Sprint(topic.Queues, " ", topic.Retention, " ", topic.KeepHeaders), step.want)
		equal(t, "GET", string(n.do("GET /v1/topics/orders", "").body), string(put.body))
	}
	n.do("PUT /v1/topics/orders", `{"queues":2}`).wantProblem(http.StatusConflict, problem.Conflict, "queues")
}

func TestATopicMadeAgainStartsEmpty(t *testing.T) {
	n := start(t, setup{})
	n.do("POST /v1/topics/t/messages", "old").want(http.StatusCreated)
	old := decode[topicReply](n.do("GET /v1/topics/t", ""))
	equal(t, "offsets", old.Offsets[0], queueReply{EndOffset: 1})

	n.do("DELETE /v1/topics/t", "").wantBody(http.StatusNoContent, "")
	for _, request := range []string{"GET /v1/topics/t", "DELETE /v1/topics/t", "GET /v1/topics/t/messages", "GET /v1/topics/t/messages/0/body"} {
		n.do(request, "").wantProblem(http.StatusNotFound, problem.TopicNotFound)
	}
	if again := decode[topicReply](n.do("PUT /v1/topics/t", "")); again.ID == old.ID || again.Offsets[0].EndOffset != 0 {
		t.Errorf("the topic came back as %+v", again)
	}
}

func TestTopicsAreListedInPages(t *testing.T) {
	n := start(t, setup{})
	for i := range 18 {
		n.do(fmt.Sprintf("PUT /v1/topics/t%02d", 17-i), `{"queues":1024}`).want(http.StatusOK)
	}
	for query, want := range map[string]string{
		"limit=2":            "2 from t00, then t01",
		"limit=2&cursor=t01": "2 from t02, then t03",
		"limit=2&cursor=t15": "2 from t16, then ",
		"":                   "16 from t00, then t15",
	} {
		list := decode[topicListReply](n.do("GET /v1/topics?"+query, ""))
		equal(t, query, fmt.Sprintf("%d from %s, then %s", len(list.Topics), list.Topics[0].Name, list.NextCursor), want)
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestJSONIsReadAsEditorsSaveIt(t *testing.T) {
	n := start(t, setup{})
	const text = "{\r\n\t\"messages\": [ {\"body\": \"é😀\"} ]\r\n}\r\n"
	for _, body := range []string{text, "\ufeff" + text, inUTF16(binary.LittleEndian, text), inUTF16(binary.BigEndian, text)} {
		n.do("POST /v1/topics/t/batch", body).want(http.StatusCreated)
	}
	equal(t, "bodies", n.fetch("t", "").bodies()+" ", strings.Repeat("é😀 ", 4))
}
