package class

import (
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/gorilla/websocket"

	"pith/backend/internal/server"
	"pith/backend/internal/worker"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

func TestMain(m *testing.M) {
	worker.Intercept()
	os.Exit(m.Run())
}

// patience only ends a test that would otherwise hang.
const patience = 2 * time.Minute

// room is a class on loopback, with real workers.
type room struct {
	*testing.T
	folder  string
	options Options
	class   *Class
	notes   []string
	web     *httptest.Server
}

const twoStudents = "Name,Email\nStudent A,a@example.org\nStudent B,b@example.org\n"

func newRoom(t *testing.T, list string, adjust ...func(*Options)) *room {
	r := &room{T: t, folder: t.TempDir()}
	r.write("roster.csv", list)
	r.options = Options{Roster: r.path("roster.csv"), Origin: "https://lab.test", Server: server.Options{
		Folder: r.folder, Worker: worker.Config{Workspace: r.folder, Device: "cpu", Threads: 1},
		Static:   fstest.MapFS{"built/app.wasm": {}, "built/wasm_exec.js": {}, "boot.js": {}},
		Examples: fstest.MapFS{"handouts/first.pith.md": {Data: []byte("# First\n")}},
	}}
	for _, change := range adjust {
		change(&r.options)
	}
	r.start()
	t.Cleanup(r.stop)
	return r
}

func (r *room) start() {
	r.Helper()
	var err error
	r.class, r.notes, err = Open(r.options)
	r.must(err)
	r.web = httptest.NewServer(r.class)
}

func (r *room) stop() {
	if r.web != nil {
		r.web.Close()
		r.web = nil
		r.must(r.class.Close())
	}
}

func (r *room) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *room) path(name string) string { return filepath.Join(r.folder, name) }

// of returns the path, from the served folder, of a student's file.
func of(slug, name string) string { return Home + "/students/" + slug + "/" + name }

func (r *room) write(name, text string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o777))
	r.must(os.WriteFile(r.path(name), []byte(text), 0o666))
}

// read returns nothing for a file that is missing.
func (r *room) read(name string) string {
	text, _ := os.ReadFile(r.path(name))
	return string(text)
}

// tree returns the content of every file under a folder, but for the stores' own.
func (r *room) tree(folder string) map[string]string {
	files := map[string]string{}
	r.must(fs.WalkDir(os.DirFS(r.folder), folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".pith" {
			return fs.SkipDir
		} else if err == nil && entry.Type().IsRegular() {
			files[name] = r.read(name)
		}
		return err
	}))
	return files
}

func cells(sources ...string) string {
	return "---\npith: 1\n---\n\n```starlark\n" + strings.Join(sources, "\n```\n\n```starlark\n") + "\n```\n"
}

// user is a base path and a token.
type user struct {
	*room
	base, token string
}

func (r *room) instructor() user { return user{r, r.options.Server.BasePath, r.class.Token()} }

// student goes by the link that the instructor is shown.
func (r *room) student(slug string) user {
	r.Helper()
	link, err := url.Parse(r.instructor().act(http.MethodGet, "/class/link/"+slug, "").URL)
	r.must(err)
	return user{r, strings.TrimSuffix(link.Path, "/"), link.Query().Get("token")}
}

// request calls the test's own server, with pairs of header names and values. It follows no redirect.
func (r *room) request(method, path, body string, headers ...string) (*http.Response, string) {
	r.Helper()
	if method != http.MethodPost {
		body = ""
	}
	request, err := http.NewRequest(method, r.web.URL+path, strings.NewReader(body))
	r.must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := r.web.Client().Transport.RoundTrip(request)
	r.must(err)
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols {
		return response, ""
	}
	content, err := io.ReadAll(response.Body)
	r.must(err)
	return response, string(content)
}

func (u user) call(method, path, body string, headers ...string) (int, string) {
	u.Helper()
	response, content := u.request(method, u.base+path, body, append(headers, "Authorization", "Bearer "+u.token)...)
	return response.StatusCode, content
}

