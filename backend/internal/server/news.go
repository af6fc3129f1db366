package server

import (
	"maps"
	"reflect"
	"runtime"
	"slices"
	"time"

	"pith/backend/internal/worker"
	"pith/backend/protocol"
)

// tab is one socket's view of a session. The session's lock guards it.
type tab struct {
	seat *protocol.Seat
	// wake holds a value while there may be news.
	wake   chan struct{}
	hidden bool
	// refusal is the limit that the command in hand has met.
	refusal error
	// answer is the run that shows the tab's picture to the models, and waiting is the picture until that begins.
	answer  *cell
	waiting *worker.Picture

	// What the tab has been sent. The state has no cells.
	state   *protocol.State
	cells   map[string]protocol.CellState
	outputs map[string][]extent
	// grown is when it was last told how a run goes on. While it is paused, it need not be woken for more of that.
	grown  time.Time
	paused bool
}

// extent is how much of an output a tab has.
type extent struct{ text, rows int }

// state returns the state of everything but the cells.
func (s *session) state() *protocol.State {
	state := &protocol.State{
		Build: s.server.assets.build, Device: s.device, Memory: s.memory, Params: maps.Clone(s.params),
		Save: s.disk.status(), SaveProblem: s.disk.problem, FileProblem: s.disk.warning, OutputsProblem: s.stored.problem,
	}
	if s.sealed {
		state.Closed, state.MovedTo = s.retired, s.movedTo
	}
	return state
}

// shown is a cell as a tab sees it.
type shown struct {
	id      string
	state   protocol.CellState
	outputs []protocol.Output
}

// shownTo returns the cells in order, and then the answer to the tab's picture.
func (s *session) shownTo(t *tab) (all []shown) {
	stale := s.stale()
	for _, block := range s.notebook.Cells() {
		c := s.cell(block.ID)
		state := protocol.CellState{Status: c.status, Run: c.run, Progress: c.progress, Problem: c.problemIn(block.Source)}
		if c.good != nil {
			state.Values = c.good.Values
		}
		if c.status != protocol.Running && c.last != nil {
			state.Stale, state.Seconds = stale[block.ID], c.last.Seconds
		} else if c.status == protocol.Running && !s.stopped.IsZero() && time.Since(s.stopped) >= stopShown {
			state.Status, state.Progress, state.Seconds = protocol.Interrupted, protocol.Progress{}, s.stopped.Sub(s.began).Seconds()
		}
		if state.Status != protocol.Running && slices.Contains(s.queue, block.ID) {
			state.Status = protocol.Queued
		}
		all = append(all, shown{block.ID, state, c.outputs})
	}
	if c := t.answer; c != nil {
		all = append(all, shown{protocol.PictureCell, protocol.CellState{Status: c.status, Run: c.run, Progress: c.progress}, c.outputs})
	}
	return all
}

// growthPause returns the longest pause between two updates of a running cell. The browser is often on the same
// machine, where drawing one takes a core from the run for some hundredths of a second. So fewer cores get fewer.
func growthPause() time.Duration {
	return min(max(4*time.Second/time.Duration(runtime.GOMAXPROCS(0)), time.Second/2), 2*time.Second)
}

// untilGrowth returns how long a tab must wait to hear how the run in hand goes on. The pauses grow with the run, so
// that a short one feels prompt.
func (s *session) untilGrowth(t *tab) time.Duration {
	if t.hidden {
		return time.Hour
	}
	longest := s.server.pace.grow
	return min(max(3*t.grown.Sub(s.began), longest/8), longest) - time.Since(t.grown)
}

// news returns what a tab has not been sent, and counts it as sent. The messages share nothing that will change. If
// wait is positive, then something is held back for so long. After an error the tab must connect again.
func (s *session) news(t *tab) (messages []protocol.Message, wait time.Duration, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var first protocol.Message
	if !s.tabs[t] {
		return nil, 0, protocol.ErrBehind
	} else if t.seat.Reader() && s.hasSecrets() {
		return nil, 0, errSecrets
	} else if err := s.notebook.Tell(t.seat, &first); err != nil {
		return nil, 0, err
	}
	if t.state != nil && s.stop != nil {
		wait = s.untilGrowth(t)
	}
	t.paused = wait > 0

	cells, changed, grew := map[string]protocol.CellState{}, map[string]protocol.CellState{}, false
	for _, c := range s.shownTo(t) {
		sent := t.cells[c.id]
		if c.state.Run != sent.Run {
			delete(t.outputs, c.id)
		}
		running, before := c.state.Status == protocol.Running, len(messages)
		if running && wait > 0 {
			c.state.Progress = sent.Progress
		} else {
			messages = t.growth(messages, c)
		}
		grew = grew || running && (len(messages) > before || c.state.Progress != sent.Progress)
		if cells[c.id] = c.state; !c.state.Equal(sent) {
			changed[c.id] = c.state
		}
	}
	for id := range t.cells {
		if _, there := cells[id]; !there {
			changed[id] = protocol.CellState{}
			delete(t.outputs, id)
		}
	}

	state := s.state()
	if wait > 0 {
		state.Memory = t.state.Memory
	}
	if grew || s.stop != nil && t.state != nil && state.Memory != t.state.Memory {
		t.grown = time.Now()
	}
	if !reflect.DeepEqual(state, t.state) {
		first.State = new(*state)
	}
	if t.state == nil {
		first.State.Cells = cells
	} else if len(changed) > 0 {
		first.Cells = changed
	}
	t.state, t.cells = state, cells
	if !reflect.ValueOf(first).IsZero() {
		messages = slices.Insert(messages, 0, first)
	}
	return messages, wait, nil
}

// growth adds to some messages those that bring the tab's copy of a cell's outputs up to date.
func (t *tab) growth(messages []protocol.Message, c shown) []protocol.Message {
	for i, output := range c.outputs {
		now := extent{len(output.Text), output.Table.Rows()}
		if i == len(t.outputs[c.id]) {
			t.outputs[c.id] = append(t.outputs[c.id], extent{})
		} else if t.outputs[c.id][i] == now {
			continue
		}
		sent := &t.outputs[c.id][i]
		output.Text, output.Table = output.Text[sent.text:], rowsFrom(output.Table, sent.rows)
		*sent = now
		messages = append(messages, protocol.Message{Growth: &protocol.Growth{Cell: c.id, Index: i, Output: output}})
	}
	return messages
}

// rowsFrom returns a table from a row onwards. It copies no values, since an output only ever grows at its end.
func rowsFrom(t *protocol.Table, row int) *protocol.Table {
	if t == nil {
		return nil
	}
	rest := &protocol.Table{Columns: slices.Clone(t.Columns)}
	for i := range rest.Columns {
		c := &rest.Columns[i]
		c.Numbers, c.Texts = c.Numbers[min(row, len(c.Numbers)):], c.Texts[min(row, len(c.Texts)):]
	}
	return rest
}
