package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/store"
	"pith/backend/internal/system"
	"pith/backend/internal/workspace"
)

// sharedLink is a read-only link. Each is a file in the workspace's .pith/links, named by a hash of its secret. The
// functions that change those files are called with the server's lock.
type sharedLink struct {
	Secret string `json:"secret"`
	// Notebook is what fromWorkspace returned.
	Notebook string `json:"notebook"`
}

// audience is the requests that one link has open. Its context ends when the link is revoked.
type audience struct {
	ctx     context.Context
	dismiss context.CancelFunc
}

// private returns a path inside the workspace's .pith folder.
func (s *Server) private(names ...string) string {
	return filepath.Join(s.options.Worker.Workspace, workspace.Marker, filepath.Join(names...))
}

// makePrivate makes a folder inside .pith that other users of the machine cannot look into.
func (s *Server) makePrivate(names ...string) error {
	if _, err := store.Open(s.options.Worker.Workspace); err != nil {
		return err
	}
	return os.MkdirAll(s.private(names...), 0o700)
}

// fromWorkspace returns the slash-separated path from the workspace to a file's real path. It stays true when the
// workspace moves, and whichever of its folders is served.
func (s *Server) fromWorkspace(file string) string {
	if relative, err := filepath.Rel(realRoot(s.files), file); err == nil {
		file = relative
	}
	return filepath.ToSlash(file)
}

// servedName turns what fromWorkspace returned into a path from the served folder, or nothing if it lies elsewhere.
func (s *Server) servedName(stored string) string {
	file := filepath.FromSlash(stored)
	if !filepath.IsAbs(file) {
		file = filepath.Join(realRoot(s.files), file)
	}
	return s.notebooks.Name(file)
}

func readJSON(file string, value any) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

func writeJSON(file string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return system.Replace(file, text, 0o600)
}

func (s *Server) linkFile(secret string) string { return s.private("links", digest(secret)+".json") }

func (s *Server) links() (all []sharedLink) {
	entries, _ := os.ReadDir(s.private("links")) // Without the folder there are none.
	for _, entry := range entries {
		var link sharedLink
		if readJSON(s.private("links", entry.Name()), &link) == nil && entry.Name() == filepath.Base(s.linkFile(link.Secret)) {
			all = append(all, link)
		}
	}
	return all
}

// secretOf returns the secret of the link to a notebook's file, or nothing.
func (s *Server) secretOf(file string) string {
	for _, link := range s.links() {
		if link.Notebook == s.fromWorkspace(file) {
			return link.Secret
		}
	}
	return ""
}

// pointLink makes a secret, if there is one, lead to a notebook's file.
func (s *Server) pointLink(secret, file string) error {
	if secret == "" {
		return nil
	}
	if err := s.makePrivate("links"); err != nil {
		return err
	}
	return writeJSON(s.linkFile(secret), sharedLink{secret, s.fromWorkspace(file)})
}

// dropLink revokes the link to a notebook's file, if there is one, and ends its sockets.
func (s *Server) dropLink(file string) error {
	secret := s.secretOf(file)
	if secret == "" {
		return nil
	}
	if err := os.Remove(s.linkFile(secret)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if readers, ok := s.readers[secret]; ok {
		readers.dismiss()
		delete(s.readers, secret)
	}
	return nil
}

func (s *Server) showLink(w http.ResponseWriter, r *http.Request) error {
	return s.changeLink(w, r, func(string) error { return nil })
}

// makeLink gives a notebook a link, unless it has one.
func (s *Server) makeLink(w http.ResponseWriter, r *http.Request) error {
	return s.changeLink(w, r, func(file string) error {
		if s.secretOf(file) != "" {
			return nil
		}
		if err := s.mayShare(file); err != nil {
			return err
		}
		return s.pointLink(strings.ToLower(rand.Text()), file)
	})
}

func (s *Server) revokeLink(w http.ResponseWriter, r *http.Request) error {
	return s.changeLink(w, r, s.dropLink)
}

// changeLink makes a change, and answers with the address of the notebook's link, which is empty if it has none.
func (s *Server) changeLink(w http.ResponseWriter, r *http.Request, change func(file string) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	file, err := s.existingNotebook(r.PathValue("path"))
	if err != nil {
		return err
	}
	if err := change(file); err != nil {
		return err
	}
	address, text := s.publicOrigin(r), ""
	if secret := s.secretOf(file); secret != "" {
		address.Path = s.options.BasePath + sharedPath + secret + "/"
		text = address.String()
	}
	sendJSON(w, http.StatusOK, map[string]any{"url": text, "loopback": IsLoopback(address.Hostname())})
	return nil
}

// publicOrigin returns the scheme and the host by which other people are likeliest to reach the server.
func (s *Server) publicOrigin(r *http.Request) url.URL {
	if public := s.options.PublicURL; public != nil {
		return url.URL{Scheme: public.Scheme, Host: public.Host}
	}
	origin := url.URL{Scheme: "http", Host: r.Host}
	if r.Header.Get("X-Forwarded-Proto") == "https" {
		origin.Scheme = "https"
	}
	outward := slices.IndexFunc(s.options.Hosts, func(host string) bool { return !IsLoopback(host) })
	if s.options.Remote && IsLoopback(origin.Hostname()) && outward >= 0 {
		origin = url.URL{Scheme: "http", Host: net.JoinHostPort(s.options.Hosts[outward], localPort(r))}
	}
	return origin
}
