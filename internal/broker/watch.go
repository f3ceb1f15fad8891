package broker

import "sync"

// watchers lets readers sleep until dispatch touches a topic or a group.
//
// A reader takes its watch first and reads afterwards, so whatever it did not
// see fires the watch: no wake-up is missed. All readers of a name share one
// channel, and a name that nobody watches costs dispatch one map look-up.
// Dispatch never waits for a reader, and keeps nothing for it.
type watchers struct {
	mu     sync.Mutex
	byName map[string]*watch
}

type watch struct {
	name    string
	fired   chan struct{}
	readers int
}

// add returns a watch, which the caller removes whether it has fired or not.
func (ws *watchers) add(name string) *watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byName[name]
	if w == nil {
		w = &watch{name: name, fired: make(chan struct{})}
		ws.byName[name] = w
	}
	w.readers++
	return w
}

func (ws *watchers) remove(w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w.readers--; w.readers == 0 && ws.byName[w.name] == w {
		delete(ws.byName, w.name)
	}
}

func (ws *watchers) fire(name string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.byName[name]; w != nil {
		close(w.fired)
		delete(ws.byName, name)
	}
}
