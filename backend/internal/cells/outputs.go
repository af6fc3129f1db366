package cells

import (
	"fmt"
	"strings"
	"time"

	"pith/backend/internal/runner"
	"pith/backend/protocol"
	"pith/internal/limit"
)

// Limits is the most that one cell shows, so that a runaway loop swamps nothing.
type Limits struct{ PrintedBytes, Outputs, TableBytes int }

// The limits for a page, and for a terminal, whose output may well be going to a file.
var (
	PageLimits     = Limits{PrintedBytes: 2 << 20, Outputs: 1000, TableBytes: limit.TableBytes}
	TerminalLimits = Limits{PrintedBytes: 128 << 20, Outputs: 100_000, TableBytes: 4 * limit.TableBytes}
)

// shortestLine is what a line counts as at least, in bytes. A page is slowed by lines as much as by letters.
const shortestLine = 40

// page is what a cell has shown so far.
type page struct {
	// printing says that the last output is text, which the next print continues.
	printing bool
	bytes    int
	// tableBytes counts the tables that outputs began with.
	tableBytes int
	// once holds the notes and parameters shown, which are not shown twice.
	once map[string]bool
}

// output shows something, and returns its index, or -1 if it is left out.
func (c *cell) output(o protocol.Output) int {
	c.page.printing = false
	if c.Replay || c.Outputs > c.config.Limits.Outputs {
		return -1
	}
	index := c.Outputs
	c.Outputs++
	if index == c.config.Limits.Outputs {
		c.grow(index, protocol.Output{Kind: protocol.KindNote, Text: fmt.Sprintf("a cell shows at most %d outputs; the rest are left out", index)})
		return -1
	}
	if o.Kind != protocol.KindText {
		o.Text = limit.Caption(o.Text)
	}
	size := o.Weight() - len(o.Text)
	if most := c.config.Limits.TableBytes; most > 0 && c.page.tableBytes+size > most {
		refusal := limit.Passed("what the cell shows", limit.Bytes(int64(most))+" of tables and pictures", "this one is left out, but export can write it")
		c.grow(index, protocol.Output{Kind: protocol.KindNote, Text: refusal.Error()})
		return -1
	}
	c.page.tableBytes += size
	c.grow(index, o)
	return index
}

// grow adds text or rows to the output at an index.
func (c *cell) grow(index int, o protocol.Output) {
	if index >= 0 {
		c.Report(protocol.Event{Index: index, Output: &o})
	}
}

func (c *cell) print(line string) {
	room := c.config.Limits.PrintedBytes - c.page.bytes
	if room > 0 {
		o := protocol.Output{Kind: protocol.KindText, Text: strings.ToValidUTF8(line[:min(len(line), room)], "\uFFFD") + "\n"}
		if c.page.printing {
			c.grow(c.Outputs-1, o)
		} else {
			c.page.printing = c.output(o) >= 0
		}
		c.page.bytes += max(len(o.Text), shortestLine)
	}
	if room <= 0 || len(line) > room {
		c.note("the cell has printed as much as it may; the rest is left out")
	}
}

// first reports whether the cell meets this subject for the first time.
func (c *cell) first(subject string) bool {
	if c.page.once == nil {
		c.page.once = map[string]bool{}
	}
	seen := c.page.once[subject]
	c.page.once[subject] = true
	return !seen
}

// note shows something that Pith assumed or chose.
func (c *cell) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); c.first(text) {
		c.output(protocol.Output{Kind: protocol.KindNote, Text: text})
	}
}

// notes shows the notes of a function.
func (c *cell) notes(function string, notes []string) {
	for _, note := range notes {
		c.note("%s: %s", function, note)
	}
}

// bar is the progress bar of one job.
type bar struct {
	cell  *cell
	label string
	drawn bool
	// secondsEach is the time that a unit of work takes, or zero while that is unknown. It is measured since the
	// first unit was done, which leaves out compiling, and the steps that a checkpoint brought.
	secondsEach float64
	since       time.Time
	from        int
}

// report is a runner.Report.
func (b *bar) report(e runner.Event) {
	b.pace(e.Done)
	b.draw(e.Done, e.Total)
}

func (b *bar) pace(done int) {
	if b.from == 0 || done < b.from {
		b.since, b.from, b.secondsEach = time.Now(), done, 0
	} else if done > b.from {
		b.secondsEach = time.Since(b.since).Seconds() / float64(done-b.from)
	}
}

func (b *bar) draw(done, total int) {
	if total == 0 || b.cell.Replay {
		return
	}
	progress := &protocol.Progress{Label: b.label, Done: int64(done), Total: int64(total), SecondsLeft: -1}
	if b.secondsEach > 0 {
		progress.SecondsLeft = b.secondsEach * float64(total-done)
	}
	b.cell.Report(protocol.Event{Progress: progress})
	b.drawn = true
}

// close takes the bar away.
func (b *bar) close() {
	if b.drawn {
		b.cell.Report(protocol.Event{Progress: &protocol.Progress{}})
	}
}
