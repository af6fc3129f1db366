package server

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gorilla/websocket"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// session returns the open notebook.
func (b *bench) session() *session {
	open, err := b.server.session("a.pith.md")
	b.must(err)
	return open
}

// sourcesRun lists what the workers have been asked to run.
func (b *bench) sourcesRun() (all []string) {
	requests, _, _ := b.ran()
	for _, r := range requests {
		all = append(all, r.Cell.Source)
	}
	return all
}

// expectEnd reads until the server ends the socket.
func (c *client) expectEnd() {
	c.Helper()
	c.must(c.socket.SetReadDeadline(time.Now().Add(patience)))
	for {
		if _, _, err := c.socket.ReadMessage(); os.IsTimeout(err) {
			c.Fatal("the socket is still open")
		} else if err != nil {
			return
		}
	}
}

func TestRunStaleRunsWhatItNeeds(t *testing.T) {
	b := newBench(t, "a = 0", "a = 1", "unused = 2", "b = a", "c = 3", "d = c", "e = 5")
	c := b.dial()
	for _, cell := range []int{4, 5, 6} {
		c.run(cell)
	}
	c.expect("- - - - done done done")
	c.set(4, "c = b + e0")
	c.do(protocol.ActionRunStale)
	c.expect("- done - done done done done")
	if diff := cmp.Diff([]string{"a = 1", "b = a", "c = b + e0", "d = c"}, b.sourcesRun()[3:]); diff != "" {
		t.Error(diff)
	}
}

func TestValuesAndProblems(t *testing.T) {
	b := newBench(t, "a = 1")
	c := b.dial()
	c.run(0)
	c.expect("done")
	c.set(0, "fail()\nb = = 2")
	c.run(0)
	c.expect("failed")
	state := c.State.Cells[c.id(0)]
	if len(state.Values) != 1 || state.Values[0].Name != "a" || state.Problem.Line != 2 {
		t.Errorf("the state is %+v", state)
	}
	c.set(0, "b = 2")
	c.run(0)
	c.expect("done")
	b.restart(func(*Options) {})
	c.connect()
	if state := c.State.Cells[c.id(0)]; len(state.Values) != 1 || state.Values[0].Name != "b" || state.Problem != (protocol.Problem{}) {
		t.Errorf("after a restart, the state is %+v", state)
	}
}

func TestRestartGivesTheMemoryBack(t *testing.T) {
	b := newBench(t, "a = 1", "stream()")
	c := b.dial()
	if !strings.HasPrefix(c.State.Device, "cpu (") || c.State.Memory.Used != 0 {
		t.Errorf("before any run, the state is %+v", c.State)
	}
	for _, cell := range []int{0, 1} { // one that has ended, and one that runs
		c.run(cell)
		c.await("the memory", func() bool { return c.State.Memory == protocol.Memory{Used: 3 << 20, Total: 8 << 20} })
		c.do(protocol.ActionRestart)
		c.await("no memory", func() bool { return c.State.Memory.Used == 0 })
	}
	c.expect("done interrupted")
	if _, started, _ := b.ran(); started != 2 || len(c.outputs(0)) != 1 {
		t.Errorf("%d workers were started, and the outputs are %v", started, c.outputs(0))
	}
}

func TestAPictureWaitsItsTurnAndIsAnsweredToItsTabAlone(t *testing.T) {
	b := newBench(t, "m = 1", "stream()", "never")
	c, other := b.dial(), b.dial()
	offer := func(name string, want protocol.Status) {
		c.send(protocol.Command{Action: protocol.ActionIdentify, Name: name, Picture: []byte("pixels")})
		c.await(string(want), func() bool { return c.State.Cells[protocol.PictureCell].Status == want })
	}
	c.run(0)
	c.run(1)
	c.expect("done running -")
	offer("cat.png", protocol.Queued)
	b.feed <- protocol.Event{}
	c.await("the answer", func() bool {
		answer := c.Outputs[protocol.PictureCell]
		return c.State.Cells[protocol.PictureCell].Status == protocol.Done && len(answer) == 1 && answer[0].Text == "cat.png holds pixels"
	})
	if requests, _, _ := b.ran(); len(requests[2].Above) != 3 || !requests[2].Above[1].Ran || requests[2].Above[2].Ran {
		t.Errorf("the request was %+v", requests[2])
	}
	c.run(1)
	offer("dog.png", protocol.Queued)
	c.do(protocol.ActionInterrupt)
	c.await("the interrupt", func() bool { return c.State.Cells[protocol.PictureCell].Status == protocol.Interrupted })
	if other.expect("done interrupted -"); len(other.State.Cells) != 3 || other.Outputs[protocol.PictureCell] != nil || c.Outputs[protocol.PictureCell] != nil {
		t.Errorf("the other tab has %v, and this one %v", other.State.Cells, c.Outputs)
	}
}

