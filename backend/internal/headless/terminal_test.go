package headless

import (
	"strings"
	"testing"

	"pith/backend/protocol"
)

func TestProgressIsALineForEachLabel(t *testing.T) {
	const bar, erase = "\r[###############---------------] 50%, 1m31s left\x1b[K", "\r\x1b[K"
	half := func(label string) protocol.Event {
		return protocol.Event{Progress: &protocol.Progress{Label: label, Done: 2, Total: 4, SecondsLeft: 90.5}}
	}
	events := []protocol.Event{
		half("one"), half("one"), {Output: &protocol.Output{Kind: protocol.KindNote, Text: "a\x1bb"}}, half("two"), {Progress: &protocol.Progress{}},
	}
	for live, want := range map[bool]string{
		false: "one (50%, 1m31s left)\nnote: a\\x1bb\ntwo (50%, 1m31s left)\n",
		true:  "one\n" + bar + bar + erase + "note: a\\x1bb\ntwo\n" + bar + erase,
	} {
		var stdout, stderr strings.Builder
		terminal := &terminal{stdout: &stdout, stderr: &stderr, live: live}
		for _, e := range events {
			terminal.show(e)
		}
		if stderr.String() != want || stdout.Len() > 0 {
			t.Errorf("live %v: got %q and %q, want %q", live, &stdout, &stderr, want)
		}
	}
}
