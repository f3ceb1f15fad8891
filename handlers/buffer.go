package handlers

import (
	"math/bits"
	"sync"
)

// Buffers of 1 KiB to 4 MiB are pooled, in powers of two. A larger one is made
// to measure and left to the collector.
const (
	leastBufferBits = 10
	mostBufferBits  = 22
)

var bufferPools [mostBufferBits + 1]sync.Pool

type buffer struct{ bytes []byte }

// bufferSize is the capacity of the buffer that newBuffer(n) returns.
func bufferSize(n int) int {
	if n > 1<<mostBufferBits {
		return n
	}
	return 1 << bits.Len(uint(max(n, 1<<leastBufferBits)-1))
}

// newBuffer returns an empty buffer with room for n bytes.
func newBuffer(n int) *buffer {
	size := bufferSize(n)
	if pool := poolOf(size); pool != nil {
		if b, ok := pool.Get().(*buffer); ok {
			return b
		}
	}
	return &buffer{bytes: make([]byte, 0, size)}
}

// release ends the life of the buffer's bytes.
func (b *buffer) release() {
	if pool := poolOf(cap(b.bytes)); pool != nil {
		b.bytes = b.bytes[:0]
		pool.Put(b)
	}
}

func poolOf(size int) *sync.Pool {
	if size > 1<<mostBufferBits || size != bufferSize(size) {
		return nil
	}
	return &bufferPools[bits.TrailingZeros(uint(size))]
}
