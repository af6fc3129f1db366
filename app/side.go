package app

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
)

// The tabs of the side panel, by their labels.
const (
	outlineTab = "Outline"
	valuesTab  = "Values"
	pictureTab = "Picture"
)

// narrowWindow matches the windows in which panels.css lays the side panel over the blocks.
const narrowWindow = "(max-width: 1099px)"

// sideState is the page's part that belongs to the side panel.
type sideState struct {
	// tab is the one that shows, and empty while the panel is closed. Then lastTab is the one to open.
	tab, lastTab string

	outline []heading
	// current is the entry that is being read. While pinned it was chosen, and scrolling does not change it.
	current int
	pinned  bool

	// dragging says that a file is held over the page.
	dragging bool
	// picture names the file that was tried last, and refusal says why that was not sent.
	picture, refusal string
}

func narrow() bool { return app.Window().Call("matchMedia", narrowWindow).Get("matches").Bool() }

// rememberedTab returns the tab that a page starts with. In a narrow window, any would cover the notebook.
func rememberedTab(readOnly bool) string {
	switch tab := look().Call("get", "panel").String(); {
	case narrow() || tab == "closed":
		return ""
	case tab == valuesTab, tab == pictureTab && !readOnly:
		return tab
	}
	return outlineTab
}

// showTab opens the panel at a tab, or closes it.
func (p *page) showTab(tab string) {
	p.side.tab, p.side.lastTab = tab, p.side.tab
	if !narrow() {
		look().Call("set", "panel", cmp.Or(tab, "closed"))
	}
	p.afterDrawing(func() {
		if p.trackHeading() {
			p.redraw()
		}
	})
}

func (p *page) togglePanel() {
	if p.side.tab == "" {
		p.showTab(cmp.Or(p.side.lastTab, outlineTab))
	} else {
		p.showTab("")
	}
}

func (p *page) panelCovers() bool { return p.side.tab != "" && narrow() }

// jump selects a block, and scrolls to its nth heading, or to its top if nth is negative.
func (p *page) jump(id string, nth int) {
	if p.panelCovers() {
		p.togglePanel()
	}
	p.choose(id)
	if i := slices.IndexFunc(p.side.outline, func(h heading) bool { return h.Block == id && h.Nth == nth }); i >= 0 {
		p.side.current = i
	}
	p.afterDrawing(func() {
		if element := p.headingElement(id, nth); element.Truthy() {
			element.Call("scrollIntoView", map[string]any{"block": "start"})
		}
	})
}

// headingElement returns a block's nth heading, or the block if it shows none.
func (p *page) headingElement(id string, nth int) app.Value {
	element := p.sheet.element(id)
	if element.Truthy() && nth >= 0 {
		if h := element.Call("querySelectorAll", ".prose :is(h1, h2, h3, h4, h5, h6)").Index(nth); h.Truthy() {
			return h
		}
	}
	return element
}

// readFrom marks the heading under which a block starts.
func (p *page) readFrom(id string) {
	at, outline := p.Index(id), p.side.outline
	i := sort.Search(len(outline), func(i int) bool { return p.Index(outline[i].Block) >= at })
	if i == len(outline) || outline[i].Block != id {
		i--
	}
	p.side.current, p.side.pinned = max(i, 0), true
}

// trackHeading marks the last heading above the first third of the window, and reports whether that is another.
func (p *page) trackHeading() bool {
	if p.side.tab != outlineTab || p.side.pinned {
		return false
	}
	line := min(app.Window().Get("innerHeight").Float()/3, 120+app.Window().Get("scrollY").Float())
	below := sort.Search(len(p.side.outline), func(i int) bool {
		element := p.headingElement(p.side.outline[i].Block, p.side.outline[i].Nth)
		return !element.Truthy() || element.Call("getBoundingClientRect").Get("top").Float() > line
	})
	before := p.side.current
	p.side.current = max(below-1, 0)
	return p.side.current != before
}

