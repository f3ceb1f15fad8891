package release

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/keelmq/keelmq/test/internal/harness"
)

var pinData = flag.String("pin-data", "", "write the data directories of the release with this name")

// TestPinData is the program that writes a release's directories.
func TestPinData(t *testing.T) {
	if *pinData == "" {
		t.Skip("runs only with -pin-data=RELEASE")
	}
	target := filepath.Join(dataDir, *pinData)
	if _, err := os.Stat(target); err == nil {
		t.Fatalf("%s is pinned, and is never written again: name a new release", target)
	}
	staged := t.TempDir()
	for name, s := range scenarios {
		a := &author{t: t, dir: t.TempDir(), member: s.member}
		a.start()
		s.write(a)
		a.broker.Stop()
		must(t, os.WriteFile(filepath.Join(staged, name+archiveSuffix), pack(t, a.dir), 0o644))
		a.start()
		must(t, os.WriteFile(filepath.Join(staged, name+".json"), a.record(), 0o644))
		a.broker.Stop()
	}
	must(t, os.CopyFS(target, os.DirFS(staged)))
}

// author writes one directory through a broker, and then records how it reads.
type author struct {
	t      *testing.T
	dir    string
	member bool
	broker *harness.Broker

	// probes ask for what no listing shows, such as whether a token works.
	probes []exchange
}

func (a *author) start() { a.broker = serve(a.t, a.dir, a.member) }

// do makes a request that must succeed.
func (a *author) do(request, body string) {
	a.t.Helper()
	ask[any](a.t, a.broker, exchange{Request: request, Body: body})
}

// doTwice makes a request now, and again as a probe.
func (a *author) doTwice(e exchange) {
	a.t.Helper()
	ask[any](a.t, a.broker, e)
	a.probe(e)
}

func (a *author) probe(e exchange) { a.probes = append(a.probes, e) }

// await waits until the reply to a GET has the fields of a JSON object.
func (a *author) await(path, fields string) {
	a.t.Helper()
	var want any
	must(a.t, json.Unmarshal([]byte(fields), &want))
	harness.Eventually(a.t, path+" has "+fields, func() bool {
		return differences("", ask[any](a.t, a.broker, exchange{Request: "GET " + path}), want) == nil
	})
}

// record returns the exchanges that read all there is, then the probes, and then
// a receive and a publish wherever one can go. Each is a line of a JSON array.
func (a *author) record() []byte {
	reads, writes := a.survey()
	text, separator := []byte("["), "\n"
	for _, e := range slices.Concat(reads, a.probes, writes) {
		e = e.answered(a.t, a.broker)
		dropPassing(e.Reply)
		line, err := json.Marshal(e)
		must(a.t, err)
		text, separator = append(append(text, separator...), line...), ",\n"
	}
	return append(text, "\n]\n"...)
}

func (a *author) survey() (reads, writes []exchange) {
	get := func(format string, args ...any) exchange {
		e := exchange{Request: "GET " + fmt.Sprintf(format, args...)}
		if !slices.ContainsFunc(reads, func(r exchange) bool { return r.Request == e.Request }) {
			reads = append(reads, e)
		}
		return e
	}
	get("/v1/tokens")
	hasGroups := map[string]bool{}
	type group struct{ Topic, Name string }
	for _, g := range ask[struct{ Groups []group }](a.t, a.broker, get("/v1/groups")).Groups {
		path := "/v1/topics/" + g.Topic + "/groups/" + g.Name
		get("%s/dead", path)
		hasGroups[g.Topic] = true
		writes = append(writes, exchange{Request: "POST " + path + "/receive?limit=100"})
	}
	type topic struct {
		Name   string
		Queues int
	}
	for _, t := range ask[struct{ Topics []topic }](a.t, a.broker, get("/v1/topics")).Topics {
		path := "/v1/topics/" + t.Name
		for queue := range t.Queues {
			for _, m := range ask[harness.Page](a.t, a.broker, get("%s/messages?queue=%d&limit=1000", path, queue)).Messages {
				if hasGroups[t.Name] {
					get("%s/messages/%d/deliveries?queue=%d", path, m.Offset, queue)
				}
				if m.Key != "" {
					get("%s/search?key=%s", path, url.QueryEscape(m.Key))
				}
			}
		}
		writes = append(writes, exchange{Request: "POST " + path + "/messages?key=next", Body: "next"})
	}
	return reads, writes
}
