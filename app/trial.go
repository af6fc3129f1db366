package app

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
)

// trialLimit bounds a picture that is tried, so that it fits in one command.
const trialLimit = 10_000_000

// trialRefusal says why a file cannot be tried, or nothing.
func trialRefusal(name string, bytes int64, connected bool) string {
	switch {
	case bytes > trialLimit:
		return fmt.Sprintf("%s has %s, and a picture may have 10 MB at most. Try a smaller copy.", name, size(bytes))
	case bytes == 0:
		return name + " is empty. Try another file."
	case !connected:
		return name + " cannot be tried until the server is back."
	}
	return ""
}

// tryPicture shows a JavaScript File to the notebook's models.
func (p *page) tryPicture(file app.Value) {
	if !file.Truthy() {
		return
	}
	name := cmp.Or(file.Get("name").String(), "The picture")
	p.showTab(pictureTab)
	p.side.picture, p.side.refusal = name, trialRefusal(name, int64(file.Get("size").Float()), p.Connected)
	if p.side.refusal != "" {
		return
	}
	var read, failed app.Func
	finish := func(f func(args []app.Value)) app.Func {
		return p.callback(func(args []app.Value) {
			read.Release()
			failed.Release()
			f(args)
		})
	}
	read = finish(func(args []app.Value) {
		p.send(protocol.Command{Action: protocol.ActionIdentify, Name: name, Picture: bytesOf(args[0])})
	})
	failed = finish(func([]app.Value) { p.side.refusal = name + " cannot be read. Try a PNG or JPEG file." })
	file.Call("arrayBuffer").Call("then", read, failed)
}

// dragged handles a file that is dragged over the page, or dropped on it.
func (p *page) dragged(event app.Value) bool {
	transfer := event.Get("dataTransfer")
	if !transfer.Truthy() || !transfer.Get("types").Call("includes", "Files").Bool() {
		return false
	}
	event.Call("preventDefault") // The browser would leave the notebook for the file.
	event.Call("stopPropagation")
	if !p.editable() {
		transfer.Set("dropEffect", "none")
		return false
	}
	was := p.side.dragging
	switch event.Get("type").String() {
	case "drop":
		p.side.dragging = false
		p.tryPicture(transfer.Get("files").Index(0))
		return true
	case "dragleave":
		p.side.dragging = event.Get("relatedTarget").Truthy()
	default:
		p.side.dragging = true
	}
	return p.side.dragging != was
}

// pasted tries a picture from the clipboard. Some programs copy a picture of a text along with it, so a field gets that.
func (p *page) pasted(event app.Value) bool {
	clipboard := event.Get("clipboardData")
	if !p.editable() || !clipboard.Truthy() {
		return false
	}
	file := clipboard.Get("files").Index(0)
	if !file.Truthy() || !strings.HasPrefix(file.Get("type").String(), "image/") ||
		within(event.Get("target"), ".cm-editor, input") && clipboard.Get("types").Call("includes", "text/plain").Bool() {
		return false
	}
	event.Call("preventDefault")
	event.Call("stopPropagation")
	p.tryPicture(file)
	return true
}

// picturePanel offers to try a picture, and shows what the models made of the last one.
func picturePanel(p *page) app.UI {
	chosen := func(ctx app.Context, _ app.Event) {
		p.tryPicture(ctx.JSSrc().Get("files").Index(0))
		ctx.JSSrc().Set("value", "") // The same file may be chosen again.
	}
	waiting := ""
	switch p.State.Cells[protocol.PictureCell].Status {
	case protocol.Queued:
		waiting = p.side.picture + " waits for the running cell."
	case protocol.Running:
		waiting = "Showing " + p.side.picture + " to the models…"
	case protocol.Interrupted:
		waiting = "That was interrupted. Try the picture again."
	}
	refused := p.side.refusal != ""
	return app.Div().Class("trial").Body(
		app.Div().Class("trial-zone").Body(
			app.H2().Text("Try a picture"),
			app.P().Text("Drop one anywhere, or paste it, to see what each model makes of it."),
			button("picture", "Choose a picture", func() { app.Window().GetElementByID("trial-file").Call("click") }),
			app.Input().ID("trial-file").Type("file").Accept("image/*").Hidden(true).OnChange(chosen)),
		app.Div().Role("status").Body(
			app.P().Class("trial-refusal").Hidden(!refused).Text(p.side.refusal),
			app.P().Class("side-note").Hidden(refused || waiting == "").Text(waiting)),
		app.Div().Hidden(refused).Body(outputs(p, protocol.PictureCell)),
	)
}