func sidePanel(p *page) app.UI {
	var tabs []app.UI
	for _, tab := range []string{outlineTab, valuesTab, pictureTab} {
		tabs = append(tabs, onClick(app.Button().Text(tab), tab, func() { p.showTab(tab) }).
			Aria("pressed", tab == p.side.tab).Hidden(tab == pictureTab && !p.editable()))
	}
	var body app.UI = app.Div()
	switch p.side.tab {
	case outlineTab:
		p.side.outline = outlineOf(p.Blocks, p.State.Cells, func(b notebook.Block) []heading { return p.render(b).headings })
		body = &outlineList{Page: p, Headings: p.side.outline, Current: p.side.current}
	case valuesTab:
		body = &valueList{Page: p, Values: definitionsOf(p.Blocks, p.State.Cells)}
	case pictureTab:
		body = picturePanel(p)
	}
	return app.Aside().ID("side").Class("side").Aria("label", "Side panel").Hidden(p.side.tab == "").Body(
		app.Div().Class("side-tabs").Body(tabs...), app.Div().Class("side-body").Body(body))
}

// outlineList lists the headings, each above the marks of its cells.
type outlineList struct {
	app.Compo
	Page     *page
	Headings []heading
	Current  int

	// shown is the entry that was last scrolled into view.
	shown int
}

func (o *outlineList) Render() app.UI {
	top := 6
	for _, h := range o.Headings {
		top = min(top, h.Level)
	}
	var items []app.UI
	for i, h := range o.Headings {
		var marks []app.UI
		mark := func(tone, text string, cells []string) {
			if len(cells) > 0 {
				marks = append(marks, onClick(app.Button().Class("badge", tone).Text(text), cells[0], func() { o.Page.jump(cells[0], -1) }))
			}
		}
		mark("running", "running", h.Running)
		mark("failed", fmt.Sprint(len(h.Failed), " failed"), h.Failed)
		mark("stale", fmt.Sprint(len(h.Stale), " stale"), h.Stale)
		entry := app.Button().Class("entry").Aria("current", i == o.Current).Text(cmp.Or(strings.TrimSpace(h.Text), "Untitled"))
		items = append(items, app.Li().Class(fmt.Sprint("depth-", min(h.Level-top, 3)), classIf(i == o.Current, "current")).Body(
			onClick(entry, fmt.Sprint(h.Block, " ", h.Nth), func() { o.Page.jump(h.Block, h.Nth) }),
			app.Div().Class("marks").Body(marks...)))
	}
	return app.Nav().Class("outline").Aria("label", "Outline").Body(
		app.P().Class("side-note").Hidden(len(items) > 0).Text("The headings of the notebook's text appear here. Start a line with # to make one."),
		app.Ul().Body(items...))
}

// OnUpdate keeps the current entry in view.
func (o *outlineList) OnUpdate(app.Context) {
	if entry := o.JSValue().Call("querySelector", ".current"); o.shown != o.Current && entry.Truthy() {
		o.shown = o.Current
		entry.Call("scrollIntoView", map[string]any{"block": "nearest"})
	}
}

// valueList lists the notebook's values.
type valueList struct {
	app.Compo
	Page   *page
	Values []definition
}

func (l *valueList) Render() app.UI {
	var items []app.UI
	for _, v := range l.Values {
		entry := app.Button().Class("entry").Attr("title", "Go to the cell that defines "+v.Name).Body(
			app.Code().Text(v.Name), app.Span().Class("badge stale").Hidden(!v.Stale).Text("stale"), app.Span().Class("type").Text(v.Type),
			app.Span().Class("summary").Text(v.Summary))
		items = append(items, app.Li().Body(onClick(entry, v.Cell, func() { l.Page.jump(v.Cell, -1) })))
	}
	return app.Div().Class("values").Body(
		app.P().Class("side-note").Hidden(len(items) > 0).Text("The names that cells define appear here, once they have run."),
		app.Ul().Body(items...))
}
