package server

import (
	"fmt"
	"net/http"
)

// healthPath is the one route that needs no token.
const healthPath = "/healthz"

type handler func(*Server, http.ResponseWriter, *http.Request) error

// routes has, for each route, what answers the holder of the token, and what answers a read-only link, if anything does.
var routes = []struct {
	method, pattern string
	owner, reader   handler
}{
	{http.MethodGet, "/{$}", (*Server).serveHome, (*Server).serveSharedNotebook},
	{http.MethodPost, "/{$}", (*Server).createNotebook, nil},
	{http.MethodGet, "/notebook/{path...}", (*Server).serveNotebook, nil},
	{http.MethodGet, "/ws", (*Server).serveSocket, (*Server).serveSharedSocket},
	{http.MethodGet, "/files/{path...}", (*Server).serveFile, (*Server).serveSharedFile},
	{http.MethodGet, "/source/{path...}", (*Server).serveSource, nil},
	{http.MethodGet, "/export/{path...}", (*Server).serveExport, nil},
	{http.MethodGet, "/link/{path...}", (*Server).showLink, nil},
	{http.MethodPost, "/link/{path...}", (*Server).makeLink, nil},
	{http.MethodDelete, "/link/{path...}", (*Server).revokeLink, nil},
	{http.MethodPost, "/example/{path...}", (*Server).copyExample, nil},
	{http.MethodPost, "/start/{path...}", (*Server).startWithFile, nil},
	{http.MethodPost, "/rename/{path...}", (*Server).renameNotebook, nil},
	{http.MethodPost, "/duplicate/{path...}", (*Server).duplicateNotebook, nil},
	{http.MethodPost, "/delete/{path...}", (*Server).deleteNotebook, nil},
	{http.MethodPost, "/restore/{id}", (*Server).restoreNotebook, nil},
	{http.MethodGet, "/upload", (*Server).previewUpload, nil},
	{http.MethodPost, "/upload", (*Server).receiveUpload, nil},
	{http.MethodGet, "/size/{path...}", (*Server).serveFolderSize, nil},
	{http.MethodGet, "/storage", (*Server).serveStorage, nil},
	{http.MethodPost, "/storage", (*Server).makeRoom, nil},
	{http.MethodGet, "/catalog", (*Server).serveCatalog, (*Server).serveCatalog},
	{http.MethodGet, "/static/{path...}", (*Server).serveAsset, (*Server).serveAsset},
	{http.MethodGet, healthPath, func(_ *Server, w http.ResponseWriter, _ *http.Request) error {
		_, err := fmt.Fprintln(w, "ok")
		return err
	}, nil},
}

// Routes returns the method and the pattern of each route that every server has, such as "GET /files/{path...}".
func Routes() (all []string) {
	for _, r := range routes {
		all = append(all, r.method+" "+r.pattern)
	}
	return all
}

// Handle adds a route for the holder of the token. If serve fails, the error is shown.
func (s *Server) Handle(method, pattern string, serve func(http.ResponseWriter, *http.Request) error) {
	s.mux.Handle(method+" "+s.options.BasePath+pattern, s.answer(func(_ *Server, w http.ResponseWriter, r *http.Request) error {
		return serve(w, r)
	}))
}

func (s *Server) answer(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.metered(serve, w, r); err != nil {
			s.refuse(w, r, err)
		}
	}
}

func (s *Server) register() {
	s.mux, s.readerMux = http.NewServeMux(), http.NewServeMux()
	s.readerMux.Handle("/", s.answer(func(*Server, http.ResponseWriter, *http.Request) error { return errNotShared }))
	for _, r := range routes {
		s.mux.Handle(r.method+" "+s.options.BasePath+r.pattern, s.answer(r.owner))
		if r.reader != nil {
			s.readerMux.Handle(r.method+" "+s.options.BasePath+sharedPath+"{secret}"+r.pattern, s.answer(r.reader))
		}
	}
}
