package web

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/keelmq/keelmq/internal/auth"
	"github.com/keelmq/keelmq/internal/problem"
	"github.com/keelmq/keelmq/internal/units"
)

const tokensPerPage = 50

// tokenList is a page of tokens.
type tokenList struct {
	Tokens      []*auth.Token
	First, Next string // links
	Secret      string // of the token that this request made
}

// tokenForm is the form for a new token, and the API's request for one.
type tokenForm struct {
	Name      string   `json:"name"`
	Topics    []string `json:"topics"`
	Allow     []string `json:"allow"`
	ExpiresIn string   `json:"expires_in,omitempty"`
}

func (c *console) tokenRoutes() []route {
	return []route{
		{"GET /admin/tokens", operator, c.showTokens},
		{"POST /admin/tokens", operator, c.createToken},
		{"POST /admin/tokens/{id}/revoke", operator, c.revokeToken},
		{"POST /admin/curl/token", operator, formAsCurl(func(f frame, values url.Values) (string, error) {
			return tokenFormOf(values).curl(f), nil
		})},
	}
}

func (c *console) showTokens(w http.ResponseWriter, r *http.Request) error {
	c.listTokens(w, r, "")
	return nil
}

func (c *console) listTokens(w http.ResponseWriter, r *http.Request, secret string) {
	f, cursor := newFrame(r, "Tokens", "tokens"), r.URL.Query().Get("cursor")
	f.Scripts = append(f.Scripts, "formcurl.js")
	tokens, more := c.broker.Tokens(cursor, tokensPerPage)
	v := tokenList{Tokens: tokens, Secret: secret}
	if cursor != "" {
		v.First = f.Root + "tokens"
	}
	if more {
		v.Next = f.Root + "tokens?cursor=" + url.QueryEscape(tokens[len(tokens)-1].ID)
	}
	reply(w, r, http.StatusOK, tokensPage(f, v), nil)
}

// createToken answers with a page and no redirect, so that the token's text
// passes through no URL or cookie.
func (c *console) createToken(w http.ResponseWriter, r *http.Request) error {
	form := tokenFormOf(r.PostForm)
	rights, err := auth.ParseRights(form.Allow)
	if err != nil {
		return again(w, r, err, c.showTokens)
	}
	var lasts time.Duration
	if form.ExpiresIn != "" {
		if lasts, err = units.ParseDuration(form.ExpiresIn); err != nil || lasts <= 0 {
			return again(w, r, problem.Invalid("%.40q is not a time above 0, such as 90d or 12h; leave it empty for a token that does not expire", form.ExpiresIn), c.showTokens)
		}
	}
	_, secret, err := c.broker.CreateToken(r.Context(), form.Name, auth.Grant{Topics: form.Topics, Allow: rights}, lasts)
	if err != nil {
		return again(w, r, err, c.showTokens)
	}
	c.listTokens(w, r, secret)
	return nil
}

func (c *console) revokeToken(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	// Ids have one length, so the first after all but an id's last letter is it or near it.
	near, _ := c.broker.Tokens(id[:len(id)-1], tokensPerPage)
	for _, token := range near {
		if token.ID != id {
			continue
		}
		if err := confirmed(r, token.Name); err != nil {
			return again(w, r, err, c.showTokens)
		}
		// Revoking one's own token ends this request's context.
		if err := c.broker.DeleteToken(context.WithoutCancel(r.Context()), id); err != nil {
			return again(w, r, err, c.showTokens)
		}
		return done(w, r, "tokens", "The token "+token.Name+" is revoked.")
	}
	return again(w, r, problem.New(problem.NotFound, "there is no token %.40q; it may be revoked already", id), c.showTokens)
}

func tokenFormOf(values url.Values) tokenForm {
	return tokenForm{
		Name:      strings.TrimSpace(values.Get("name")),
		Topics:    readNames(values.Get("topics")),
		Allow:     values["allow"],
		ExpiresIn: strings.TrimSpace(values.Get("expires_in")),
	}
}

// shownTokenForm is what was typed into a refused form, or else an example.
func shownTokenForm(f frame) tokenForm {
	if f.Refusal != nil && f.posted.Has("name") {
		return tokenFormOf(f.posted)
	}
	return tokenForm{Name: "dashboard", Topics: []string{auth.Everywhere}, Allow: auth.Read.Names()}
}

func (form tokenForm) curl(f frame) string {
	body, _ := json.Marshal(form) //nolint:errchkjson // strings always encode
	return f.curl(http.MethodPost, "/v1/tokens", string(body))
}

func tokenTime(millis int64) string { return minuteOf(time.UnixMilli(millis)) }
