package app

import (
	"testing"

	"pith/backend/protocol"
)

// The components are tested in a browser, by backend/internal/browsertest. These are the parts that need none.

func TestTimesAndSizes(t *testing.T) {
	for _, c := range [][2]string{
		{duration(0), "1 ms"}, {duration(0.9999), "1.0 s"}, {duration(59.99), "1 min 0 s"}, {duration(7384), "2 h 3 min"},
		{size(999), "999 B"}, {size(67_840), "67.8 kB"}, {size(999_999), "1.0 MB"},
		{progressText(protocol.Progress{Done: 1, Total: 3, SecondsLeft: 61.2}), "33% · 1 min 2 s left"},
		{progressText(protocol.Progress{Total: 3, SecondsLeft: -1}), "0%"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
