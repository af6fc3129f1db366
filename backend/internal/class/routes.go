package class

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"pith/backend/internal/roster"
	"pith/backend/internal/server"
	"pith/backend/notebook"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(server.Templates().Funcs(template.FuncMap{"stem": notebook.Stem}).ParseFS(templateFiles, "templates/*.html"))

type handler func(*Class, http.ResponseWriter, *http.Request) error

// routes follow the path of the instructor's page, and are behind the instructor's guard.
var routes = []struct {
	method, pattern string
	serve           handler
}{
	{http.MethodGet, "", (*Class).servePage},
	{http.MethodGet, "/links", (*Class).serveSlips},
	{http.MethodGet, "/links.csv", (*Class).serveLinks},
	{http.MethodGet, "/work.zip", (*Class).serveWork},
	{http.MethodGet, "/notebooks", (*Class).serveChoices},
	{http.MethodGet, "/handout", (*Class).previewHandout},
	{http.MethodPost, "/handout", (*Class).makeHandout},
	{http.MethodPost, "/roster", (*Class).rereadRoster},
	{http.MethodGet, "/link/{student}", about((*Class).showLink)},
	{http.MethodPost, "/stop/{student}", about((*Class).stop)},
	{http.MethodPost, "/revoke/{student}", about((*Class).revoke)},
	{http.MethodPost, "/renew/{student}", about((*Class).renew)},
}

func (c *Class) register() {
	for _, route := range routes {
		c.instructor.Handle(route.method, pagePath+route.pattern, func(w http.ResponseWriter, r *http.Request) error {
			return route.serve(c, w, r)
		})
	}
}

// outcome says what an action did.
type outcome struct {
	Text  string   `json:"text"`
	Notes []string `json:"notes,omitempty"`
	// URL is a student's link.
	URL string `json:"url,omitempty"`
}

// about returns the handler of an action on the student that the path names.
func about(act func(*Class, *seat) (outcome, error)) handler {
	return func(c *Class, w http.ResponseWriter, r *http.Request) error {
		s := c.seat(r.PathValue("student"))
		if s == nil {
			return server.Problem(http.StatusNotFound, "No such student", "They are not on the roster.")
		}
		o, err := act(c, s)
		if err == nil {
			c.instructor.Answer(w, r, nil, o)
		}
		return err
	}
}

func (c *Class) showLink(s *seat) (outcome, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return outcome{URL: c.linkOf(s).URL}, nil
}

func (c *Class) stop(s *seat) (outcome, error) {
	if !s.server.Interrupt() {
		return outcome{Text: s.Name + " has nothing running."}, nil
	}
	return outcome{Text: "Stopped the runs of " + s.Name + "."}, nil
}

func (c *Class) revoke(s *seat) (outcome, error) {
	defer s.server.Interrupt()
	return outcome{Text: "The link is revoked, and its tabs are disconnected."}, c.setToken(s, "")
}

func (c *Class) renew(s *seat) (outcome, error) {
	err := c.setToken(s, newToken())
	o, _ := c.showLink(s)
	o.Text = "This is the new link. No earlier one works."
	return o, err
}

func (c *Class) servePage(w http.ResponseWriter, r *http.Request) error {
	c.instructor.Answer(w, r, templates.Lookup("class.html"), c.overview(r.URL.Query().Get("notebook")))
	return nil
}

func (c *Class) currentLinks() []link {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.links()
}

func (c *Class) serveSlips(w http.ResponseWriter, r *http.Request) error {
	c.instructor.Answer(w, r, templates.Lookup("slips.html"), map[string]any{"links": c.currentLinks(), "warning": c.Warning()})
	return nil
}

func attach(w http.ResponseWriter, kind, name string) {
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

func (c *Class) serveLinks(w http.ResponseWriter, _ *http.Request) error {
	attach(w, "text/csv; charset=utf-8", linksName)
	_, _ = w.Write(linksCSV(c.currentLinks())) // This fails only when the browser has gone.
	return nil
}

// serveWork goes through a file, so that a failure can still be reported, and a slow download changes no one's deadline.
func (c *Class) serveWork(w http.ResponseWriter, r *http.Request) error {
	name := r.URL.Query().Get("notebook")
	if name != "" && !c.isHandedOut(name) {
		return server.Problem(http.StatusNotFound, "Not found", fmt.Sprintf("No notebook named %s has been handed out.", name))
	}
	file, err := os.CreateTemp("", "pith-work-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := c.collect(file, name); err != nil {
		return err
	}
	attach(w, "application/zip", notebook.Stem(path.Base(cmp.Or(name, "work")))+time.Now().Format("-2006-01-02-1504.zip"))
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

// serveChoices lists the notebooks that can be handed out.
func (c *Class) serveChoices(w http.ResponseWriter, r *http.Request) error {
	examples := []string{}
	err := fs.WalkDir(c.options.Server.Examples, ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, notebook.Extension) {
			examples = append(examples, builtIn+name)
		}
		return err
	})
	if err == nil {
		c.instructor.Answer(w, r, nil, map[string][]string{"own": server.Notebooks(c.folder), "builtin": examples})
	}
	return err
}

func (c *Class) previewHandout(w http.ResponseWriter, r *http.Request) error {
	p, err := c.prepare(r.URL.Query().Get("notebook"))
	if err == nil {
		c.instructor.Answer(w, r, nil, p)
	}
	return err
}

// makeHandout hands out a notebook, with all that it needs but for the files that the form keeps back.
func (c *Class) makeHandout(w http.ResponseWriter, r *http.Request) error {
	p, err := c.prepare(r.PostFormValue("notebook"))
	if err != nil {
		return err
	}
	c.keepBack(p, r.PostForm["keep"])
	o, err := c.handOut(p)
	if err == nil {
		c.instructor.Answer(w, r, nil, o)
	}
	return err
}

func (c *Class) rereadRoster(w http.ResponseWriter, r *http.Request) error {
	list, err := roster.Read(c.options.Roster)
	if err != nil {
		return server.Problem(http.StatusUnprocessableEntity, "The class is as it was", err.Error()+".")
	}
	notes, err := c.enrol(list)
	if err != nil {
		return err
	}
	c.instructor.Answer(w, r, nil, outcome{Text: fmt.Sprintf("Students on the roster: %d.", c.Size()), Notes: notes})
	return nil
}
