package worker

import (
	"fmt"
	"strings"

	"pith/backend/protocol"
	"pith/internal/readable"
)

const (
	// longestText is the most bytes in an error, a note, a caption or a check's message.
	longestText = 16_000
	// mostShown is the most bytes in the tables, pictures, charts and controls of a cell with a limit on its memory.
	mostShown = 32_000_000
)

// bounded returns a report for one cell that passes on only so much. The parent keeps every output, in memory that no
// allowance covers. Printed text has a limit of its own, in cells.Limits.
func bounded(report func(protocol.Event), allowance Allowance) func(protocol.Event) {
	room, outputs := mostShown, 0
	// full holds the outputs that grow no more.
	full := map[int]bool{}
	return func(e protocol.Event) {
		if e.Output == nil {
			report(e)
			return
		}
		o := *e.Output
		if o.Kind != protocol.KindText && len(o.Text) > longestText {
			o.Text = strings.ToValidUTF8(o.Text[:longestText], "") + "… (the rest is left out)"
		}
		if size := bulk(o); size <= room && !full[e.Index] || allowance.Memory == 0 {
			room -= size
		} else if full[e.Index] = true; e.Index < outputs {
			return
		} else {
			o = protocol.Output{Kind: protocol.KindNote, Text: fmt.Sprintf(
				"this output is left out: it has %s, and a cell shows at most %s; show a part of it, or export it", readable.Size(int64(size)), readable.Size(mostShown))}
		}
		outputs = max(outputs, e.Index+1)
		report(protocol.Event{Output: &o, Index: e.Index})
	}
}

// bulk returns about how many bytes an output holds besides its text.
func bulk(o protocol.Output) (bytes int) {
	add := func(texts ...string) {
		for _, text := range texts {
			bytes += 16 + len(text)
		}
	}
	if p := o.Param; p != nil {
		add(p.Name, p.Value, p.Default)
		add(p.Choices...)
	}
	for _, c := range o.Charts {
		add(c.Title)
	}
	if o.Table != nil {
		for _, c := range o.Table.Columns {
			bytes += 8 * len(c.Numbers)
			add(c.Name)
			add(c.Texts...)
		}
	}
	return bytes
}
