package app

import (
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/maxence-charriere/go-app/v9/pkg/app"

	"pith/backend/protocol"
)

// progressEvery paces the redraws for a running cell's progress, which would take time from the run. For eagerFor after
// a command, news is drawn at once.
const (
	progressEvery = 500 * time.Millisecond
	eagerFor      = 500 * time.Millisecond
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
		return false // It redraws at its own pace.
	})
	onClose = p.callback(func([]app.Value) {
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
	p.failures = 0
	before := p.gist()
	p.rearrange(func() {
		for _, command := range p.Receive(message) {
			p.send(command)
		}
	})
	if p.State.Build != p.build && !p.Pending() {
		p.build = p.State.Build // Once is enough.
		reload()
	}
	if p.State.MovedTo != "" && !before.closed {
		app.Window().Get("location").Call("replace", p.State.MovedTo)
	}
	now := p.gist()
	if now != before {
		document().Set("title", tabTitle(now, p.title))
	}
	switch {
	case now != before || now.running == "" || time.Since(p.asked) < eagerFor:
		p.showNews()
	case !p.redrawDue && !hidden():
		p.redrawDue = true
		p.later(progressEvery, func() {
			p.redrawDue = false
			p.showNews()
		})
	}
}

// gist is the part of the page whose changes are drawn at once, even during a run.
type gist struct {
	running, failed string
	// outputs counts those of the running cell.
	outputs, blocks   int
	connected, closed bool
	save              string
}

func (p *page) gist() gist {
	running := p.cellThatIs(protocol.Running)
	_, save := saveStatus(p)
	return gist{running, p.cellThatIs(protocol.Failed), len(p.Outputs[running]), len(p.Blocks), p.Connected, p.State.Closed, save}
}

// tabTitle puts the state of the run before a title, where it shows even in a narrow tab.
func tabTitle(g gist, title string) string {
	switch {
	case g.running != "":
		return "▶ Running · " + title
	case g.failed != "":
		return "✕ Failed · " + title
	}
	return title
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
		p.asked = time.Now()
		p.socket.Call("send", string(data))
	}
}
