package app

import (
	"net/url"
	"path"
	"strings"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// shareForm is a form in which the notebook can be downloaded.
type shareForm struct{ icon, label, detail, route, query, ending string }

var shareForms = []shareForm{
	{"webpage", "HTML page", "One file with the outputs, for any browser", "export", "as=html", ".html"},
	{"bundle", "Bundle", "With its outputs and models, for pith serve", "export", "as=zip", ".zip"},
	{"folder", "Bundle with its data", "Also the data that it reads", "export", "as=zip&data=1", ".zip"},
	{"notebook", "Notebook file", "The prose and the cells, without outputs", "source", "", notebook.Extension},
}

// share is the toolbar's button for exports and read-only links, with its menu.
type share struct {
	app.Compo
	Page *page

	// preparing says that a download is on its way, and failure is why the last one did not come.
	preparing bool
	failure   string
	// lacks says what the last download is without.
	lacks []string

	// link is the address of the read-only link, if there is one, and loopback says that only this machine reaches it.
	link     string
	loopback bool
	// news and refusal tell what came of the last thing done to the link.
	news, refusal string
}

func (s *share) Render() app.UI {
	if s.Page.readOnly {
		return app.Div().Hidden(true)
	}
	item := func(iconName, label, detail string, act func(app.Context)) app.HTMLButton {
		return app.Button().OnClick(func(ctx app.Context, _ app.Event) { act(ctx) }, label).
			Body(icon(iconName), app.Span().Body(app.Span().Text(label), app.Small().Text(detail)))
	}
	items := []app.UI{app.H3().Text("Download")}
	for _, form := range shareForms {
		items = append(items, item(form.icon, form.label, form.detail, func(ctx app.Context) { s.download(ctx, form) }).Disabled(s.preparing))
	}
	items = append(items, app.Hr(), item("link", "Read-only link…", "Others watch it live, and change nothing", func(ctx app.Context) {
		s.changeLink(ctx, "GET", "")
	}))
	label := "Share"
	if s.preparing {
		label = "Preparing…"
	}
	var lacks []app.UI
	for _, note := range s.lacks {
		lacks = append(lacks, app.Li().Text(note+"."))
	}
	return app.Div().Class("share").Body(
		app.Button().ID("share-button").Class("button").Attr("popovertarget", "share-menu").Body(icon("share"), app.Span().Text(label)),
		app.Div().ID("share-menu").Class("menu").Attr("popover", "auto").Role("group").Aria("label", "Share").Body(items...),
		s.linkDialog(),
		shareDialog("share-failure", "The download did not work",
			app.P().Class("refusal").Text(s.failure), app.Div().Class("actions").Body(closeShareDialog("share-failure", "Close"))),
		shareDialog("share-lacks", "The download lacks something",
			app.Ul().Body(lacks...), app.Div().Class("actions").Body(closeShareDialog("share-lacks", "Close"))),
	)
}

func shareDialog(id, title string, body ...app.UI) app.UI {
	return app.Dialog().ID(id).Aria("label", title).Body(append([]app.UI{app.H2().Text(title)}, body...)...)
}

func closeShareDialog(id, label string) app.UI {
	return button("", label, func() { app.Window().GetElementByID(id).Call("close") })
}

// showShareDialog opens a dialog, unless it is open. Closing it gives the focus back to the Share button.
func showShareDialog(id string) {
	if dialog := app.Window().GetElementByID(id); !dialog.Get("open").Bool() {
		app.Window().GetElementByID("share-button").Call("focus")
		dialog.Call("showModal")
	}
}

func (s *share) linkDialog() app.UI {
	action := func(id, label string, act func(app.Context)) app.HTMLButton {
		return app.Button().ID(id).Class("button").Text(label).OnClick(func(ctx app.Context, _ app.Event) { act(ctx) }, id)
	}
	return shareDialog("share-link", "Read-only link",
		app.P().Text("Whoever has the link sees this notebook and its outputs as they change, and can download the files that it "+
			"points to. They cannot edit it, run it or see anything else. The link works while Pith runs, until you revoke it."),
		app.Div().Class("address").Hidden(s.link == "").Body(
			app.Input().ID("share-address").ReadOnly(true).Aria("label", "Address of the link").Value(s.link),
			action("share-copy", "Copy", func(app.Context) { s.copyLink() }).Class("primary")),
		app.P().Class("caution").Hidden(!s.loopback).Body(icon("note"), app.Span().Body(
			app.Text("This address is a loopback one, so it is of no use on another machine. To let others in, start Pith with "),
			app.Code().Text("--addr 0.0.0.0:8765"), app.Text(", or behind a proxy with "), app.Code().Text("--url"), app.Text("."))),
		app.P().Class("news").Role("status").Text(s.news),
		app.P().Class("news refusal").Role("alert").Text(s.refusal),
		app.Div().Class("actions").Body(
			action("share-revoke", "Revoke link", func(ctx app.Context) {
				s.changeLink(ctx, "DELETE", "The link is revoked, and its tabs are disconnected.")
			}).Class("revoke").Hidden(s.link == ""),
			closeShareDialog("share-link", "Done"),
			action("share-create", "Create link", func(ctx app.Context) { s.changeLink(ctx, "POST", "") }).Class("primary").Hidden(s.link != "")),
	)
}

// changeLink asks about the link, makes it or revokes it, and shows the dialog.
func (s *share) changeLink(ctx app.Context, method, news string) {
	ctx.Async(func() {
		answer, _, refusal := askServer(method, s.address("link", ""), "json")
		ctx.Dispatch(func(ctx app.Context) {
			if s.news, s.refusal = "", refusal; refusal == "" {
				s.link, s.loopback, s.news = answer.Get("url").String(), answer.Get("loopback").Bool(), news
			}
			ctx.Defer(func(app.Context) {
				showShareDialog("share-link")
				next := "share-copy"
				if s.link == "" {
					next = "share-create"
				}
				app.Window().GetElementByID(next).Call("focus")
			})
		})
	})
}

// copyLink does without navigator.clipboard, which is missing where the page is neither on https nor on this machine.
func (s *share) copyLink() {
	field := app.Window().GetElementByID("share-address")
	field.Call("focus")
	field.Call("select")
	s.news = "The address is selected. Press Ctrl-C to copy it."
	if app.Window().Get("document").Call("execCommand", "copy").Bool() {
		s.news = "Copied."
		app.Window().GetElementByID("share-copy").Call("focus")
	}
}

// download fetches the file before it has the browser save it, so that a refusal can be shown.
func (s *share) download(ctx app.Context, form shareForm) {
	s.preparing = true
	ctx.Async(func() {
		file, notes, failure := askServer("GET", s.address(form.route, form.query), "blob")
		ctx.Dispatch(func(ctx app.Context) {
			if s.preparing, s.failure = false, failure; failure != "" {
				ctx.Defer(func(app.Context) { showShareDialog("share-failure") })
				return
			}
			offerBlob(strings.TrimSuffix(path.Base(s.Page.name), notebook.Extension)+form.ending, file)
			if s.lacks = notes; notes != nil {
				ctx.Defer(func(app.Context) { showShareDialog("share-lacks") })
			}
		})
	})
}

// address returns that of a route for this notebook.
func (s *share) address(route, query string) string {
	return (&url.URL{Path: s.Page.base + "/" + route + "/" + s.Page.name, RawQuery: query}).String()
}

// askServer returns the body of an answer, read as "json" or as a "blob", and its notes, or else what went wrong. It
// waits, so it must have a goroutine of its own.
func askServer(method, address, as string) (body app.Value, notes []string, failure string) {
	const lost = "The server does not answer. Try again once it is back."
	options := map[string]any{"method": method, "headers": map[string]any{"Accept": "application/json"}}
	response, ok := settled(app.Window().Call("fetch", address, options))
	if !ok {
		return nil, nil, lost
	}
	refused := !response.Get("ok").Bool()
	if refused {
		as = "json"
	}
	switch body, ok = settled(response.Call(as)); {
	case !ok:
		return nil, nil, lost
	case refused:
		return nil, nil, body.Get("title").String() + ": " + body.Get("text").String()
	}
	return body, protocol.DecodeNotes(response.Get("headers").Call("get", protocol.NotesHeader).String()), ""
}

// settled waits for a promise, and reports whether it was kept.
func settled(promise app.Value) (value app.Value, kept bool) {
	done := make(chan bool, 1)
	end := func(result bool) app.Func {
		return app.FuncOf(func(_ app.Value, args []app.Value) any {
			value = args[0]
			done <- result
			return nil
		})
	}
	keep, reject := end(true), end(false)
	defer keep.Release()
	defer reject.Release()
	promise.Call("then", keep, reject)
	kept = <-done
	return value, kept
}
