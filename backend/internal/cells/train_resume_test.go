package cells

import (
	"context"
	"strings"
	"testing"

	"pith/backend/internal/safetensors"
	"pith/backend/protocol"
)

func TestACheckpointThatDoesNotFitIsLeftOut(t *testing.T) {
	b := newBook(t)
	const source = "m = train(fresh, data, epochs=9, batch=40)"
	var key string
	b.session.config.Claims = func(held []string, _ string) {
		if len(held) > 0 {
			key = held[0]
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	if _, err := b.session.Run(ctx, Cell{Source: source, Scope: b.scope, Report: func(e protocol.Event) {
		if e.Progress != nil && strings.Contains(e.Progress.Label, "epoch 3/") {
			stop()
		}
	}}); err == nil {
		t.Fatal("the training was not interrupted")
	}

	claim, err := b.session.config.Store.Claim(t.Context(), key, func() {})
	b.must(err)
	saved, err := claim.Checkpoint()
	b.must(err)
	saved.Files[stateFile], err = safetensors.Encode(nil, nil)
	b.must(err)
	b.must(claim.SaveCheckpoint(saved))
	claim.Release()

	if b.run(source); !strings.Contains(b.shown(protocol.KindNote), "starting from the beginning, because the checkpoint does not belong") {
		t.Errorf("the notes are %q", b.shown(protocol.KindNote))
	}
	b.gives(map[string]string{"len(m.history)": "9"})
}
