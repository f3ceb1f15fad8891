// Package uptime is a monotonic clock whose readings fit an atomic integer.
package uptime

import "time"

var start = time.Now()

// Now returns the nanoseconds since the process began. It is always above 0,
// which leaves 0 and the negative numbers free to mean something else.
func Now() int64 { return int64(time.Since(start)) + 1 }
