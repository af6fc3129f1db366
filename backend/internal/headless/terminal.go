package headless

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"pith/backend/internal/plain"
	"pith/backend/internal/system"
	"pith/backend/protocol"
)

// quiet is the longest that a log goes without a line while work goes on.
const quiet = 30 * time.Second

// terminal writes a run's events as text.
type terminal struct {
	stdout, stderr io.Writer
	// err is the first failure to write to standard output.
	err error
	// live says that standard error is a terminal, where a bar can be drawn again in place, and drawn that one is there.
	live, drawn bool
	// label is that of the progress in hand, which was last written at said.
	label string
	said  time.Time
}

func newTerminal(stdout, stderr io.Writer) *terminal {
	file, ok := stderr.(*os.File)
	return &terminal{stdout: stdout, stderr: stderr, live: ok && term.IsTerminal(int(file.Fd())) && system.EnableEscapes(file)}
}

// show writes an event. Charts are left to the page: training's figures arrive as the labels of its progress.
func (t *terminal) show(e protocol.Event) {
	if e.Progress != nil {
		t.progress(*e.Progress)
		return
	}
	switch o := e.Output; o.Kind {
	case protocol.KindText:
		t.print(o.Text)
	case protocol.KindTable:
		if o.Text != "" {
			t.print(plain.Line(o.Text) + "\n")
		}
		t.print(plain.Table(o.Table) + "\n")
	case protocol.KindTensor:
		t.print("tensor(" + plain.Tensor(o.Shape, o.Table.Columns[0].Numbers) + ")\n")
	case protocol.KindCheck:
		t.print(map[bool]string{true: "PASS: ", false: "FAIL: "}[o.Passed] + o.Text + "\n")
	case protocol.KindNote:
		t.remark("note: " + plain.Line(o.Text))
	case protocol.KindParam:
		t.remark(fmt.Sprintf("param: %s = %s", o.Param.Name, o.Param.Value))
	case protocol.KindFile:
		t.remark(fmt.Sprintf("wrote %s (%s bytes)", plain.Line(o.Text), protocol.Count(float64(o.Bytes))))
	}
}

func (t *terminal) print(text string) {
	t.clear()
	if _, err := io.WriteString(t.stdout, text); err != nil && t.err == nil {
		t.err = err
	}
}

// remark writes a line to standard error.
func (t *terminal) remark(line string) {
	t.clear()
	fmt.Fprintln(t.stderr, line)
}

// progress writes each new label on a line of its own. Below it a terminal gets a bar, and a log an occasional line.
func (t *terminal) progress(p protocol.Progress) {
	if p.Total == 0 {
		t.clear()
		t.label = ""
		return
	}
	status := fmt.Sprintf("%d%%", 100*p.Done/p.Total)
	if p.SecondsLeft >= 0 && p.Done < p.Total {
		status += fmt.Sprintf(", %v left", time.Duration(p.SecondsLeft+1)*time.Second)
	}
	switch {
	case p.Label != t.label && (t.live || p.SecondsLeft < 0 || p.Done == p.Total):
		t.remark(p.Label)
	case p.Label != t.label || !t.live && time.Since(t.said) > quiet:
		t.remark(p.Label + " (" + status + ")")
	case !t.live:
		return
	}
	t.label, t.said = p.Label, time.Now()
	if t.live {
		const width = 30
		full := int(min(width*p.Done/p.Total, width))
		fmt.Fprintf(t.stderr, "\r[%s%s] %s\x1b[K", strings.Repeat("#", full), strings.Repeat("-", width-full), status)
		t.drawn = true
	}
}

// clear takes the bar away.
func (t *terminal) clear() {
	if t.drawn {
		fmt.Fprint(t.stderr, "\r\x1b[K")
		t.drawn = false
	}
}
