package server

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"pith/backend/internal/system"
	"pith/backend/internal/workspace"
	"pith/backend/protocol"
)

// censor returns what fits a socket's messages to whoever made the request. For a read-only link, it takes the
// machine's paths out of them, and has a renamed notebook move to the link again. It copies whatever it changes.
func (s *Server) censor(r *http.Request) func(protocol.Message) protocol.Message {
	if !readOnly(r) {
		return func(m protocol.Message) protocol.Message { return m }
	}
	hide, address := s.pathHider(), s.baseOf(r)+"/"
	return func(m protocol.Message) protocol.Message {
		if m.State != nil {
			if m.State = hideInState(*m.State, hide); m.State.MovedTo != "" {
				m.State.MovedTo = address
			}
		}
		if m.Cells != nil {
			m.Cells = hideInState(protocol.State{Cells: m.Cells}, hide).Cells
		}
		if m.Growth != nil {
			growth := *m.Growth
			growth.Output, m.Growth = hideInOutput(growth.Output, hide), &growth
		}
		return m
	}
}

func hideInState(state protocol.State, hide func(string) string) *protocol.State {
	state.SaveProblem, state.OutputsProblem = hide(state.SaveProblem), hide(state.OutputsProblem)
	state.Params, state.Cells = maps.Clone(state.Params), maps.Clone(state.Cells)
	for name, value := range state.Params {
		state.Params[name] = hide(value)
	}
	for id, c := range state.Cells {
		c.Progress.Label, c.Values = hide(c.Progress.Label), slices.Clone(c.Values)
		for i := range c.Values {
			c.Values[i].Summary = hide(c.Values[i].Summary)
		}
		state.Cells[id] = c
	}
	return &state
}

func hideInOutput(o protocol.Output, hide func(string) string) protocol.Output {
	o.Text = hide(o.Text)
	if o.Param != nil {
		param := *o.Param
		param.Value, o.Param = hide(param.Value), &param
	}
	if o.Table = o.Table.From(0); o.Table != nil {
		for _, column := range o.Table.Columns {
			if column.Format == protocol.FormatText {
				for i, text := range column.Texts {
					column.Texts[i] = hide(text)
				}
			}
		}
	}
	return o
}

// pathHider returns a function that puts "…" for the start of each absolute path in a text. The folders that Pith
// knows are found whatever their names hold. Any other path is known by its first folder, since ONNX files name their
// layers /like/this too.
func (s *Server) pathHider() func(string) string {
	home, _ := os.UserHomeDir()
	cache, _ := system.CacheFolder()
	var known []string
	for _, folder := range append([]string{s.options.Folder, s.options.Worker.Workspace, home, cache}, s.options.Worker.Data...) {
		if resolved, err := workspace.Resolve(folder); err == nil && filepath.IsAbs(folder) && folder != filepath.Dir(folder) {
			known = append(known, regexp.QuoteMeta(strings.ToValidUTF8(folder, "")), regexp.QuoteMeta(strings.ToValidUTF8(resolved, "")))
		}
	}
	slices.SortFunc(known, func(a, b string) int { return len(b) - len(a) })
	tops := []string{`[A-Z]:`}
	entries, _ := os.ReadDir("/") // If it cannot be listed, the known folders remain.
	for _, entry := range entries {
		tops = append(tops, regexp.QuoteMeta("/"+strings.ToValidUTF8(entry.Name(), "")))
	}
	const start = `(^|[^\w./\\…-])`
	inKnown := regexp.MustCompile(start + `(?:` + strings.Join(append(known, "…"), "|") + `)($|[^\w-])`)
	elsewhere := regexp.MustCompile(start + `(?:` + strings.Join(tops, "|") + `)(?:[/\\][^\s/\\]+)*([/\\])`)
	return func(text string) string {
		if !strings.ContainsAny(text, `/\`) {
			return text
		}
		return elsewhere.ReplaceAllString(inKnown.ReplaceAllString(text, "${1}…${2}"), "${1}…${2}")
	}
}
