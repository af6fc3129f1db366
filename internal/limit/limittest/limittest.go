// Package limittest checks that input past a limit is refused by name, and before the memory is taken.
package limittest

import (
	"runtime"
	"strings"
	"testing"
)

// Allocated returns the bytes that the whole process allocates during a call.
func Allocated(call func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

// Refused fails the test unless a call gives an error that has the words, and allocates at most so many bytes.
func Refused(t testing.TB, words string, most int64, call func() error) {
	t.Helper()
	var err error
	if took := Allocated(func() { err = call() }); took > most {
		t.Errorf("the refusal with %q took %d bytes; want at most %d", words, took, most)
	}
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %.300v; want one with %q", err, words)
	}
}
