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
	"github.com/keelmq/keelmq/internal/broker"
	"github.com/keelmq/keelmq/internal/cli"
	"github.com/keelmq/keelmq/internal/config"
	"github.com/keelmq/keelmq/internal/gcpace"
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
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Addr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with KEELMQ_ADDR", err)
	}
	if os.Getenv("GOGC") == "" {
		go gcpace.Run(ctx)
	}
	gate := handlers.NewGate()
	server := handlers.NewServer(gate, log)
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	log.Info().Str("addr", listener.Addr().String()).Msg("listening")

	cfg.Broker.Log, cfg.Broker.Progress = log, gate.Progress
	b, err := broker.Open(ctx, cfg.Broker)
	if errors.Is(err, context.Canceled) {
		return server.Close()
	} else if err != nil {
		return errors.Join(err, server.Close())
	}
	gate.Open(handlers.New(handlers.Options{
		Broker: b, Log: log, Spec: spec, AllowAnonymous: cfg.AllowAnonymous,
		Console: web.New(web.Options{Broker: b, Log: log}),
	}))
	log.Info().Str("console", "http://"+listener.Addr().String()+"/admin").Str("data_dir", cfg.Broker.Store.Dir).Msg("ready")

	select {
	case <-ctx.Done():
	case err = <-served:
	}
	log.Info().Msg("shutting down")
	return errors.Join(err, shutDown(context.WithoutCancel(ctx), server, b))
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
