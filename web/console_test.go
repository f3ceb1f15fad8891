package web

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/keelmq/keelmq/internal/broker"
	"github.com/keelmq/keelmq/internal/brokertest"
)

func newConsole(t *testing.T) http.Handler {
	t.Helper()
	options := broker.DefaultOptions(t.TempDir())
	options.Store.FileSize = 1 << 20
	b := brokertest.Open(t, options).Broker
	return New(Options{Broker: b})
}

func send(h http.Handler, method, target string, header http.Header) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, target, nil)
	for name, values := range header {
		r.Header.Set(name, values[0])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func TestReplies(t *testing.T) {
	h := newConsole(t)
	fragment := http.Header{fragmentHeader: {"true"}}
	for _, c := range []struct {
		name, method, target string
		header               http.Header
		status               int
		has, hasNot          string
	}{
		{"the page", "GET", "/admin/store", nil, 200, "00000000000000000000", "style="},
		{"its live part", "GET", "/admin/store", fragment, 200, "00000000000000000000", "<body"},
		{"a position past the end", "GET", "/admin/store?position=99999999999", nil, 200, "00000000000000000000", "INVALID"},
		{"markup stays text", "GET", "/admin/store?position=%3Cb%3E", nil, 400, "&lt;b&gt;", "<b>"},
		{"no such page", "GET", "/admin/stor", nil, 404, "no such page", "Flush now"},
		{"no such file", "GET", "/admin/static/static.go", nil, 404, "no file", "embed"},
		{"flush", "POST", "/admin/store/flush", fragment, 200, "flushed up to", "<body"},
		{"flush from another site", "POST", "/admin/store/flush", http.Header{"Sec-Fetch-Site": {"cross-site"}}, 403, "own pages", "flushed up to"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := send(h, c.method, c.target, c.header)
			wantReply(t, w, c.status, c.has, c.hasNot)
			if got := w.Header().Get("Content-Security-Policy"); !strings.Contains(got, "default-src 'none'") || strings.Contains(got, "unsafe") {
				t.Errorf("content security policy %q is not strict", got)
			}
		})
	}
}

func TestRedirectsStayUnderAPathPrefix(t *testing.T) {
	h := newConsole(t)
	for path, method := range map[string]string{"/admin/store/": "GET", "/admin/store/flush": "POST"} {
		w := send(h, method, path, nil)
		if got := resolve(t, "/prefix"+path, w.Header().Get("Location")); w.Code != http.StatusSeeOther || got != "/prefix/admin/store" {
			t.Errorf("%s %s: %d to %s, want 303 to /prefix/admin/store", method, path, w.Code, got)
		}
	}
}

func TestAssetsLoadFromAnyDepthUnderAPathPrefix(t *testing.T) {
	h := newConsole(t)
	asset := regexp.MustCompile(`"([^"]*static/[^"]+)"`)
	for _, page := range []string{"/admin/store", "/admin/no/such%2Fpage/here"} {
		links := asset.FindAllStringSubmatch(send(h, "GET", page, nil).Body.String(), -1)
		if len(links) == 0 {
			t.Fatalf("%s links to no asset", page)
		}
		for _, link := range links {
			path, under := strings.CutPrefix(resolve(t, "/prefix"+page, link[1]), "/prefix")
			w := send(h, "GET", path, nil)
			if !under || w.Code != http.StatusOK {
				t.Errorf("%s: %s leads to %s, status %d", page, link[1], path, w.Code)
			}
			if again := send(h, "GET", path, http.Header{"If-None-Match": {w.Header().Get("ETag")}}); again.Code != http.StatusNotModified {
				t.Errorf("%s with its ETag: status %d, want 304", path, again.Code)
			}
		}
	}
}

func resolve(t *testing.T, page, link string) string {
	t.Helper()
	base, err := url.Parse(page)
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := base.Parse(link)
	if err != nil {
		t.Fatal(err)
	}
	return resolved.Path
}
