package app

import (
	"fmt"
	"strings"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
	"pith/internal/steps"
)

// stepMenu is the dialog that lists the steps, and shows the cell that the marked one would write.
type stepMenu struct {
	app.Compo
	Page  *page
	After string
	Owner *inserter

	query string
	// marked is an index among the steps that match the query.
	marked int
}

func (m *stepMenu) OnMount(app.Context) {
	m.Page.assistant().arrived = m.Update
	m.JSValue().Call("showModal")
}

func stepID(i int) string { return fmt.Sprint("step-", i) }

func (m *stepMenu) Render() app.UI {
	found := steps.Find(m.query)
	var items []app.UI
	for i, s := range found {
		if strings.TrimSpace(m.query) == "" && (i == 0 || s.Group != found[i-1].Group) {
			items = append(items, app.H3().Aria("hidden", true).Text(s.Group))
		}
		item := app.Li().ID(stepID(i)).Role("option").Aria("selected", fmt.Sprint(i == m.marked)).OnClick(func(app.Context, app.Event) {
			m.marked = i
			m.insert()
		}, i)
		if i != m.marked { // Each event redraws, so the marked one does not listen. After PreventUpdate, go-app would never redraw.
			item.OnMouseMove(func(app.Context, app.Event) { m.marked = i }, i)
		}
		items = append(items, item.Body(app.Strong().Text(s.Title), app.Small().Text(s.Help)))
	}
	source, ready := m.source()
	absent := "No step matches."
	if len(found) > 0 {
		absent = "Waiting for the server…"
	}
	return app.Dialog().Class("steps").Aria("label", "Insert a step").On("close", m.closed).OnMouseDown(m.pressed).Body(
		app.Header().Body(
			app.Input().Type("text").Placeholder("Find a step: train, quantize, export…").Aria("label", "Find a step").Attr("autocomplete", "off").
				Role("combobox").Aria("expanded", "true").Aria("controls", "step-list").Aria("activedescendant", stepID(m.marked)).
				OnInput(m.search).OnKeyDown(m.key),
			tool("cross", "Close", m.close),
		),
		app.Nav().Aria("label", "Stages").Body(m.stages(found)...),
		app.Ul().ID("step-list").Role("listbox").Aria("label", "Steps").TabIndex(-1).Body(items...),
		app.Section().Body(
			app.H3().Hidden(!ready).Text("Adds this cell"),
			app.Pre().Hidden(!ready).Body(highlighted(source)...),
			app.P().Role("status").Hidden(ready).Text(absent),
			app.Footer().Body(app.Kbd().Text("↑"), app.Kbd().Text("↓"), app.Text("choose"), app.Kbd().Text("Enter"), app.Text("insert"), app.Kbd().Text("Esc"), app.Text("close")),
		),
	)
}

// stages returns a button for each group of steps, which goes to its first.
func (m *stepMenu) stages(found []steps.Step) (buttons []app.UI) {
	all := steps.Find("")
	for i, s := range all {
		if i > 0 && s.Group == all[i-1].Group {
			continue
		}
		current := m.marked < len(found) && found[m.marked].Group == s.Group
		buttons = append(buttons, app.Button().Aria("current", fmt.Sprint(current)).Text(s.Group).OnClick(func(ctx app.Context, _ app.Event) {
			field := m.JSValue().Call("querySelector", "input")
			field.Set("value", "")
			field.Call("focus")
			m.query = ""
			m.mark(ctx, i, "start")
		}, i))
	}
	return buttons
}

// highlighted returns cell text in the editor's colours.
func highlighted(source string) (spans []app.UI) {
	pieces := editors().Call("highlight", source)
	for i := range pieces.Length() {
		spans = append(spans, app.Span().Class(pieces.Index(i).Index(1).String()).Text(pieces.Index(i).Index(0).String()))
	}
	return spans
}

// source returns the cell of the marked step, if there is one and the catalog has come.
func (m *stepMenu) source() (string, bool) {
	p, found := m.Page, steps.Find(m.query)
	scope := p.assistant().scopeAt(p.Index(m.After) + 1)
	if scope == nil || m.marked >= len(found) {
		return "", false
	}
	var sources []string
	for _, cell := range p.Cells() {
		sources = append(sources, cell.Source)
	}
	return found[m.marked].Write(scope, sources), true
}

func (m *stepMenu) insert() {
	if source, ready := m.source(); ready {
		m.close()
		m.Page.insert(notebook.Cell, m.After, source)
		m.Page.redraw()
	}
}

func (m *stepMenu) close() { m.JSValue().Call("close") }

func (m *stepMenu) closed(app.Context, app.Event) { m.Owner.choosing = false }

// pressed closes the menu at a press beside it. Inside, it keeps the caret in the field.
func (m *stepMenu) pressed(_ app.Context, event app.Event) {
	if target := event.Get("target"); target.Equal(m.JSValue().JSValue()) {
		m.close()
	} else if target.Call("closest", "ul").Truthy() {
		event.PreventDefault()
	}
}

func (m *stepMenu) search(ctx app.Context, _ app.Event) {
	m.query = ctx.JSSrc().Get("value").String()
	m.mark(ctx, 0, "start")
}

func (m *stepMenu) key(ctx app.Context, event app.Event) {
	key := event.Get("key").String()
	moves := map[string]int{"ArrowDown": 1, "ArrowUp": -1, "PageDown": 6, "PageUp": -6}
	switch {
	case event.Get("isComposing").Truthy():
		return
	case key == "Enter":
		m.insert()
	case moves[key] != 0:
		m.mark(ctx, m.marked+moves[key], "nearest")
	default:
		return
	}
	event.PreventDefault()
}

// mark moves the mark, and scrolls it to a place that scrollIntoView knows.
func (m *stepMenu) mark(ctx app.Context, i int, where string) {
	m.marked = max(0, min(i, len(steps.Find(m.query))-1))
	ctx.Defer(func(app.Context) {
		if item := app.Window().GetElementByID(stepID(m.marked)); item.Truthy() {
			item.Call("scrollIntoView", map[string]any{"block": where})
		}
	})
}
