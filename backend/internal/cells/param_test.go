package cells

import (
	"strings"
	"testing"

	"pith/backend/protocol"
)

func TestAParamWithTwoDefaultsGetsANote(t *testing.T) {
	b := newBook(t)
	for _, c := range []struct{ above, source, printed, note string }{
		{"a = param('n', 5)", "print(param('n', 3))", "3", "n has the default 3 here, but 5 in a cell above"},
		{"param(default='a', name='n')", "print(param('n', 'b'), param('n', 'b'))", "b b", "n has the default b here, but a in a cell above"},
		{"", "print([param('n', i) for i in [1, 2, 1]])", "[1, 2, 1]", "n has the default 2 here, but another earlier in this cell"},
		{"param('n', 3)\nparam('m', 4)\nparam('n', unknown)", "print(param('n', 3), param('n', 3))", "3 3", ""},
		// The cell was edited, and its own last run does not count.
		{"", "print(param('n', 4))", "4", ""},
	} {
		b.outputs = nil
		_, err := b.session.Run(b.Context(), Cell{Source: c.source, Above: []string{c.above}, Report: func(e protocol.Event) { b.outputs = e.AddTo(b.outputs) }})
		note := b.shown(protocol.KindNote)
		if err != nil || b.shown(protocol.KindText) != c.printed || !strings.Contains(note, c.note) || (note == "") != (c.note == "") || strings.Contains(note, "\n") {
			t.Errorf("%s below %s gives %v, %q and the note %q", c.source, c.above, err, b.shown(protocol.KindText), note)
		}
	}
}
