package server

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/notebook"
	"pith/backend/protocol"
	"pith/internal/markdown"
)

// sharedPath and a secret stand before every route of a read-only link. The secret is in the path, and not in a
// cookie, so one browser can hold the token and any number of links, and each tab stays what it is.
const sharedPath = "/shared/"

var (
	errNotShared = problem{http.StatusForbidden, "This link is read-only", "It shows one notebook, and the files that the notebook points to."}
	errNoLink    = problem{http.StatusNotFound, "This link does not work",
		"It was revoked, its notebook is gone, or a part of it is missing. Ask whoever sent it for a new one."}
)

// grant is what a request that came by a read-only link carries in its context.
type grant struct {
	// base stands in for the base path, and notebook is a path from the served folder.
	base, notebook string
}

type grantKey struct{}

func grantOf(r *http.Request) *grant {
	g, _ := r.Context().Value(grantKey{}).(*grant)
	return g
}

// readOnly reports whether a request came by a read-only link.
func readOnly(r *http.Request) bool { return grantOf(r) != nil }

// baseOf returns what stands before the routes that a request may use.
func (s *Server) baseOf(r *http.Request) string {
	if g := grantOf(r); g != nil {
		return g.base
	}
	return s.options.BasePath
}

// serveReader is the guard's last check for a read-only link. It never looks at the token, or sets a cookie.
func (s *Server) serveReader(w http.ResponseWriter, r *http.Request) {
	secret, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, s.options.BasePath+sharedPath), "/")
	name, valid := s.admitReader(secret)
	g := &grant{s.options.BasePath + sharedPath + url.PathEscape(secret), name}
	ctx, cancel := context.WithCancel(context.WithValue(r.Context(), grantKey{}, g))
	defer cancel()
	if r = r.WithContext(ctx); name == "" {
		s.refuse(w, r, errNoLink)
		return
	} else if err := s.mayRead(name); err != nil {
		s.refuse(w, r, err)
		return
	}
	defer context.AfterFunc(valid, cancel)()
	w.Header().Set("X-Robots-Tag", "noindex")
	s.readerMux.ServeHTTP(w, r)
}

// admitReader returns the notebook that a secret leads to, if any, and a context that ends when it is revoked.
func (s *Server) admitReader(secret string) (name string, valid context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var link sharedLink
	if readJSON(s.linkFile(secret), &link) != nil {
		return "", nil
	}
	readers, ok := s.readers[secret]
	if !ok {
		readers.ctx, readers.dismiss = context.WithCancel(context.Background())
		s.readers[secret] = readers
	}
	return s.servedName(link.Notebook), readers.ctx
}

func (s *Server) serveSharedNotebook(w http.ResponseWriter, r *http.Request) error {
	return s.renderNotebook(w, r, grantOf(r).notebook, s.session)
}

// serveSharedSocket connects to the link's notebook, whichever the page names: it may have been renamed since.
func (s *Server) serveSharedSocket(w http.ResponseWriter, r *http.Request) error {
	r = r.Clone(r.Context())
	query := r.URL.Query()
	query.Set("notebook", grantOf(r).notebook)
	r.URL.RawQuery = query.Encode()
	return s.serveSocket(w, r)
}

// serveSharedFile serves a file that the link's notebook points to, unless that is a notebook too.
func (s *Server) serveSharedFile(w http.ResponseWriter, r *http.Request) error {
	open, err := s.session(grantOf(r).notebook)
	if err != nil {
		return err
	}
	name := r.PathValue("path")
	if !slices.Contains(s.filesShownBy(open), name) {
		return errNotShared
	}
	if file, _ := confine(s.files, name); strings.HasSuffix(strings.ToLower(file), notebook.Extension) {
		return errNotShared
	}
	return s.serveFile(w, r)
}

// filesShownBy returns the paths, from the server's workspace, that a notebook's prose and outputs point to.
func (s *Server) filesShownBy(open *session) (names []string) {
	open.mu.Lock()
	blocks := slices.Clone(open.notebook.Blocks)
	for _, block := range open.notebook.Cells() {
		for _, output := range open.cell(block.ID).outputs {
			if output.Kind == protocol.KindFile {
				names = append(names, path.Join(s.files.Name(open.config.Workspace), output.Text))
			}
		}
	}
	open.mu.Unlock()
	for _, block := range blocks {
		if block.Kind == notebook.Prose {
			for _, name := range markdown.Files(block.Source) {
				names = append(names, path.Join("/", s.files.Name(filepath.Dir(open.file)), name)[1:])
			}
		}
	}
	return names
}
