package app

import (
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
)

// connect opens the socket, and opens another whenever it closes.
func (p *page) connect() {
	origin := app.Window().Get("location").Get("origin").String()
	address := "ws" + strings.TrimPrefix(origin, "http") + p.base + "/ws?notebook=" + url.QueryEscape(p.name) + "&page=" + p.Page()
	p.socket = app.Window().Get("WebSocket").New(address)
	p.socket.Set("binaryType", "arraybuffer")

	var onMessage, onClose app.Func
	onMessage = p.handler(func(args []app.Value) bool {
		p.receive(bytesOf(args[0].Get("data")))
		return false // It redraws, unless the tab is hidden.
	})
	onClose = p.callback(func(args []app.Value) {
		const tooLong = 1009
		if args[0].Get("code").Int() == tooLong {
			p.tell(notice{text: "Not sent: " + protocol.ErrLongMessage.Error() + "."})
		}
		onMessage.Release()
		onClose.Release()
		p.Disconnect()
		if p.State.Closed {
			return
		}
		p.failures++
		p.ctx.After(min(time.Duration(p.failures)*250*time.Millisecond, 3*time.Second), func(app.Context) { p.connect() })
	})
	p.socket.Set("onmessage", onMessage)
	p.socket.Set("onclose", onClose)
}

// bytesOf copies a text or a binary message.
func bytesOf(data app.Value) []byte {
	if data.Type() == app.TypeString {
		return []byte(data.String())
	}
	array := app.Window().Get("Uint8Array").New(data)
	bytes := make([]byte, array.Length())
	app.CopyBytesToGo(bytes, array)
	return bytes
}

func (p *page) receive(data []byte) {
	message, err := protocol.Decode(data)
	if err != nil { // Only another build would send this.
		reload()
		return
	}
	if message.Refusal != "" {
		p.tell(notice{text: message.Refusal})
		p.redraw()
		return
	}
	p.failures = 0
	movedTo := p.State.MovedTo
	p.rearrange(func() {
		for _, command := range p.Receive(message) {
			p.send(command)
		}
	})
	if p.State.Build != p.build && !p.Pending() {
		p.build = p.State.Build // Once is enough.
		reload()
	}
	if p.State.MovedTo != movedTo {
		app.Window().Get("location").Call("replace", p.State.MovedTo)
	}
	if title := p.runMark() + p.title; title != p.shownTitle {
		p.shownTitle = title
		document().Set("title", title)
	}
	p.showNews()
}

// runMark starts the tab's title, where it shows even in a narrow tab.
func (p *page) runMark() string {
	switch {
	case p.busy():
		return "▶ Running · "
	case p.cellThatIs(protocol.Failed) != "":
		return "✕ Failed · "
	}
	return ""
}

// showNews redraws the page, and follows the run. A hidden tab does neither until it is shown.
func (p *page) showNews() {
	switch {
	case hidden():
	case p.following != "":
		p.afterDrawing(p.follow)
	default:
		p.ctx.Dispatch(nil)
	}
}

func reload() { app.Window().Get("location").Call("reload") }

// send sends a command, if there is a connection. The replica keeps edits until there is one.
func (p *page) send(command protocol.Command) {
	const open = 1
	if data, err := json.Marshal(command); err == nil && p.Connected && p.socket.Get("readyState").Int() == open {
		p.socket.Call("send", string(data))
	}
}
