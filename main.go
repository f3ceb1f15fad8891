// KeelMQ is a durable message broker that speaks plain HTTP.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/keelmq/keelmq/handlers"
	"github.com/keelmq/keelmq/internal/apidocs"
	"github.com/keelmq/keelmq/internal/broker"
	"github.com/keelmq/keelmq/internal/cli"
	"github.com/keelmq/keelmq/internal/config"
	"github.com/keelmq/keelmq/internal/gcpace"
	"github.com/keelmq/keelmq/internal/metrics"
	"github.com/keelmq/keelmq/web"
)

//go:embed openapi.yaml
var spec []byte

// replyGrace is how long a shutdown waits for requests, before and after the last flush.
const replyGrace = 3 * time.Second

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Run(ctx, os.Args[1:], runBroker))
}

// runBroker serves with the settings of the environment, and returns the exit status.
func runBroker(ctx context.Context) int {
	cfg, warnings, err := config.Load(os.Environ())
	if err != nil {
		fmt.Fprintln(os.Stderr, strings.Join(append(warnings, err.Error()), "\n"))
		return 2
	}
	log := cfg.Logger(os.Stderr)
	for _, warning := range warnings {
		log.Warn().Msg(warning)
	}
	if err := serve(ctx, cfg, log); err != nil {
		log.WithLevel(zerolog.FatalLevel).Err(err).Msg("stopped")
		return 1
	}
	log.Info().Msg("stopped")
	return 0
}

// serve listens first, so that the health probes answer during recovery.
func serve(ctx context.Context, cfg config.Config, log zerolog.Logger) error {
	gate, origins := handlers.NewGate(), handlers.Origins(cfg.CORSOrigins)
	server := handlers.NewServer(origins.Share(gate), log)
	url, served, err := listen(ctx, cfg, server, log)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		go gcpace.Run(ctx)
	}

	cfg.Broker.Log, cfg.Broker.Progress = log, gate.Progress
	b, err := broker.Open(ctx, cfg.Broker)
	if errors.Is(err, context.Canceled) {
		return server.Close()
	} else if err != nil {
		return errors.Join(err, server.Close())
	}
	meters := metrics.New(b)
	gate.Open(handlers.New(handlers.Options{
		Broker: b, Log: log, Spec: spec, AllowAnonymous: cfg.AllowAnonymous, Origins: origins,
		Metrics: meters, Observe: meters.Observe, Docs: apidocs.New(),
		Console: web.New(web.Options{Broker: b, Log: log, Settings: cfg.Broker, Context: ctx}),
	}))
	log.Info().Str("console", url+"/admin").Bool("needs_token", b.NeedsToken()).Str("data_dir", cfg.Broker.Store.Dir).Msg("ready")

	select {
	case <-ctx.Done():
	case err = <-served:
	}
	log.Info().Msg("shutting down")
	return errors.Join(err, shutDown(context.WithoutCancel(ctx), server, b))
}

// listen starts the server. It returns its URL, and a channel that tells why it stopped.
func listen(ctx context.Context, cfg config.Config, server *http.Server, log zerolog.Logger) (url string, served chan error, err error) {
	scheme, run := "http://", server.Serve
	if cfg.TLSCert != "" {
		if server.TLSConfig, err = handlers.NewTLS(cfg.TLSCert, cfg.TLSKey, log); err != nil {
			return "", nil, err
		}
		scheme, run = "https://", func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	tcp, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Addr)
	if err != nil {
		return "", nil, fmt.Errorf("%w; choose another address with KEELMQ_ADDR", err)
	}
	listener := handlers.NewListener(tcp, log)
	served = make(chan error, 1)
	go func() { served <- run(listener) }()
	log.Info().Str("addr", tcp.Addr().String()).Int("max_connections", listener.Cap()).Msg("listening")
	return scheme + tcp.Addr().String(), served, nil
}

// shutDown stops intake, lets the requests under way finish, and closes the
// broker. Its last flush answers whoever is still waiting for one.
func shutDown(ctx context.Context, server *http.Server, b *broker.Broker) error {
	finishRequests := func() {
		ctx, cancel := context.WithTimeout(ctx, replyGrace)
		defer cancel()
		_ = server.Shutdown(ctx) // a client that is too slow is cut off at the exit
	}
	b.Drain()
	finishRequests()
	err := b.Close()
	finishRequests()
	return err
}