func TestRetiringSavesAndTellsTheTabs(t *testing.T) {
	b := newBench(t, "stream()", "b")
	b.server.pace.sync = time.Hour
	c := b.dial()
	c.run(0)
	c.set(1, "typed")
	c.expect("running -")
	b.must(b.session().retire("/notebook/b.pith.md"))
	b.expectFile("stream()", "typed")
	c.await("the news", func() bool { return c.State.Closed })
	if c.expectEnd(); c.State.MovedTo != "/notebook/b.pith.md" || c.State.Save != protocol.Saved || c.summary() != "interrupted -" {
		t.Errorf("the state is %+v", c.State)
	}
}

// declaredActions reads the actions from their source, so that a new one cannot be forgotten.
func declaredActions(t *testing.T) (all []protocol.Action) {
	file, err := parser.ParseFile(token.NewFileSet(), "../../protocol/socket.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(spec.Names[0].Name, "Action") {
			name, _ := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
			all = append(all, protocol.Action(name))
		}
	}
	return all
}

// dialReader makes a read-only link, and connects through it under the name of another page.
func (b *bench) dialReader(page string) *client {
	_, body := b.request(http.MethodPost, "/link/a.pith.md", "", "Authorization", "Bearer "+testToken)
	var link struct{ URL string }
	b.must(json.Unmarshal([]byte(body), &link))
	address, err := url.Parse(link.URL)
	b.must(err)
	c := &client{bench: b}
	c.connectTo(address.Path + "ws?page=" + page)
	return c
}

func TestAReaderCanDoNothing(t *testing.T) {
	b := newBench(t, "stale = 1", "stream()")
	owner := b.dial()
	owner.run(0)
	owner.expect("done -")
	owner.set(0, "stale = 2")
	owner.send(protocol.Command{Action: protocol.ActionSetParam, Name: "rate", Value: "1"})
	owner.run(1)
	owner.expect("done* running")
	owner.expectSave(protocol.Saved)
	b.write("a.pith.md", "---\npith: 2\n---\n")
	owner.expectSave(protocol.SaveConflict)
	before := owner.State

	all := declaredActions(t)
	if len(all) != len(actions) {
		t.Errorf("the actions are %v, but the server knows %d", all, len(actions))
	}
	reader := b.dialReader(owner.Page())
	for _, action := range all {
		reader.send(protocol.Command{
			Action: action, Cell: owner.id(0), Name: "rate", Value: "2", Picture: []byte("pixels"), Serial: 9, Seen: 1,
			Change: notebook.Change{Op: notebook.Delete, ID: owner.id(0)},
		})
	}
	// The server answers this only when it has read all that came before.
	b.must(reader.socket.WriteMessage(websocket.CloseMessage, nil))
	reader.expectEnd()

	after := b.dial()
	after.State.Device, after.State.Memory = before.Device, before.Memory
	if diff := cmp.Diff(before, after.State) + cmp.Diff(owner.Blocks, after.Blocks); diff != "" {
		t.Error(diff)
	}
	if b.read("a.pith.md") != "---\npith: 2\n---\n" || len(b.sourcesRun()) != 2 {
		t.Errorf("the file holds %q, after the runs %q", b.read("a.pith.md"), b.sourcesRun())
	}
}

func TestAReaderLearnsNoPathAndIsDismissedWithItsLink(t *testing.T) {
	b := newBench(t, "a")
	owner := b.dial()
	reader := b.dialReader("")
	secret := filepath.Join(b.folder, "data")
	owner.set(0, "a = "+secret)
	owner.run(0)
	owner.expect("done")
	owner.expectSave(protocol.Saved)
	file := filepath.Join(b.folder, "a.pith.md")
	b.must(os.Remove(file))
	b.must(os.Symlink(file, file)) // Reading it fails with its path.
	owner.await("the path", func() bool { return strings.Contains(owner.State.SaveProblem, b.folder) })
	reader.await("the news", func() bool {
		return reader.summary() == "done" && len(reader.outputs(0)) == 1 && strings.Contains(reader.State.SaveProblem, "cannot be read")
	})
	if seen, err := json.Marshal([]any{reader.State, reader.Outputs}); err != nil || strings.Contains(string(seen), b.folder) {
		t.Errorf("the reader has %s (%v)", seen, err)
	}
	b.must(os.Remove(file))
	b.write("a.pith.md", notebookText("a"))
	b.request(http.MethodDelete, "/link/a.pith.md", "", "Authorization", "Bearer "+testToken)
	reader.expectEnd()
}
