package app

import (
	"html"
	"strings"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// heading is an entry of the outline. Its fields are exported so that go-app compares them.
type heading struct {
	Text  string
	Level int
	// Block holds it, after Nth other headings. Nth is -1 for the entry of the cells above the first heading.
	Block string
	Nth   int
	// These are the cells between this heading and the next.
	Running, Failed, Stale []string
}

// headingsIn finds the headings of sanitized HTML, in which every < starts a tag.
func headingsIn(markup string) []heading {
	var found []heading
	open := false
	for _, piece := range strings.Split(markup, "<")[1:] {
		tag, text, _ := strings.Cut(piece, ">")
		name, closes := strings.CutPrefix(tag, "/")
		if len(name) >= 2 && name[0] == 'h' && name[1] >= '1' && name[1] <= '6' {
			if open = !closes; open {
				found = append(found, heading{Level: int(name[1] - '0'), Nth: len(found)})
			}
		}
		if open {
			found[len(found)-1].Text += html.UnescapeString(text)
		}
	}
	return found
}

// outlineOf lists a notebook's headings, given a function that finds those of one stretch of prose.
func outlineOf(blocks []notebook.Block, cells map[string]protocol.CellState, headings func(notebook.Block) []heading) []heading {
	var outline []heading
	for _, b := range blocks {
		if b.Kind == notebook.Prose {
			for _, h := range headings(b) {
				h.Block = b.ID
				outline = append(outline, h)
			}
			continue
		}
		if len(outline) == 0 {
			outline = append(outline, heading{Text: "Start", Level: 1, Block: b.ID, Nth: -1})
		}
		h, state := &outline[len(outline)-1], cells[b.ID]
		if state.Status == protocol.Running {
			h.Running = append(h.Running, b.ID)
		}
		if state.Status == protocol.Failed {
			h.Failed = append(h.Failed, b.ID)
		}
		if isStale(state) {
			h.Stale = append(h.Stale, b.ID)
		}
	}
	return outline
}

// isStale reports whether a cell is out of date, and not yet on its way to run again.
func isStale(state protocol.CellState) bool {
	return state.Stale && state.Status != protocol.Queued && state.Status != protocol.Running
}

// definition is a value of the notebook, with the cell that gave it its name last.
type definition struct {
	protocol.Value
	Cell  string
	Stale bool
}

// definitionsOf lists the values that a cell at the end would see, in the order of their cells.
func definitionsOf(blocks []notebook.Block, cells map[string]protocol.CellState) []definition {
	last := map[string]string{}
	for _, b := range blocks {
		for _, v := range cells[b.ID].Values {
			last[v.Name] = b.ID
		}
	}
	var list []definition
	for _, b := range blocks {
		for _, v := range cells[b.ID].Values {
			if last[v.Name] == b.ID {
				list = append(list, definition{v, b.ID, cells[b.ID].Stale})
			}
		}
	}
	return list
}
