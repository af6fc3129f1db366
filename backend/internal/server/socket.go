package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"pith/backend/protocol"
	"pith/internal/limit"
)

const (
	// writeTimeout drops a tab that has stopped reading. If it wakes, it reconnects.
	writeTimeout = time.Minute
	// pingEvery keeps proxies from closing a quiet socket, and finds one whose other end has vanished.
	pingEvery = 25 * time.Second
	// maxPageName bounds the name that a page gives itself.
	maxPageName = 64
)

// The guard has checked the Origin.
var upgrader = websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}

// connection is a tab's socket.
type connection struct {
	*websocket.Conn
	// page is the name that the page gave itself, and reader says that it came by a read-only link.
	page   string
	reader bool
	// censor fits each message to whoever is at the other end.
	censor func(protocol.Message) protocol.Message
	meter  *meter
	// refusals holds one that has yet to be sent.
	refusals chan string
}

// refuse tells the page of a limit that it has met, unless it is about to hear of another.
func (c connection) refuse(err error) {
	select {
	case c.refusals <- sentence(err):
	default:
	}
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) error {
	open, err := s.session(r.URL.Query().Get("notebook"))
	if err != nil {
		return err
	}
	page, reader := r.URL.Query().Get("page"), readOnly(r)
	if reader || len(page) > maxPageName {
		page = ""
	}
	if socket, err := upgrader.Upgrade(w, r, nil); err == nil { // Otherwise Upgrade has answered.
		open.serve(r.Context(), connection{socket, page, reader, s.censor(r), s.meterOf(r), make(chan string, 1)})
	}
	return nil
}

// serve reads a tab's commands until its socket closes or ctx ends.
func (s *session) serve(ctx context.Context, c connection) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { c.Close() })
	t := s.attach(protocol.NewSeat(c.page, c.reader))
	defer s.detach(t)
	go func() {
		defer cancel()
		s.send(ctx, t, c)
	}()

	c.SetReadLimit(limit.MessageBytes) // It closes the socket with a code that the page knows.
	for {
		data, err := c.meter.next(ctx, c)
		if err != nil {
			return
		} else if c.reader { // Its commands are not even decoded.
			continue
		}
		command, err := protocol.ReadCommand(data)
		if err == nil && command.Action != protocol.ActionEdit {
			s.server.relieve()
		}
		if err == nil {
			err = s.handle(t, command)
		}
		if errors.Is(err, limit.ErrPassed) {
			c.refuse(err)
		} else if err != nil {
			return
		}
	}
}

// send keeps a tab current. It pauses after each update, and whatever happens meanwhile goes out together.
func (s *session) send(ctx context.Context, t *tab, c connection) {
	ping := time.NewTicker(pingEvery)
	defer ping.Stop()
	var due <-chan time.Time
	for ended := false; !ended; {
		select {
		case <-ctx.Done():
			return
		case <-ping.C:
			if c.WriteControl(websocket.PingMessage, nil, time.Now().Add(writeTimeout)) != nil {
				return
			}
			continue
		case refusal := <-c.refusals:
			if c.write(protocol.Message{Refusal: refusal}) != nil {
				return
			}
			time.Sleep(s.server.pace.send)
			continue
		case <-s.ended:
			ended = true
		case <-t.wake:
		case <-due:
		}
		messages, wait, err := s.news(t)
		if err != nil {
			return
		}
		if due = nil; wait > 0 {
			due = time.After(wait)
		}
		for _, message := range messages {
			if c.write(message) != nil {
				return
			}
		}
		time.Sleep(s.server.pace.send)
	}
	// Closing a socket with something unread in it could lose the last message, so the tab closes first.
	_ = c.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseGoingAway, ""), time.Now().Add(time.Second))
	select {
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
}

func (c connection) write(message protocol.Message) error {
	message = c.censor(message)
	data, binary, err := message.Encode()
	if err != nil && message.Growth != nil {
		message.Growth.Output = protocol.Output{Kind: protocol.KindNote, Text: "This output cannot be shown: " + err.Error()}
		data, binary, err = message.Encode()
	}
	if err != nil {
		return err
	}
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	if binary {
		return c.WriteMessage(websocket.BinaryMessage, data)
	}
	return c.WriteMessage(websocket.TextMessage, data)
}
