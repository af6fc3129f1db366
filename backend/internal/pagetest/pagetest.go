// Package pagetest is a notebook's page without a browser, for tests that drive a server through its socket.
package pagetest

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/gorilla/websocket"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// Patience only ends a wait that would otherwise hang.
const Patience = 5 * time.Minute

// ErrCut is the cause when the connection has ended. The page keeps its edits for the next one.
var ErrCut = errors.New("the socket has ended")

// Page belongs to one goroutine. It reads its socket only while it waits, so one that is left alone is a stalled tab.
type Page struct {
	protocol.Replica
	// Echoes has the time from each edit until the server's confirmation.
	Echoes []time.Duration

	socket   *websocket.Conn
	incoming chan []byte
	sent     []time.Time
}

// Open connects to a notebook, in place of the page's last connection. The link is the server's or a student's, with its token.
func (p *Page) Open(link *url.URL, name string) error {
	p.Close()
	address, query := link.JoinPath("ws"), url.Values{"notebook": {name}, "page": {p.Page()}, "token": link.Query()["token"]}
	address.Scheme, address.RawQuery = "ws", query.Encode()
	socket, _, err := websocket.DefaultDialer.Dial(address.String(), nil)
	if err != nil {
		return fmt.Errorf("opening %s at %s: %w", name, link.Path, err)
	}
	incoming := make(chan []byte)
	p.socket, p.incoming = socket, incoming
	go func() {
		defer close(incoming)
		for {
			_, data, err := socket.ReadMessage()
			if err != nil {
				return
			}
			incoming <- data
		}
	}()
	return p.Until(func() bool { return p.Connected })
}

// Close drops the connection, with whatever is on its way.
func (p *Page) Close() {
	if p.socket != nil {
		p.socket.Close()
		for reading := true; reading; {
			_, reading = <-p.incoming
		}
	}
	p.socket, p.sent = nil, nil
	p.Disconnect()
}

// Send sends a command. If the connection has ended, the next wait says so.
func (p *Page) Send(c protocol.Command) {
	if p.socket == nil {
		return
	} else if c.Action == protocol.ActionEdit {
		p.sent = append(p.sent, time.Now())
	}
	_ = p.socket.WriteJSON(c)
}

// Do makes an edit, and sends it.
func (p *Page) Do(e notebook.Edit) error {
	command, err := p.Edit(e)
	if err == nil {
		p.Send(command)
	}
	return err
}

// Set replaces a block's text.
func (p *Page) Set(id, source string) error {
	return p.Do(notebook.Edit{Op: notebook.SetSource, ID: id, Source: source})
}

// Until reads the socket until something holds.
func (p *Page) Until(done func() bool) error {
	if err := p.read(Patience, done); err != nil || done() {
		return err
	}
	return fmt.Errorf("waited in vain, in the state %+v", p.State)
}

// Listen reads the socket for a while.
func (p *Page) Listen(d time.Duration) error { return p.read(d, func() bool { return false }) }

func (p *Page) read(most time.Duration, done func() bool) error {
	for over := time.After(most); !done(); {
		select {
		case <-over:
			return nil
		case data, open := <-p.incoming:
			if !open {
				p.Close()
				return ErrCut
			} else if err := p.take(data); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Page) take(data []byte) error {
	m, err := protocol.Decode(data)
	if err != nil {
		return err
	} else if m.Refusal != "" {
		return errors.New(m.Refusal)
	}
	for _, u := range m.Updates {
		if u.Own {
			p.Echoes, p.sent = append(p.Echoes, time.Since(p.sent[0])), p.sent[1:]
		}
	}
	for _, reply := range p.Receive(m) {
		p.Send(reply)
	}
	return nil
}

// Busy reports whether a cell runs, or waits to.
func (p *Page) Busy() bool {
	for _, c := range p.State.Cells {
		if c.Status == protocol.Running || c.Status == protocol.Queued {
			return true
		}
	}
	return false
}

// Sync waits until the server has taken all that was sent, and the page has all that the server had by then. Outputs
// follow the state that they belong to, and the echo of an edit that changes nothing follows them.
func (p *Page) Sync() error {
	return errors.Join(p.Set(p.Blocks[0].ID, p.Blocks[0].Source), p.Until(func() bool { return !p.Pending() }))
}

// Finish waits until no cell is left to run, and the page has the outputs.
func (p *Page) Finish() error {
	return errors.Join(p.Sync(), p.Until(func() bool { return !p.Busy() }), p.Sync())
}

// Run runs a cell, and returns how it ended.
func (p *Page) Run(id string) (protocol.Status, error) {
	p.Send(protocol.Command{Action: protocol.ActionRun, Cell: id})
	err := p.Finish()
	return p.State.Cells[id].Status, err
}

// Shown returns the text of a cell's outputs.
func (p *Page) Shown(id string) (text string) {
	for _, o := range p.Outputs[id] {
		text += o.Text + "\n"
	}
	return text
}
