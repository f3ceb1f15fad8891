package web

import (
	"errors"
	"net/http"
	"strings"

	"github.com/a-h/templ"

	"github.com/keelmq/keelmq/internal/problem"
)

// fragmentHeader asks for part of a page, and marks a reply that is one.
const fragmentHeader = "Keel-Fragment"

// frame is what the layout needs to know of a page.
type frame struct {
	Title   string
	Section string // the navigation entry to mark, which also names the page's style sheet
	Root    string // the way from this page to /admin/
}

// sections are the entries of the navigation, in order.
var sections = []struct{ Path, Label string }{
	{"store", "Storage"},
}

func newFrame(r *http.Request, title, section string) frame {
	root := "admin/"
	if below, ok := strings.CutPrefix(r.URL.EscapedPath(), "/admin/"); ok {
		root = "./" + strings.Repeat("../", strings.Count(below, "/"))
	}
	return frame{Title: title, Section: section, Root: root}
}

func wantsFragment(r *http.Request) bool { return r.Header.Get(fragmentHeader) != "" }

// reply sends the page, or the fragment if that is what was asked for.
func reply(w http.ResponseWriter, r *http.Request, status int, page, fragment templ.Component) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Add("Vary", fragmentHeader)
	if wantsFragment(r) {
		w.Header().Set(fragmentHeader, "true")
		page = fragment
	}
	templ.Handler(page, templ.WithStatus(status)).ServeHTTP(w, r)
}

// handle turns the error of a handler into a page that names the cause.
func (c *console) handle(h func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := h(w, r)
		if err == nil || r.Context().Err() != nil {
			return
		}
		p, ok := errors.AsType[*problem.Error](err)
		if !ok {
			c.log.Error().Err(err).Str("path", r.URL.Path).Msg("console request failed")
			p = problem.New(problem.Internal, "the broker's log has the cause")
		}
		status := statusOf(p.Code)
		reply(w, r, status, problemPage(newFrame(r, http.StatusText(status), ""), p), problemNotice(p))
	}
}

func (c *console) refuse(code problem.Code, detail string) http.Handler {
	return c.handle(func(http.ResponseWriter, *http.Request) error {
		return &problem.Error{Code: code, Detail: detail}
	})
}

func statusOf(code problem.Code) int {
	switch code {
	case problem.InvalidRequest:
		return http.StatusBadRequest
	case problem.Forbidden:
		return http.StatusForbidden
	case problem.NotFound:
		return http.StatusNotFound
	case problem.Internal:
		return http.StatusInternalServerError
	default:
		return http.StatusServiceUnavailable
	}
}
