package worker

import (
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"pith/backend/internal/link"
	"pith/backend/protocol"
)

// gather is how long printed text waits for more, so that a loop of prints makes few messages.
const gather = 20 * time.Millisecond

// outbox sends the worker's replies, in order.
type outbox struct {
	parent *link.Conn
	// saving says that the worker is writing a checkpoint or a result.
	saving atomic.Bool

	mu sync.Mutex
	// text waits to be sent as the output at index.
	text  []byte
	index int
	// card is the GPU's memory, which goes with each reply.
	card protocol.Memory
}

func (o *outbox) setSaving(saving bool) {
	o.saving.Store(saving)
	o.send(reply{Saving: saving, Saved: !saving})
}

func (o *outbox) setCard(card protocol.Memory) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.card = card
}

// report sends a cell's event.
func (o *outbox) report(e protocol.Event) {
	if e.Output == nil || e.Output.Kind != protocol.KindText {
		o.send(encode(e))
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if e.Index != o.index {
		o.flush()
	}
	if len(o.text) == 0 {
		time.AfterFunc(gather, func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.flush()
		})
	}
	o.text, o.index = append(o.text, e.Output.Text...), e.Index
}

func (o *outbox) send(r reply) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush()
	r.Card = o.card
	_ = o.parent.Send(r) // If the parent is gone, listen finds out.
}

// flush sends the text that waits. The caller holds the lock.
func (o *outbox) flush() {
	if len(o.text) > 0 {
		_ = o.parent.Send(encode(protocol.Event{Index: o.index, Output: &protocol.Output{Kind: protocol.KindText, Text: string(o.text)}}))
		o.text = nil
	}
}

func encode(e protocol.Event) reply {
	if e.Output == nil {
		return reply{Progress: e.Progress}
	}
	output, err := json.Marshal(e.Output)
	if err != nil {
		panic(err) // only a number that is not finite, which the cell functions refuse
	}
	return reply{Output: output, Table: e.Output.Table, Index: e.Index}
}
