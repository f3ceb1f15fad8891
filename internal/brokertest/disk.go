package brokertest

import (
	"sync"
	"sync/atomic"
)

// Disk stands around a broker's system calls, outside any Intercept that its
// options have.
type Disk struct {
	next     func(op, path string, call func() error) error
	hold     atomic.Pointer[hold]
	changing sync.RWMutex // shared by the calls in progress
}

type hold struct {
	op       string
	reach    func()
	released chan struct{}
}

// Hold ends any earlier hold, and stalls each call of op until Release. The
// channel is closed when the first has stalled.
func (d *Disk) Hold(op string) <-chan struct{} {
	d.Release()
	reached := make(chan struct{})
	d.hold.Store(&hold{op, sync.OnceFunc(func() { close(reached) }), make(chan struct{})})
	return reached
}

// Release lets the stalled calls go on.
func (d *Disk) Release() {
	if h := d.hold.Swap(nil); h != nil {
		close(h.released)
	}
}

func (d *Disk) intercept(op, path string, call func() error) error {
	if h := d.hold.Load(); h != nil && h.op == op {
		h.reach()
		<-h.released
	}
	d.changing.RLock()
	defer d.changing.RUnlock()
	if d.next != nil {
		return d.next(op, path, call)
	}
	return call()
}
