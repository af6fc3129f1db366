//go:build unix

package system

import "time"

var started = time.Now()

// Clock returns the time since some fixed moment, finely enough to measure work of a few microseconds.
func Clock() time.Duration { return time.Since(started) }
