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
	address := "ws" + strings.TrimPrefix(origin, "http") + p.base + "/ws?notebook=" + url.QueryEscape(p.name)
	p.socket = app.Window().Get("WebSocket").New(address)
	p.socket.Set("binaryType", "arraybuffer")

	var onMessage, onClose app.Func
	onMessage = p.callback(func(args []app.Value) { p.receive(bytesOf(args[0].Get("data"))) })
	onClose = p.callback(func([]app.Value) {
		onMessage.Release()
		onClose.Release()
		p.Disconnect()
		p.failures++
		p.ctx.After(min(time.Duration(p.failures)*250*time.Millisecond, 3*time.Second), func(app.Context) { p.connect() })
	})
	p.socket.Set("onmessage", onMessage)
	p.socket.Set("onclose", onClose)
}

// callback returns a JavaScript function that calls f on go-app's goroutine, and then redraws.
func (p *page) callback(f func(args []app.Value)) app.Func {
	return app.FuncOf(func(_ app.Value, args []app.Value) any {
		p.ctx.Dispatch(func(app.Context) { f(args) })
		return nil
	})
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
	p.failures = 0
	p.rearrange(func() {
		for _, command := range p.Receive(message) {
			p.send(command)
		}
	})
	if p.State.Build != p.build && !p.Pending() {
		p.build = p.State.Build // Once is enough.
		reload()
	}
	if p.following {
		p.ctx.Defer(func(app.Context) { p.follow() })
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
