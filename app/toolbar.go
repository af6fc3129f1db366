package app

import (
	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
)

func toolbar(p *page) app.UI {
	tone, status := saveStatus(p)
	runAll := func() {
		p.send(protocol.Command{Action: protocol.ActionRunAll})
		p.following = true
	}
	return app.Header().Class("bar").Body(
		app.A().Class("brand").Attr("href", p.base+"/").Title("All notebooks").Body(
			app.Img().Attr("src", p.base+"/static/icons/pith.svg").Alt("").Width(24).Height(24), app.Text("Pith")),
		app.Span().Class("crumb").Text(p.name),
		app.Span().Class("status save", tone).Role("status").Text(status),
		app.Span().Class("spacer"),
		app.Span().Class("status device").Hidden(p.State.Device == "").Attr("title", p.State.Device).
			Body(icon("device"), app.Span().Text(p.State.Device)),
		&share{Page: p},
		button("stop", "Interrupt", p.command(protocol.ActionInterrupt)).Disabled(!p.Connected || !p.busy()),
		button("run-all", "Run all", runAll).Class("primary").Disabled(!p.Connected || p.busy()),
	)
}

// saveStatus returns a CSS class and a word or two for the state of the connection and the file.
func saveStatus(p *page) (tone, text string) {
	switch {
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
	conflict := p.State.Save == protocol.SaveConflict
	return app.Div().Body(
		banner(p.failures > 2, "The server does not answer. Your edits are kept in this tab until it does. "+
			"If it was restarted, open the address that it printed in another tab, and this one will follow."),
		banner(p.Connected && p.State.SaveProblem != "", p.State.SaveProblem,
			button("", "Keep my version", p.command(protocol.ActionKeepMine)).Hidden(!conflict),
			button("", "Load the file", p.command(protocol.ActionUseFile)).Hidden(!conflict)),
		banner(p.Connected && p.State.OutputsProblem != "", p.State.OutputsProblem),
	)
}
