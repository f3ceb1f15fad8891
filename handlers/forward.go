package handlers

import (
	"html"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/keelmq/keelmq/internal/cluster"
	"github.com/keelmq/keelmq/internal/problem"
)

// ForCluster returns the gate as a cluster's node needs it: with what the node
// must know of the routes to choose between serving a request and forwarding it.
func (g *Gate) ForCluster() cluster.API { return clusterGate{g} }

type clusterGate struct{ *Gate }

// localPaths are about the node that is asked, and so is all below them.
var localPaths = []string{
	healthPath, "/metrics", "/openapi.yaml", "/docs", "/debug", "/v1/store",
	"/admin/static", "/admin/store", "/admin/cluster", "/admin/sign-in", "/admin/sign-out",
}

// Local is part of cluster.API. Whether messages are taken is the leader's to say.
func (clusterGate) Local(r *http.Request) bool {
	p := r.URL.Path
	return p == "/readyz" && r.URL.RawQuery == "" || p == "/v1/cluster" || slices.ContainsFunc(localPaths, func(local string) bool {
		rest, under := strings.CutPrefix(p, local)
		return under && (rest == "" || rest[0] == '/')
	})
}

// ProvesItself is part of cluster.API: it is true of publishes and acks.
func (clusterGate) ProvesItself(r *http.Request) bool { return provesItself(r) }

func provesItself(r *http.Request) bool {
	last := path.Base(r.URL.Path)
	return r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/v1/topics/") &&
		(last == "messages" || last == "batch" || last == "ingest" || last == "ack")
}

// Refuse is part of cluster.API.
func (g clusterGate) Refuse(w http.ResponseWriter, r *http.Request, p *problem.Error) {
	if r.Method != http.MethodGet || !strings.HasPrefix(r.URL.Path+"/", "/admin/") {
		g.refuse(w, r, p)
		return
	}
	// The console's other pages are the leader's. The link is relative, for a proxy's prefix.
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'")
	w.Header().Set("Retry-After", retryAfterSeconds)
	w.WriteHeader(http.StatusServiceUnavailable)
	page := noLeaderPage + html.EscapeString(p.Detail) + "."
	if r.URL.Path != "/admin/cluster" {
		page += `<p><a href="` + strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1) + `admin/cluster">See the nodes of the cluster</a>`
	}
	_, _ = io.WriteString(w, page) // the browser may have gone
}

const noLeaderPage = `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<title>No leader · KeelMQ</title><h1>No leader</h1><p>`

// confirm passes on a publish's or an ack's final refusal only if this node still
// leads. A deposed one may not know of a new token or topic, and a sender drops its data on a 4xx.
func (a *api) confirm(c *call, p *problem.Error) *problem.Error {
	if a.Cluster == nil || statuses[p.Code] >= http.StatusInternalServerError || !provesItself(c.r) || a.Cluster.Leads(c.r.Context()) {
		return p
	}
	refusal := problem.New(problem.NoLeader, "the lead is changing hands; try again shortly")
	if c.looked = false; p.Outcome == problem.Unknown { // it looked in a state that may be stale
		refusal.Outcome = p.Outcome
	}
	return refusal
}
