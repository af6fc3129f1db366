package browsertest

import (
	"net"
	"net/url"
	"sync"
	"time"
)

// relay stands between a tab and the test's server, as a network does.
type relay struct {
	// address is the server's, by way of the relay.
	address *url.URL

	mu          sync.Mutex
	connections []net.Conn
	// While it is down it refuses connections. While a direction is held, what goes that way waits.
	down, upHeld, downHeld bool
}

func newRelay(s *served) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.t, err)
	r := &relay{address: new(*s.address)}
	r.address.Host = listener.Addr().String()
	s.t.Cleanup(func() {
		listener.Close()
		r.cut()
	})
	go func() {
		for tab, err := listener.Accept(); err == nil; tab, err = listener.Accept() {
			server, err := net.Dial("tcp", s.address.Host)
			r.mu.Lock()
			if err == nil {
				r.connections = append(r.connections, tab, server)
			}
			if err != nil || r.down {
				tab.Close()
			} else {
				go r.pass(tab, server, &r.upHeld)
				go r.pass(server, tab, &r.downHeld)
			}
			r.mu.Unlock()
		}
	}()
	return r
}

func (r *relay) pass(from, to net.Conn, held *bool) {
	defer to.Close()
	waits := func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return *held
	}
	for buffer := make([]byte, 1<<16); ; {
		n, err := from.Read(buffer)
		for waits() {
			time.Sleep(time.Millisecond)
		}
		if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
			return
		}
	}
}

// hold delays what goes to the server, and what comes from it. Holding neither also ends an outage.
func (r *relay) hold(up, down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.upHeld, r.downHeld, r.down = up, down, false
}

// cut begins an outage, in which whatever was held is lost.
func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.connections {
		c.Close()
	}
	r.connections, r.down, r.upHeld, r.downHeld = nil, true, false, false
}
