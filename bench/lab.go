package main

import (
	"bytes"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// lab owns the benchmark's directory and processes, and ends them all on any failure.
type lab struct {
	dir string

	mu      sync.Mutex
	servers []*server
}

func newLab() *lab {
	dir, err := os.MkdirTemp(*parent, "keelmq-bench.")
	if err != nil {
		log.Fatal(err)
	}
	l := &lab{dir: dir}
	l.command("go", "build", "-C", "..", "-o", l.path("keelmq"), ".")
	l.command("go", "build", "-o", l.path("empty"), "./empty")
	return l
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func (l *lab) command(name string, args ...string) {
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		l.fail(fmt.Errorf("%s: %w\n%s", name, err, out))
	}
}

func (l *lab) check(err error) {
	if err != nil {
		l.fail(err)
	}
}

func (l *lab) fail(err error) {
	log.Print(err)
	l.close()
	os.Exit(1)
}

// clear ends the servers and deletes their data.
func (l *lab) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.servers {
		s.kill()
		_ = os.RemoveAll(s.dir) // close tries again
	}
	l.servers = nil
}

func (l *lab) close() {
	l.clear()
	if err := os.RemoveAll(l.dir); err != nil {
		log.Print(err)
	}
}

// server is a process on a loopback port, with a directory of its own.
type server struct {
	lab       *lab
	addr, dir string
	env, args []string
	cmd       *exec.Cmd
}

func (l *lab) freeAddr() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	l.check(err)
	l.check(listener.Close())
	return listener.Addr().String()
}

// newServer picks the port and the directory. The caller sets args and starts it.
func (l *lab) newServer() *server {
	dir, err := os.MkdirTemp(l.dir, "data.")
	l.check(err)
	s := &server{lab: l, addr: l.freeAddr(), dir: dir}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.servers = append(l.servers, s)
	return s
}

func (s *server) port() string {
	_, port, _ := net.SplitHostPort(s.addr)
	return port
}

func (s *server) start() {
	s.cmd = exec.Command(s.args[0], s.args[1:]...)
	s.cmd.Env = s.env // no setting of the caller's reaches it
	s.lab.check(s.cmd.Start())
	s.lab.await(s.args[0]+" to listen", func() bool {
		conn, err := net.Dial("tcp", s.addr)
		return err == nil && conn.Close() == nil
	})
}

func (s *server) kill() {
	if s.cmd != nil && s.cmd.Process != nil {
		_, _ = s.cmd.Process.Signal(syscall.SIGKILL), s.cmd.Wait() // it may have died already
		s.cmd = nil
	}
}

func (l *lab) await(what string, done func() bool) {
	for began := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			l.fail(fmt.Errorf("waited a minute for %s", what))
		}
	}
}

var anonymousLine = regexp.MustCompile(`RssAnon:\s*(\d+)`)

// anonymousMemory returns the process's resident bytes that no file backs.
func (s *server) anonymousMemory() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	s.lab.check(err)
	kib, err := strconv.ParseFloat(string(bytes.TrimSpace(anonymousLine.FindSubmatch(status)[1])), 64)
	s.lab.check(err)
	return kib * 1024
}
