package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/time/rate"

	"pith/backend/protocol"
	"pith/internal/limit"
)

const (
	// A token's sockets read longMessages at a time that have more than shortMessage bytes, each within longMessageTime.
	shortMessage, longMessages = 256 << 10, 4
	longMessageTime            = 5 * time.Minute
)

// meter is what the holders of the token, or of one read-only link, have asked of the server. It knows no addresses,
// since a whole class may share one.
type meter struct {
	requests, messages *rate.Limiter
	connections        atomic.Int64
	reading            chan struct{}
}

// meterOf is for a request that has passed the guard, so strangers can neither make meters nor use one up.
func (s *Server) meterOf(r *http.Request) *meter {
	m, ok := s.meters.Load(s.baseOf(r))
	if !ok {
		m, _ = s.meters.LoadOrStore(s.baseOf(r), &meter{
			requests: rate.NewLimiter(limit.RequestsPerSecond, limit.RequestBurst),
			messages: rate.NewLimiter(limit.MessagesPerSecond, limit.MessageBurst),
			reading:  make(chan struct{}, longMessages),
		})
	}
	return m.(*meter)
}

// metered serves a request, unless it passes a limit.
func (s *Server) metered(serve handler, w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == s.options.BasePath+healthPath {
		return serve(s, w, r)
	}
	m := s.meterOf(r)
	defer m.connections.Add(-1)
	var err error
	if m.connections.Add(1) > limit.Connections {
		err = limit.Passed("this link", limit.Count(limit.Connections, "connections"), "close some of its tabs")
	} else if !m.requests.Allow() {
		err = limit.Passed("this link", limit.Count(limit.RequestsPerSecond, "requests a second"), "try again in a moment")
	}
	switch {
	case err != nil && websocket.IsWebSocketUpgrade(r): // A page cannot see why its socket did not open.
		if socket, failure := upgrader.Upgrade(w, r, nil); failure == nil {
			_ = socket.WriteJSON(protocol.Message{Refusal: sentence(err)}) // It fails only if the tab has gone.
			socket.Close()
		}
		return nil
	case err != nil:
		w.Header().Set("Retry-After", "1")
		return problem{http.StatusTooManyRequests, "Too many requests", sentence(err)}
	case r.URL.Path == s.options.BasePath+"/upload":
	case r.ContentLength > limit.FormBytes:
		return problem{http.StatusRequestEntityTooLarge, "Too large", sentence(limit.Passed("the form", limit.Bytes(limit.FormBytes), "send files as uploads"))}
	default:
		r.Body = http.MaxBytesReader(w, r.Body, limit.FormBytes)
	}
	return serve(s, w, r)
}

// next returns a socket's next message. Past the rate it waits, so that the message is late, and not lost.
func (m *meter) next(ctx context.Context, c connection) ([]byte, error) {
	_, content, err := c.NextReader()
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(content, shortMessage))
	if len(data) == shortMessage {
		select {
		case m.reading <- struct{}{}:
			defer func() { <-m.reading }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		_ = c.SetReadDeadline(time.Now().Add(longMessageTime)) // If these fail, so does the next read.
		defer func() { _ = c.SetReadDeadline(time.Time{}) }()
		data, err = io.ReadAll(io.MultiReader(bytes.NewReader(data), content))
	}
	if cost := 1 + len(data)/limit.MessageUnit; err == nil && !m.messages.AllowN(time.Now(), cost) {
		c.refuse(limit.Passed("this link", limit.Count(limit.MessagesPerSecond, "messages a second"), "they are slowed, and none is lost"))
		err = m.messages.WaitN(ctx, cost)
	}
	return data, err
}
