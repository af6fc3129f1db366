package server

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Class is what the servers of a class know of it.
type Class struct {
	// Page is the path of the instructor's page.
	Page string
	// HasSecrets reports whether a notebook holds something that students must not see.
	HasSecrets func(text string) bool
}

// student is whom a server of a class belongs to.
type student struct {
	name       string
	instructor *Server
	// held is the bytes of their open notebooks, and each of turns holds a value during a chore.
	held  atomic.Int64
	turns [chores]chan struct{}

	mu      sync.Mutex
	sockets int
	// seen is when their last request came or ended, and listed is when they last asked for their list of notebooks.
	seen, listed time.Time
}

// listedFor is a little more than twice the pause of a student's list of notebooks, which looks for handouts.
const listedFor = 12 * time.Second

// ForStudent returns a student's server, which shares the page's files with the instructor's, and admits the
// instructor too. Its token may be empty.
func (s *Server) ForStudent(name string, options Options) (*Server, error) {
	made, err := newServer(options, s.assets)
	if err == nil {
		made.student = &student{name: name, instructor: s}
		for i := range made.student.turns {
			made.student.turns[i] = make(chan struct{}, 1)
		}
	}
	return made, err
}

// SetStudent changes the name of a server's student.
func (s *Server) SetStudent(name string) {
	s.student.mu.Lock()
	defer s.student.mu.Unlock()
	s.student.name = name
}

// visitKey marks the context of a request that the instructor makes to a student's server.
type visitKey struct{}

// serveStudent is the guard's last check on a student's server, where no route is open to all. A link is judged by its
// own token, so in the instructor's browser it counts as the student's, and fails once it is revoked.
func (s *Server) serveStudent(w http.ResponseWriter, r *http.Request) {
	instructor, k := s.student.instructor, s.key.Load()
	switch {
	case s.authenticate(w, r, k):
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(k.valid, func() {
			cancel()
			// A transfer that is under way heeds only these. They fail on a connection that is closed already.
			connection := http.NewResponseController(w)
			_, _ = connection.SetReadDeadline(time.Now()), connection.SetWriteDeadline(time.Now())
		})()
		route := strings.TrimPrefix(r.URL.Path, s.options.BasePath)
		s.student.see(route, +1)
		defer s.student.see(route, -1)
		s.mux.ServeHTTP(w, r.WithContext(ctx))
	case !r.URL.Query().Has("token") && instructor.authenticate(w, r, instructor.key.Load()):
		s.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), visitKey{}, true)))
	default:
		instructor.askForToken(w, r)
	}
}

// see counts a request in or out.
func (s *student) see(route string, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.seen = time.Now(); route {
	case "/ws":
		s.sockets += change
	case "/":
		s.listed = s.seen
	}
}

// Presence reports whether a server's student has a page open, and when their last request came or ended.
func (s *Server) Presence() (connected bool, seen time.Time) {
	s.student.mu.Lock()
	defer s.student.mu.Unlock()
	return s.student.sockets > 0 || s.key.Load().digest != "" && time.Since(s.student.listed) < listedFor, s.student.seen
}

// place is what a page shows of its class.
type place struct {
	// Student is whose server it is, and Page is where the class is, for the instructor alone.
	Student, Page string
}

func (s *Server) placeInClass(r *http.Request) (p place) {
	if s.options.Class == nil || readOnly(r) {
		return p
	}
	if s.student == nil || r.Context().Value(visitKey{}) != nil {
		p.Page = s.options.Class.Page
	}
	if s.student != nil {
		s.student.mu.Lock()
		defer s.student.mu.Unlock()
		p.Student = s.student.name
	}
	return p
}
