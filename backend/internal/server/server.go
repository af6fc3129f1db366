// Package server serves a folder's notebooks to browsers.
//
// Every request passes one guard, which checks its Host, its Origin and the token. Behind it, each open notebook is a
// session that owns the document, the run queue, the outputs and a worker process. A browser tab is only a view of a
// session: it sends commands, and a goroutine of its own sends it whatever it has not seen yet. Nothing is queued for
// a tab, so a slow one delays nobody, and a new one catches up by the same code that keeps the others current.
//
// A read-only link is a secret in the path. The guard hands its requests to a second set of routes, which know only
// that link's notebook.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"pith/backend/internal/store"
	"pith/backend/internal/worker"
	"pith/backend/internal/workspace"
	"pith/backend/protocol"
)

// Worker runs one notebook's cells. It is a *worker.Process, except in tests.
type Worker interface {
	Run(context.Context, worker.Request, func(protocol.Event)) (worker.Outcome, error)
	Device() string
	Memory() protocol.Memory
	Close()
}

// Options says what to serve, and to whom.
type Options struct {
	// Folder holds the notebooks.
	Folder string
	// Worker is what each notebook's worker starts with, but for its Notebook.
	Worker worker.Config
	// OneWorkspace makes Worker's workspace that of every notebook, even of one in a folder that has a store of its own.
	OneWorkspace bool
	StartWorker  func(worker.Config) (Worker, error)
	// Static holds the page's files, and Examples the built-in notebooks.
	Static, Examples fs.FS

	Token string
	// BasePath is empty, or what CleanBasePath returned.
	BasePath string
	// PublicURL is where browsers reach the server through a proxy, or nil.
	PublicURL *url.URL
	// Hosts lists the names, besides localhost and PublicURL's, by which the server may be called.
	Hosts []string
	// Remote admits any IP address as the Host, and not only a loopback one.
	Remote bool
	// Class is set for the server of a class's instructor.
	Class *Class
	// MostHeld, if set, takes the place of limit.StudentHeldBytes.
	MostHeld int64
}

// pace holds a session's delays. Tests shorten them.
type pace struct {
	send time.Duration // between two updates of a tab
	grow time.Duration // at most, between two that only tell how a cell's run goes on
	sync time.Duration // between two looks at the file
	idle time.Duration // before a worker that no tab watches gives its memory back
}

// Server is an http.Handler for one folder.
type Server struct {
	options          Options
	pace             pace
	notebooks, files *workspace.Guard
	assets           *assets
	// mux has the routes of whoever holds the token, and readerMux those of a read-only link.
	mux, readerMux *http.ServeMux
	limits         uploadLimits
	// meters holds a *meter for the token and for each read-only link, by base path.
	meters sync.Map
	// uploading counts the uploads that would leave something behind if the program ended now.
	uploading sync.WaitGroup
	key       atomic.Pointer[key]
	// student is set for a server that ForStudent made.
	student *student
	// activities has a stamped for each file that StoredActivity was asked about.
	activities sync.Map

	// mu guards the maps. It is also held while a notebook's file or its link is made, moved or removed, so that no
	// request finds that half done.
	mu       sync.Mutex
	sessions map[string]*session // by the file's real path; nil once closed
	readers  map[string]audience // by a link's secret
}

// New returns a server. It touches no file until a notebook is opened.
func New(options Options) (*Server, error) {
	if options.Token == "" {
		return nil, errors.New("the server needs a token")
	}
	assets, err := loadAssets(options.Static)
	if err != nil {
		return nil, err
	}
	if options.Remote || options.PublicURL != nil {
		go assets.packed(programFile) // So that the first visitor does not wait for it.
	}
	return newServer(options, assets)
}

func newServer(options Options, assets *assets) (*Server, error) {
	s := &Server{
		options:  options,
		assets:   assets,
		pace:     pace{send: 30 * time.Millisecond, grow: growthPause(), sync: 500 * time.Millisecond, idle: 30 * time.Minute},
		limits:   usualLimits,
		readers:  map[string]audience{},
		sessions: map[string]*session{},
	}
	var err error
	if s.notebooks, err = workspace.NewGuard(options.Folder, options.Folder, nil); err != nil {
		return nil, err
	}
	if s.files, err = workspace.NewGuard(options.Worker.Workspace, options.Worker.Workspace, nil); err != nil {
		return nil, err
	}
	if _, err = store.Look(options.Worker.Workspace); err != nil {
		return nil, err
	}
	s.SetToken(options.Token)
	s.register()
	return s, nil
}

// CleanBasePath returns a prefix of routes in the form "/a/b", or empty for none.
func CleanBasePath(prefix string) (string, error) {
	clean := strings.TrimSuffix(path.Clean("/"+prefix), "/")
	if (&url.URL{Path: clean}).EscapedPath() != clean || strings.ContainsAny(clean, ";:") {
		return "", fmt.Errorf("the base path %q may hold only letters, digits, slashes and - _ . ~ @", prefix)
	}
	return clean, nil
}

// PageBuilt reports whether this build holds the page, without which no notebook can be shown.
func (s *Server) PageBuilt() bool { return s.assets.built }

// Close interrupts the runs, saves every notebook and ends the workers. Its error says what could not be saved in
// place, and where that went instead.
func (s *Server) Close() error {
	s.mu.Lock()
	sessions := s.sessions
	s.sessions = nil
	s.mu.Unlock()
	defer s.uploading.Wait()
	done := make(chan error)
	for _, open := range sessions {
		go func() { done <- open.close() }()
	}
	var err error
	for range sessions {
		err = errors.Join(err, <-done)
	}
	return err
}

var errStopping = problem{http.StatusServiceUnavailable, "Pith is stopping", "Start it again with pith serve."}

// session returns the session of the notebook at a slash-separated path from the folder, and opens it if need be.
func (s *Server) session(name string) (*session, error) {
	file, err := s.notebookFile(name)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions == nil {
		return nil, errStopping
	}
	if open := s.sessions[file]; open != nil && open.holdsWork() {
		return open, nil
	}
	// The file decides, so that a notebook that was deleted or broken since it was last open says so.
	text, err := s.readNotebook(name, file)
	if err != nil {
		return nil, err
	}
	if open := s.sessions[file]; open != nil {
		return open, nil
	}
	if err := s.mayOpen(name); err != nil {
		return nil, err
	}
	opened, err := openSession(s, file, text)
	if err != nil {
		return nil, problem{http.StatusInternalServerError, "Cannot open " + name, err.Error()}
	}
	s.sessions[file] = opened
	return opened, nil
}

// workspaceOf returns the workspace of a notebook's file. That is the server's, unless one further in encloses the
// file: pith run would use that one, and the page must find the same results.
func (s *Server) workspaceOf(file string) string {
	if nearest := workspace.Enclosing(filepath.Dir(file)); !s.options.OneWorkspace && s.files.Name(nearest) != "" {
		return nearest
	}
	return s.options.Worker.Workspace
}

// Link returns the escaped path of a notebook's page, or that of the list if name is empty.
func (s *Server) Link(name string) string {
	if name == "" {
		return s.options.BasePath + "/"
	}
	return s.link("notebook", name)
}

func (s *Server) link(route, name string) string {
	return (&url.URL{Path: path.Join(cmp.Or(s.options.BasePath, "/"), route, name)}).EscapedPath()
}
