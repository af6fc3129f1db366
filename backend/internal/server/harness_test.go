package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/gorilla/websocket"

	"pith/backend/internal/worker"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

const (
	testToken = "the token"
	// patience only ends a test that would otherwise hang.
	patience = 60 * time.Second
)

// bench is a server on loopback, with a folder and fake workers.
type bench struct {
	*testing.T
	folder string
	server *Server
	web    *httptest.Server
	// feed gives a cell that calls stream() its events, until an empty one.
	feed chan protocol.Event

	mu              sync.Mutex
	started, closed int
	requests        []worker.Request
}

func newBench(t *testing.T, cells ...string) *bench {
	b := &bench{T: t, folder: t.TempDir(), feed: make(chan protocol.Event)}
	b.write("a.pith.md", notebookText(cells...))
	b.start(func(*Options) {})
	t.Cleanup(func() { _ = b.stop() })
	return b
}

func notebookText(cells ...string) string {
	text := "---\npith: 1\n---\n"
	for _, source := range cells {
		text += "\n```starlark\n" + source + "\n```\n"
	}
	return text
}

func (b *bench) start(adjust func(*Options)) {
	options := Options{
		Folder: b.folder, Worker: worker.Config{Workspace: b.folder}, Token: testToken,
		Static:   fstest.MapFS{"built/app.wasm": {}, "built/wasm_exec.js": {}, "boot.js": {Data: []byte("boot")}},
		Examples: fstest.MapFS{tourName: {Data: []byte("# Tour\n")}},
		StartWorker: func(worker.Config) (Worker, error) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.started++
			return fakeWorker{b}, nil
		},
	}
	adjust(&options)
	var err error
	b.server, err = New(options)
	b.must(err)
	b.server.pace.send, b.server.pace.grow, b.server.pace.sync = time.Millisecond, time.Millisecond, 5*time.Millisecond
	b.web = httptest.NewServer(b.server)
}

func (b *bench) stop() error {
	b.web.Close()
	return b.server.Close()
}

func (b *bench) restart(adjust func(*Options)) {
	b.must(b.stop())
	b.start(adjust)
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// write replaces a file in one step, as editors do.
func (b *bench) write(name, text string) {
	file := filepath.Join(b.folder, name)
	b.must(os.MkdirAll(filepath.Dir(file), 0o777))
	b.must(os.WriteFile(file+".new", []byte(text), 0o666))
	b.must(os.Rename(file+".new", file))
}

func (b *bench) read(name string) string {
	text, err := os.ReadFile(filepath.Join(b.folder, name))
	b.must(err)
	return string(text)
}

// ran returns the requests that the workers have had, and how many of those were started and closed.
func (b *bench) ran() (requests []worker.Request, started, closed int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.requests, b.started, b.closed
}

// request calls the test's own server, with pairs of header names and values. It follows no redirect.
func (b *bench) request(method, path, form string, headers ...string) (*http.Response, string) {
	b.Helper()
	if method != http.MethodPost {
		form = ""
	}
	r, err := http.NewRequest(method, b.web.URL+path, strings.NewReader(form))
	b.must(err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := b.web.Client().Transport.RoundTrip(r)
	b.must(err)
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols {
		return response, ""
	}
	body, err := io.ReadAll(response.Body)
	b.must(err)
	return response, string(body)
}

func (b *bench) get(path string) (int, string) {
	b.Helper()
	response, body := b.request(http.MethodGet, path, "", "Authorization", "Bearer "+testToken)
	return response.StatusCode, body
}

// fakeWorker prints each cell's source, and obeys the calls that it finds there.
type fakeWorker struct{ *bench }

func (w fakeWorker) Device() string { return "an abacus" }

func (w fakeWorker) Memory() protocol.Memory { return protocol.Memory{Used: 3<<20 - 1, Total: 8 << 20} }

func (w fakeWorker) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed++
}

func (w fakeWorker) Run(ctx context.Context, r worker.Request, report func(protocol.Event)) (worker.Outcome, error) {
	w.mu.Lock()
	w.requests = append(w.requests, r)
	w.mu.Unlock()
	if r.Picture != nil {
		r.Cell.Source = r.Picture.Name + " holds " + string(r.Picture.Content)
	}
	report(protocol.Event{Output: &protocol.Output{Kind: protocol.KindText, Text: r.Cell.Source}})
	switch calls := func(name string) bool { return strings.Contains(r.Cell.Source, name+"(") }; {
	case calls("crash"):
		return worker.Outcome{}, errors.New("the worker died")
	case calls("fail"):
		report(protocol.Event{Index: 1, Output: &protocol.Output{Kind: protocol.KindError, Text: "it failed", Line: 1}})
		return worker.Outcome{Failed: true}, nil
	case calls("param"):
		p := &protocol.Param{Name: "rate", Type: "float", Default: "0.1", Value: "0.1"}
		if chosen, ok := r.Params["rate"]; ok {
			p.Value = strings.TrimRight(chosen, "0")
		}
		report(protocol.Event{Index: 1, Output: &protocol.Output{Kind: protocol.KindParam, Param: p}})
	case calls("stream"):
		for {
			select {
			case <-ctx.Done():
				return worker.Outcome{Failed: true, Interrupted: true}, nil
			case event := <-w.feed:
				if event == (protocol.Event{}) {
					return worker.Outcome{}, nil
				}
				report(event)
			}
		}
	}
	outcome := worker.Outcome{Results: []string{"key"}}
	if name, value, ok := strings.Cut(r.Cell.Source, " = "); ok {
		outcome.Values = []protocol.Value{{Name: name, Type: "int", Summary: value}}
	}
	return outcome, nil
}

// client is a page without a browser. It reads its socket only in await.
type client struct {
	*bench
	protocol.Replica
	socket *websocket.Conn
	// messages and bytes count what it has received.
	messages, bytes int
}

func (b *bench) dial() *client {
	b.Helper()
	c := &client{bench: b}
	c.connect()
	return c
}

// connect opens a socket in place of the last, which it leaves open.
func (c *client) connect() {
	c.Helper()
	c.connectTo("/ws?notebook=a.pith.md&token=" + url.QueryEscape(testToken) + "&page=" + c.Page())
}

func (c *client) connectTo(path string) {
	c.Helper()
	socket, _, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(c.web.URL, "http")+path, nil)
	c.must(err)
	c.Cleanup(func() { socket.Close() })
	c.socket = socket
	c.Disconnect()
	c.await("the notebook", func() bool { return c.Connected })
}

