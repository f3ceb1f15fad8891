package config

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/keelmq/keelmq/internal/units"
)

// The kinds of value that a setting has. Each error quotes the text and says what would do instead.
type (
	address    string
	count      int32
	duration   int64
	size       int64
	sizeCap    int64 // 0: none
	toggle     bool
	flushType  string
	poolChoice string
	logLevel   zerolog.Level
	logFormat  string
)

const (
	syncFlush  flushType = "SYNC_FLUSH"
	asyncFlush flushType = "ASYNC_FLUSH"

	poolAuto poolChoice = "auto"
	poolOn   poolChoice = "on"
	poolOff  poolChoice = "off"
)

func (a *address) UnmarshalText(text []byte) error {
	host, port, err := net.SplitHostPort(string(text))
	if err != nil || strings.ContainsAny(host, "/ ") {
		return fmt.Errorf("%q is not a host and port: write one like 127.0.0.1:8080 or [::1]:8080", text)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("%q does not end in a port from 0 to 65535: write one like 127.0.0.1:8080", text)
	}
	*a = address(text)
	return nil
}

// loopback resolves no name: what one points to may change once the broker runs.
func (a address) loopback() bool {
	host, _, _ := net.SplitHostPort(string(a))
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil || n < 0 {
		return fmt.Errorf("%q is not a whole number from 0 to 2147483647", text)
	}
	*c = count(n)
	return nil
}

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := units.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

func (s *size) UnmarshalText(text []byte) error {
	parsed, err := units.ParseSize(string(text))
	*s = size(parsed)
	return err
}

func (s *sizeCap) UnmarshalText(text []byte) error {
	if choose(s, text, "", map[string]sizeCap{"none": 0, "off": 0, "unlimited": 0}) == nil {
		return nil
	}
	return (*size)(s).UnmarshalText(text)
}

func (t *toggle) UnmarshalText(text []byte) error {
	return choose(t, text, "true or false", map[string]toggle{
		"true": true, "on": true, "yes": true, "1": true,
		"false": false, "off": false, "no": false, "0": false,
	})
}

func (f *flushType) UnmarshalText(text []byte) error {
	return choose(f, text, "SYNC_FLUSH or ASYNC_FLUSH", map[string]flushType{
		"sync_flush": syncFlush, "sync-flush": syncFlush, "sync": syncFlush,
		"async_flush": asyncFlush, "async-flush": asyncFlush, "async": asyncFlush,
	})
}

func (p *poolChoice) UnmarshalText(text []byte) error {
	return choose(p, text, "true, false or auto", map[string]poolChoice{
		"true": poolOn, "on": poolOn, "yes": poolOn, "1": poolOn,
		"false": poolOff, "off": poolOff, "no": poolOff, "0": poolOff,
		"auto": poolAuto,
	})
}

func (l *logLevel) UnmarshalText(text []byte) error {
	return choose((*zerolog.Level)(l), text, "trace, debug, info, warn, error or off", map[string]zerolog.Level{
		"trace": zerolog.TraceLevel, "debug": zerolog.DebugLevel, "info": zerolog.InfoLevel,
		"warn": zerolog.WarnLevel, "warning": zerolog.WarnLevel, "error": zerolog.ErrorLevel,
		"off": zerolog.Disabled, "disabled": zerolog.Disabled,
	})
}

func (f *logFormat) UnmarshalText(text []byte) error {
	return choose(f, text, "console, json or auto", map[string]logFormat{
		"console": "console", "text": "console", "json": "json", "auto": "auto",
	})
}

// choose sets value from a word in any case. The error offers only the usual words.
func choose[T any](value *T, text []byte, usual string, words map[string]T) error {
	chosen, ok := words[strings.ToLower(string(text))]
	if !ok {
		return fmt.Errorf("%q is not %s", text, usual)
	}
	*value = chosen
	return nil
}
