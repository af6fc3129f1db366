package app

import (
	"fmt"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
)

func toolbar(p *page) app.UI {
	logo := []app.UI{app.Img().Attr("src", p.base+"/static/icons/pith.svg").Alt("").Width(24).Height(24), app.Span().Text("Pith")}
	var brand app.UI = app.A().Class("brand").Attr("href", p.base+"/").Title("All notebooks").Aria("label", "Pith: all notebooks").Body(logo...)
	if p.readOnly { // The link gives no other notebook.
		brand = app.Span().Class("brand").Body(logo...)
	}
	locked, busy, stale := !p.editable(), p.busy(), len(p.staleCells())
	return app.Header().Class("bar").Body(
		tool("panel", "Side panel", p.togglePanel).Aria("expanded", p.side.tab != "").Aria("controls", "side"),
		brand,
		app.Span().Class("crumb").Text(p.name),
		app.Span().Class("badge read-only").Hidden(!p.readOnly).Body(icon("lock"), app.Text("Read-only")),
		app.Span().Class("spacer"),
		app.Div().Class("cluster").Body(
			tool("undo", "Undo", p.undo).Title("Undo a change to the blocks (Z)").Hidden(locked).Disabled(!canUndo(p)),
			tool("redo", "Redo", p.redo).Title("Redo (Shift-Z)").Hidden(locked).Disabled(!canRedo(p)),
			tool("keys", "Keys", showKeys).Title("Keys (H)"),
			tool("look", "Appearance", func() {}).Attr("popovertarget", "look-menu"),
			lookMenu(),
		),
		&share{Page: p},
		button("stop", "Interrupt", p.command(protocol.ActionInterrupt)).Hidden(locked).Disabled(!p.Connected || !busy),
		button("stale", fmt.Sprintf("Run stale (%d)", stale), p.runStale).Class("run-stale").Hidden(locked).Disabled(!p.Connected || busy || stale == 0),
		button("run-all", "Run all", p.runAll).Class("primary").Hidden(locked).Disabled(!p.Connected || busy),
	)
}

// look returns the object that static/theme.js defines.
func look() app.Value { return app.Window().Get("pithLook") }

func lookMenu() app.UI {
	choice := func(name, value, label string) app.UI {
		item := app.Button().Aria("pressed", look().Call("get", name).String() == value).Body(icon("check"), app.Text(label))
		return onClick(item, label, func() { look().Call("set", name, value) })
	}
	return app.Div().ID("look-menu").Class("menu choices").Attr("popover", "auto").Body(
		app.H3().Text("Theme"),
		choice("theme", "", "System"), choice("theme", "light", "Light"), choice("theme", "dark", "Dark"),
		app.Hr(),
		app.H3().Text("Text size"),
		choice("text", "", "Normal"), choice("text", "large", "Large, for a projector"),
	)
}

// statusBar shows the connection, the file, the mode and the device.
func statusBar(p *page) app.UI {
	tone, saved := saveStatus(p)
	connection := "Connected"
	if !p.Connected {
		connection = "Offline"
	}
	mode := "Command mode"
	if p.editing {
		mode = "Edit mode"
	}
	memory := p.State.Memory
	return app.Footer().Class("status-bar").Body(
		app.Span().Class("status connection", classIf(!p.Connected, "trouble")).Role("status").Text(connection),
		app.Span().Class("status save", tone).Hidden(p.readOnly && p.Connected).Text(saved),
		app.Span().Class("status mode").Hidden(!p.editable()).Text(mode),
		app.Span().Class("spacer"),
		app.Span().Class("status device").Hidden(p.State.Device == "").Attr("title", p.State.Device).
			Body(icon("device"), app.Span().Text(p.State.Device)),
		app.Span().Class("status memory").Hidden(memory.Used <= 0).Title("The memory that this notebook holds").Body(
			app.Progress().Aria("label", "Memory in use").Hidden(memory.Total <= 0).Max(1000).Value(1000*memory.Used/max(memory.Total, 1)),
			app.Span().Text(memoryText(memory))),
		onClick(app.Button().Class("status").Body(icon("restart"), app.Text("Free memory")), "restart", p.restart).
			Title("End the notebook's worker, and keep the outputs (0 0)").Hidden(!p.runnable() || p.State.Device == "" && memory.Used <= 0),
	)
}

func memoryText(m protocol.Memory) string {
	if m.Total <= 0 {
		return size(m.Used)
	}
	return size(m.Used) + " of " + size(m.Total)
}

// saveStatus returns a CSS class and a word or two for the state of the file.
func saveStatus(p *page) (tone, text string) {
	switch {
	case p.State.Closed:
		return "trouble", "Closed"
	case !p.Connected:
		return "trouble", "Reconnecting…"
	case p.State.SaveProblem != "":
		return "trouble", "Not saved"
	case p.Pending() || p.State.Save == protocol.SavePending:
		return "pending", "Saving…"
	}
	return "", "Saved"
}

// banners shows the troubles that a person has to know of.
func banners(p *page) app.UI {
	banner := func(shown bool, text string, actions ...app.UI) app.UI {
		return app.Div().Class("banner").Role("alert").Hidden(!shown).Body(append([]app.UI{app.Span().Text(text)}, actions...)...)
	}
	silence := "The server does not answer. Your edits are kept in this tab until it does. " +
		"If it was restarted, open the address that it printed in another tab, and this one will follow."
	if p.readOnly {
		silence = "The server does not answer, or this link was revoked."
	} else if document().Get("documentElement").Call("hasAttribute", "data-student").Bool() {
		silence = "The server does not answer, or your link no longer works. Your edits are kept in this tab. " +
			"If you are given a new link, open it in another tab, and this one will follow."
	}
	conflict := p.State.Save == protocol.SaveConflict
	return app.Div().Class("banners").Body(
		banner(p.State.Closed && p.State.MovedTo == "", "This notebook was deleted. You can still copy from this tab.",
			app.A().Class("button").Attr("href", p.base+"/").Hidden(p.readOnly).Text("All notebooks")),
		banner(p.State.MovedTo != "", "This notebook was renamed.", app.A().Class("button").Attr("href", p.State.MovedTo).Text("Open it")),
		banner(p.failures > 2, silence),
		banner(p.runnable() && p.State.SaveProblem != "", p.State.SaveProblem,
			button("", "Keep my version", p.command(protocol.ActionKeepMine)).Hidden(!conflict),
			button("", "Load the file", p.command(protocol.ActionUseFile)).Hidden(!conflict)),
		banner(p.Connected && p.State.FileProblem != "", p.State.FileProblem),
		banner(p.Connected && p.State.OutputsProblem != "", p.State.OutputsProblem),
	)
}
