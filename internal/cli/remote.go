package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// patience is how long a broker may send nothing.
const patience = time.Minute

// remote is the flags of a command that calls a running broker.
type remote struct {
	URL string `env:"KEELMQ_URL" default:"http://127.0.0.1:8080" help:"The broker's address."`
}

// get returns the body of a 200 reply. The caller closes it.
func (r remote) get(ctx context.Context, path string) (io.ReadCloser, error) {
	address := strings.TrimSpace(r.URL)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a broker's address: write one like http://127.0.0.1:8080", r.URL)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.JoinPath(path).String(), nil)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	body := &replyBody{cancel: cancel}
	body.watchdog = time.AfterFunc(patience, func() { cancel(fmt.Errorf("the broker has sent nothing for %v", patience)) })
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // replyBody closes it
	body.watchdog.Stop()
	if err != nil {
		cancel(nil)
		return nil, fmt.Errorf("cannot reach the broker, whose address is set by --url or KEELMQ_URL: %w", err)
	}
	body.ReadCloser = response.Body
	if response.StatusCode == http.StatusOK {
		return body, nil
	}
	defer func() { _ = body.Close() }()
	var problem struct{ Detail string }
	if json.NewDecoder(io.LimitReader(body, 64<<10)).Decode(&problem) != nil || problem.Detail == "" {
		problem.Detail = "is it a KeelMQ broker?"
	}
	return nil, fmt.Errorf("%s answered %s: %s", base.Redacted(), response.Status, problem.Detail)
}

// replyBody gives up on a broker that stalls, however long the whole reply takes.
type replyBody struct {
	io.ReadCloser

	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func (b *replyBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(patience)
	defer b.watchdog.Stop()
	return b.ReadCloser.Read(p)
}

func (b *replyBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