func (u user) get(path string) (int, string) {
	u.Helper()
	return u.call(http.MethodGet, path, "")
}

func (u user) decode(method, path, form string, answer any) {
	u.Helper()
	status, body := u.call(method, path, form, "Accept", "application/json")
	if status != http.StatusOK {
		u.Fatalf("%s %s answers %d: %s", method, path, status, body)
	}
	u.must(json.Unmarshal([]byte(body), answer))
}

func (u user) act(method, path, form string) (o outcome) {
	u.Helper()
	u.decode(method, path, form, &o)
	return o
}

func (r *room) hand(name string) string {
	r.Helper()
	o := r.instructor().act(http.MethodPost, "/class/handout", "notebook="+url.QueryEscape(name))
	return strings.Join(append([]string{o.Text}, o.Notes...), " ")
}

// await asks for the instructor's page until it is as wanted.
func (r *room) await(what string, done func(overview) bool) (o overview) {
	r.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		o = overview{}
		if r.instructor().decode(http.MethodGet, "/class", "", &o); done(o) {
			return o
		}
	}
	r.Fatalf("never true: %s, in %+v", what, o)
	return o
}

// tab is a page without a browser.
type tab struct {
	*room
	protocol.Replica
	socket *websocket.Conn
}

func (u user) open(name string) *tab {
	u.Helper()
	t := &tab{room: u.room}
	address := u.base + "/ws?notebook=" + url.QueryEscape(name) + "&page=" + t.Page()
	var err error
	t.socket, _, err = websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(u.web.URL, "http")+address, http.Header{"Authorization": {"Bearer " + u.token}})
	u.must(err)
	u.Cleanup(func() { t.socket.Close() })
	u.must(t.until(func() bool { return t.Connected }))
	return t
}

// until reads the socket until something holds, or the socket ends.
func (t *tab) until(done func() bool) error {
	t.must(t.socket.SetReadDeadline(time.Now().Add(patience)))
	for !done() {
		_, data, err := t.socket.ReadMessage()
		if err != nil {
			return err
		}
		message, err := protocol.Decode(data)
		t.must(err)
		for _, reply := range t.Receive(message) {
			t.send(reply)
		}
	}
	return nil
}

func (t *tab) send(command protocol.Command) { t.must(t.socket.WriteJSON(command)) }

func (t *tab) set(cell int, source string) {
	t.Helper()
	command, err := t.Edit(notebook.Edit{Op: notebook.SetSource, ID: t.Cells()[cell].ID, Source: source})
	t.must(err)
	t.send(command)
	t.must(t.until(func() bool { return !t.Pending() }))
}

// run runs a cell, and returns its status and the text of its outputs.
func (t *tab) run(cell int) (protocol.Status, string) {
	t.Helper()
	id := t.Cells()[cell].ID
	before := t.State.Cells[id].Run
	t.send(protocol.Command{Action: protocol.ActionRun, Cell: id})
	t.must(t.until(func() bool {
		now := t.State.Cells[id]
		return now.Run != before && now.Status != protocol.Running && now.Status != protocol.Queued
	}))
	// The outputs follow the state, and an edit's echo follows them.
	source := t.Cells()[cell].Source
	t.set(cell, source+" ")
	t.set(cell, source)
	var texts []string
	for _, o := range t.Outputs[id] {
		texts = append(texts, o.Text)
	}
	return t.State.Cells[id].Status, strings.Join(texts, "\n")
}

// leave closes the socket, and returns once the server has read all that came before.
func (t *tab) leave() {
	t.Helper()
	t.must(t.socket.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, "")))
	t.ends()
}

// ends waits for the server to close the socket.
func (t *tab) ends() {
	t.Helper()
	if err := t.until(func() bool { return false }); os.IsTimeout(err) {
		t.Fatal("the socket stays open")
	}
}
