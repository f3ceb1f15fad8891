package broker

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/keelmq/keelmq/store"
)

// Message is a stored message.
type Message = store.Message

// Page is messages that were read. Their bodies live until Release.
type Page struct {
	Messages []Message

	// Of the queue that a fetch read.
	NextOffset, FirstOffset, FlushedOffset, EndOffset uint64

	NextCursor string // of a search or a list that has more

	share  *semaphore.Weighted
	size   int64
	buffer *[smallPage]byte
}

// Pages in memory are bounded as a whole. Small ones have a bound of their
// own, so that a few slow readers of large pages hold up nobody else.
const (
	tinyPage       = 8 << 10 // no more than its connection costs anyway
	smallPage      = 256 << 10
	smallPagesSize = 64 << 20
	largePagesSize = 128 << 20
)

type pageMemory struct{ small, large *semaphore.Weighted }

func newPageMemory() pageMemory {
	return pageMemory{semaphore.NewWeighted(smallPagesSize), semaphore.NewWeighted(largePagesSize)}
}

var pageBuffers = sync.Pool{New: func() any { return new([smallPage]byte) }}

// Release gives back the page's memory.
func (p *Page) Release() {
	if p.share != nil {
		p.share.Release(p.size)
	}
	if p.buffer != nil {
		pageBuffers.Put(p.buffer)
	}
	p.Messages, p.share, p.buffer = nil, nil, nil
}

// readPage reads messages until one cannot be read. With that error it still
// returns a page, of those before it. The caller releases the page.
func (b *Broker) readPage(ctx context.Context, refs []store.Ref) (*Page, error) {
	page, size := &Page{}, readSize(refs)
	if size == 0 {
		return page, nil
	}
	buf, err := b.reserve(ctx, page, size)
	if err == nil {
		page.Messages, err = b.readRefs(make([]Message, 0, len(refs)), refs, buf)
	}
	return page, err
}

// readRefs is the store's Read. A message that retention took meanwhile reads as corruption, and is no damage.
func (b *Broker) readRefs(dst []Message, refs []store.Ref, buf []byte) ([]Message, error) {
	messages, err := b.store.Read(dst, refs, buf)
	if isCorruption(err) {
		if bad := refs[len(messages)-len(dst)]; !b.overtaken(bad.Queue, bad.Offset) {
			err = b.journal.Damaged(err)
		}
	}
	return messages, err
}

func readSize(refs []store.Ref) (size int) {
	for _, ref := range refs {
		size += ref.ReadSize()
	}
	return size
}

func (b *Broker) reserve(ctx context.Context, page *Page, size int) ([]byte, error) {
	if size <= tinyPage {
		return make([]byte, size), nil
	}
	share, pooled := b.memory.small, size > smallPage/8 && size <= smallPage
	if page.size = min(int64(size), largePagesSize); pooled {
		page.size = smallPage
	} else if size > smallPage {
		share = b.memory.large
	}
	if !share.TryAcquire(page.size) {
		ctx, cancel := context.WithTimeout(ctx, b.opts.BusyTimeout)
		defer cancel()
		if share.Acquire(ctx, page.size) != nil {
			return nil, b.refuse(busy("replies that are still being sent fill the memory for reads"))
		}
	}
	if page.share = share; pooled {
		page.buffer = pageBuffers.Get().(*[smallPage]byte)
		return page.buffer[:], nil
	}
	return make([]byte, size), nil
}
