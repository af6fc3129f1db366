// Package class serves a class: an instructor, and a private workbench for each student of a roster.
//
// Each student has a server of their own, with its own token, base path, folder and workspace, so no route has to ask
// whose file or socket it is looking at. The servers share the page's files, one store and one queue for the device.
// The instructor's page is a few more routes of the instructor's server.
//
//	.pith-class/class.json      the students, their tokens, and what was handed out
//	.pith-class/links.csv       the links, for a mail merge
//	.pith-class/students/SLUG/  a student's folder
//	.pith-class/notebooks/      the student copies, as they were last handed out
//	.pith-class/files/          the data and models that went with them, which every student may read
//
// The folder is hidden because cells, routes and bundles never touch a hidden name. So whatever the instructor's
// notebooks name or share, no student's work goes with it.
package class

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"pith/backend/internal/lab"
	"pith/backend/internal/queue"
	"pith/backend/internal/roster"
	"pith/backend/internal/server"
	"pith/backend/internal/worker"
	"pith/backend/internal/workspace"
)

// Home is the folder, inside the served one, that holds a class.
const Home = ".pith-class"

// DefaultDisk is the usual limit on a student's files and results.
const DefaultDisk = 2e9

const (
	pagePath = "/class"
	// studentPath and a slug are a student's base path.
	studentPath = "/student/"
	// instructorName is the instructor's in the queue. No slug has a space.
	instructorName = "the instructor"
)

// Options describes a class.
type Options struct {
	// Server is the instructor's. Without a Token, the class keeps one of its own. Without StartWorker, which tests
	// set, every worker waits its turn in one queue.
	Server server.Options
	// Roster is a file.
	Roster string
	// Origin is the scheme and the host by which students reach the server.
	Origin string
	// Allowance and Disk are each student's limits.
	Allowance worker.Allowance
	Disk      int64
}

// Class is an http.Handler for the instructor and every student.
type Class struct {
	options Options
	// folder is the served one, free of links.
	folder     string
	lock       *flock.Flock
	queue      *queue.Queue
	instructor *server.Server

	// arranging is held, before mu, while the roster is read or a notebook is handed out, which may take long.
	arranging sync.Mutex
	closed    bool

	mu     sync.RWMutex
	record record
	// seats has the students of the roster in its order, and bySlug the same. Each is replaced, and never changed.
	seats  []*seat
	bySlug map[string]*seat
}

// Unfit is the error for a roster or options that cannot make a class.
type Unfit struct{ error }

// Open opens the class of a folder, and makes it if there is none. Its notes say what is new about the roster.
func Open(options Options) (_ *Class, notes []string, err error) {
	c := &Class{options: options, queue: queue.New(queue.Options{})}
	if c.folder, err = workspace.Resolve(options.Server.Folder); err != nil {
		return nil, nil, err
	}
	list, err := roster.Read(options.Roster)
	if err == nil {
		err = c.checkData()
	}
	if err != nil {
		return nil, nil, Unfit{err}
	}
	if err := c.takeHome(); err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	if c.record, err = readRecord(c.path(recordName)); err != nil {
		return nil, nil, err
	}

	// One workspace has one store, so what the instructor ran first is there for all.
	c.options.Server.OneWorkspace = true
	c.options.Server.Token = cmp.Or(options.Server.Token, c.record.Token)
	c.options.Server.Class = &server.Class{Page: options.Server.BasePath + pagePath, HasSecrets: lab.HasSecrets}
	if c.instructor, err = server.New(c.optionsFor(instructorName)); err != nil {
		return nil, nil, err
	}
	c.register()
	notes, err = c.enrol(list)
	return c, notes, err
}

// takeHome makes the class's folder, and keeps other processes from serving it too.
func (c *Class) takeHome() error {
	err := os.MkdirAll(c.path(), 0o700)
	if err == nil {
		err = errors.Join(os.MkdirAll(c.path(filesName), 0o777), keep(c.path(".gitignore"), []byte("*\n")))
	}
	if err != nil {
		return fmt.Errorf("cannot keep the class in %s: %w; serve a folder that you can write to", c.path(), err)
	}
	c.lock = flock.New(c.path("lock"))
	locked, err := c.lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another pith is serving the class in %s; stop it, or give this class a folder of its own", c.folder)
	}
	return err
}

// path returns a place in the class's folder. The names may have slashes.
func (c *Class) path(names ...string) string {
	return filepath.Join(c.folder, Home, filepath.Join(names...))
}

// optionsFor returns the instructor's options, with workers that queue under a name.
func (c *Class) optionsFor(who string) server.Options {
	o := c.options.Server
	if o.StartWorker == nil {
		o.StartWorker = func(config worker.Config) (server.Worker, error) { return c.queue.Start(who, config) }
	}
	return o
}

// ServeHTTP gives a request to the one server whose path it has. That server's guard judges it.
func (c *Class) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if rest, ok := strings.CutPrefix(r.URL.Path, c.options.Server.BasePath+studentPath); ok {
		slug, _, _ := strings.Cut(rest, "/")
		if s := c.seat(slug); s != nil {
			s.server.ServeHTTP(w, r)
			return
		}
	}
	c.instructor.ServeHTTP(w, r)
}

// Instructor returns the server of the instructor's own notebooks.
func (c *Class) Instructor() *server.Server { return c.instructor }

// Token returns the instructor's token.
func (c *Class) Token() string { return c.options.Server.Token }

// Page returns the path of the instructor's page.
func (c *Class) Page() string { return c.options.Server.Class.Page }

// Size returns the number of students.
func (c *Class) Size() int { return len(c.seated()) }

// Close interrupts the runs, saves every notebook and ends the workers.
func (c *Class) Close() error {
	c.arranging.Lock()
	defer c.arranging.Unlock()
	c.closed = true
	var servers []*server.Server
	if c.instructor != nil {
		servers = append(servers, c.instructor)
	}
	for _, s := range c.seated() {
		servers = append(servers, s.server)
	}
	return errors.Join(closeAll(servers), c.lock.Unlock())
}

// closeAll closes servers at once, since each may need seconds for a checkpoint.
func closeAll(servers []*server.Server) error {
	errs := make([]error, len(servers))
	var closing sync.WaitGroup
	for i, s := range servers {
		closing.Go(func() { errs[i] = s.Close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}