func (c *client) await(what string, done func() bool) {
	c.Helper()
	c.must(c.socket.SetReadDeadline(time.Now().Add(patience)))
	for !done() {
		kind, data, err := c.socket.ReadMessage()
		if err != nil {
			c.Fatalf("waiting for %s: %v; the cells are %q, and the state is %+v", what, err, c.summary(), c.State)
		}
		m, err := protocol.Decode(data)
		c.must(err)
		if hasTable := m.Growth != nil && m.Growth.Output.Table != nil; hasTable != (kind == websocket.BinaryMessage) {
			c.Errorf("a message of type %d holds %+v", kind, m)
		}
		c.messages, c.bytes = c.messages+1, c.bytes+len(data)
		for _, reply := range c.Receive(m) {
			c.send(reply)
		}
	}
}

// summary gives each cell's status, with * if it is stale and - for none.
func (c *client) summary() string {
	var words []string
	for _, cell := range c.Cells() {
		state := c.State.Cells[cell.ID]
		word := string(state.Status)
		if word == "" {
			word = "-"
		}
		if state.Stale {
			word += "*"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// expect waits until the server has the client's edits, and the cells are as summary would say.
func (c *client) expect(summary string) {
	c.Helper()
	c.await(summary, func() bool { return !c.Pending() && c.summary() == summary })
}

func (c *client) expectSave(status protocol.SaveStatus) {
	c.Helper()
	c.await(string(status), func() bool { return !c.Pending() && c.State.Save == status })
}

func (c *client) id(cell int) string { return c.Cells()[cell].ID }

func (c *client) outputs(cell int) []protocol.Output { return c.Outputs[c.id(cell)] }

func (c *client) send(command protocol.Command) { c.must(c.socket.WriteJSON(command)) }

func (c *client) do(action protocol.Action) { c.send(protocol.Command{Action: action}) }

func (c *client) run(cell int) {
	c.send(protocol.Command{Action: protocol.ActionRun, Cell: c.id(cell)})
}

func (c *client) edit(e notebook.Edit) {
	command, err := c.Edit(e)
	c.must(err)
	c.send(command)
}

func (c *client) set(cell int, source string) {
	c.edit(notebook.Edit{Op: notebook.SetSource, ID: c.id(cell), Source: source})
}
