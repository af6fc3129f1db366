package server

import (
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/gorilla/websocket"

	"pith/backend/protocol"
)

const (
	// writeTimeout drops a tab that has stopped reading. If it wakes, it reconnects.
	writeTimeout = time.Minute
	// pingEvery keeps proxies from closing a quiet socket, and finds one whose other end has vanished.
	pingEvery = 25 * time.Second
)

// The guard has checked the Origin.
var upgrader = websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}

// tab is one socket's view of a session. The session's lock guards it.
type tab struct {
	// wake holds a value while there may be news.
	wake chan struct{}
	// applied is the serial number of the tab's last edit.
	applied int

	// What the tab has been sent.
	document *protocol.Document
	state    *protocol.State
	outputs  map[string][]extent
}

// extent is how much of an output a tab has.
type extent struct{ text, rows int }

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) error {
	open, err := s.session(r.URL.Query().Get("notebook"))
	if err != nil {
		return err
	}
	if socket, err := upgrader.Upgrade(w, r, nil); err == nil { // Otherwise Upgrade has answered.
		open.serve(socket)
	}
	return nil
}

// serve reads a tab's commands until its socket closes.
func (s *session) serve(socket *websocket.Conn) {
	defer socket.Close()
	t := s.attach()
	defer s.detach(t)
	gone := make(chan struct{})
	defer close(gone)
	go s.send(t, socket, gone)

	socket.SetReadLimit(maxNotebookBytes)
	for {
		var command protocol.Command
		if socket.ReadJSON(&command) != nil {
			return
		}
		s.handle(t, command)
	}
}

// send keeps a tab current. It pauses after each update, and whatever happens meanwhile goes out together.
func (s *session) send(t *tab, socket *websocket.Conn, gone <-chan struct{}) {
	defer socket.Close()
	ping := time.NewTicker(pingEvery)
	defer ping.Stop()
	for {
		select {
		case <-gone:
			return
		case <-s.ctx.Done():
			return
		case <-ping.C:
			if socket.WriteControl(websocket.PingMessage, nil, time.Now().Add(writeTimeout)) != nil {
				return
			}
		case <-t.wake:
			for _, message := range s.news(t) {
				if write(socket, message) != nil {
					return
				}
			}
			time.Sleep(s.server.pace.send)
		}
	}
}

func write(socket *websocket.Conn, message protocol.Message) error {
	data, binary, err := message.Encode()
	if err != nil && message.Growth != nil {
		message.Growth.Output = protocol.Output{Kind: protocol.KindNote, Text: "This output cannot be shown: " + err.Error()}
		data, binary, err = message.Encode()
	}
	if err != nil {
		return err
	}
	if err := socket.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	if binary {
		return socket.WriteMessage(websocket.BinaryMessage, data)
	}
	return socket.WriteMessage(websocket.TextMessage, data)
}

// news returns what a tab has not been sent, and counts it as sent. The messages share nothing that will change.
func (s *session) news(t *tab) []protocol.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	var first protocol.Message
	if t.document == nil || t.document.Applied != t.applied || t.document.Loads != s.loads ||
		!slices.Equal(t.document.Blocks, s.notebook.Blocks) {
		t.document = &protocol.Document{Blocks: slices.Clone(s.notebook.Blocks), Applied: t.applied, Loads: s.loads}
		first.Document = t.document
	}
	if state := s.state(); !reflect.DeepEqual(state, t.state) {
		for id := range t.outputs {
			if state.Cells[id].Run != t.state.Cells[id].Run {
				delete(t.outputs, id)
			}
		}
		t.state, first.State = state, state
	}
	var messages []protocol.Message
	if first != (protocol.Message{}) {
		messages = append(messages, first)
	}

	for _, block := range s.notebook.Cells() {
		for i, output := range s.cell(block.ID).outputs {
			now := extent{len(output.Text), output.Table.Rows()}
			if i == len(t.outputs[block.ID]) {
				t.outputs[block.ID] = append(t.outputs[block.ID], extent{})
			} else if t.outputs[block.ID][i] == now {
				continue
			}
			sent := &t.outputs[block.ID][i]
			output.Text, output.Table = output.Text[sent.text:], output.Table.From(sent.rows)
			*sent = now
			messages = append(messages, protocol.Message{Growth: &protocol.Growth{Cell: block.ID, Index: i, Output: output}})
		}
	}
	return messages
}
