package server

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"pith/backend/protocol"
)

// watch is dial by a read-only link. It asks for another notebook than the link's.
func (b *bench) watch(link string) *client {
	b.Helper()
	socket, _, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(b.web.URL, "http")+link+"/ws?notebook=b.pith.md", nil)
	b.must(err)
	b.Cleanup(func() { socket.Close() })
	c := &client{bench: b, socket: socket}
	c.await("the notebook", func() bool { return c.Connected })
	return c
}

func TestALinkLastsUntilItIsRevoked(t *testing.T) {
	b := newBench(t, "shared")
	b.write("b.pith.md", notebookText("private"))
	link, other := b.share("a.pith.md"), b.share("b.pith.md")
	b.restart(func(*Options) {})
	if again := b.share("a.pith.md"); again != link || link == other {
		t.Errorf("the links are %s, then %s, and %s", link, again, other)
	}
	c, bystander := b.watch(link), b.watch(other)
	if got := c.Cells()[0].Source; got != "shared" {
		t.Errorf("the link shows %q", got)
	}

	b.act("/rename/a.pith.md", "name=c")
	c.await("the link again", func() bool { return c.State.MovedTo == link+"/" })
	_, page := b.request(http.MethodGet, link+"/", "")
	for _, want := range []string{`data-notebook="c.pith.md"`, `data-access="read"`, `data-base="` + link + `"`} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s: %s", want, page)
		}
	}
	if _, page := b.get("/notebook/c.pith.md"); !strings.Contains(page, `data-access="write"`) {
		t.Errorf("the owner's page is %s", page)
	}

	c = b.watch(link)
	b.request(http.MethodDelete, "/link/c.pith.md", "", "Authorization", "Bearer "+testToken)
	b.must(c.socket.SetReadDeadline(time.Now().Add(patience)))
	var err error
	for err == nil {
		_, _, err = c.socket.ReadMessage()
	}
	if response, _ := b.request(http.MethodGet, link+"/", ""); os.IsTimeout(err) || response.StatusCode != http.StatusNotFound || b.share("c.pith.md") == link {
		t.Errorf("once revoked, the socket ends with %v, and the page answers %d", err, response.StatusCode)
	}
	b.write("b.pith.md", notebookText("later"))
	bystander.await("the other notebook's change", func() bool { return bystander.Cells()[0].Source == "later" })

	b.must(os.Remove(filepath.Join(b.folder, "b.pith.md")))
	b.act("/rename/c.pith.md", "name=b")
	if response, _ := b.request(http.MethodGet, other+"/", ""); response.StatusCode != http.StatusNotFound {
		t.Errorf("a link to a removed notebook answers %d for the next of that name", response.StatusCode)
	}
}

func TestALinkReachesOnlyWhatItsNotebookPointsTo(t *testing.T) {
	b := newBench(t)
	b.write("a.pith.md", notebookText("stream()")+"\n![](figures/a%20b.png) [notes](notes.txt) ![](b.pith.md) ![](alias.png) ![](.env) `![](quoted.txt)`\n")
	want := map[string]bool{
		"figures/a b.png": true, "notes.txt": true, "out/model.onnx": true,
		"figures/other.png": false, "out/other.onnx": false, "quoted.txt": false, "b.pith.md": false, ".env": false,
	}
	for name := range want {
		b.write(name, "content")
	}
	b.must(os.Symlink("b.pith.md", filepath.Join(b.folder, "alias.png")))
	want["alias.png"], want["a.pith.md"], want["figures/../quoted.txt"] = false, false, false

	link, owner := b.share("a.pith.md"), b.dial()
	reader := b.watch(link)
	owner.run(0)
	b.feed <- protocol.Event{Index: 1, Output: &protocol.Output{Kind: protocol.KindFile, Text: "out/model.onnx"}}
	b.feed <- protocol.Event{Index: 2, Output: &protocol.Output{Kind: protocol.KindNote, Text: "read from " + filepath.Join(b.folder, "data")}}
	reader.await("the outputs", func() bool { return len(reader.outputs(0)) == 3 })
	owner.await("the outputs", func() bool { return len(owner.outputs(0)) == 3 })
	if got := filepath.ToSlash(reader.outputs(0)[2].Text); got != "read from …/data" || !strings.Contains(owner.outputs(0)[2].Text, b.folder) {
		t.Errorf("the reader is told %q, and the owner %q", got, owner.outputs(0)[2].Text)
	}
	for name, shown := range want {
		if response, body := b.request(http.MethodGet, link+"/files/"+url.PathEscape(name), ""); shown != (response.StatusCode == http.StatusOK) || shown != (body == "content") {
			t.Errorf("%s answers %d", name, response.StatusCode)
		}
	}
}

func TestPathsAreHiddenFromReaders(t *testing.T) {
	b := newBench(t)
	b.restart(func(o *Options) { o.Worker.Data = []string{"/my sets/cifar"} })
	hide := b.server.pathHider()
	for text, want := range map[string]string{
		"outside the workspace (" + b.folder + ") and": "outside the workspace (…) and",
		"write " + b.folder + "/a.pith.md: denied":     "write …/a.pith.md: denied",
		"/my sets/cifar/cats/1.png: skipped":           "…/cats/1.png: skipped",
		"read from /usr/share/datasets/fashion, which": "read from …/fashion, which",
		`leads to D:\photos\cats`:                      `leads to …\cats`,
		"layer /features/0/Conv, 3/4 of data/usr/x":    "layer /features/0/Conv, 3/4 of data/usr/x",
		"https://example.org/usr/x":                    "https://example.org/usr/x",
	} {
		if got := hide(text); got != want {
			t.Errorf("%q becomes %q, not %q", text, got, want)
		}
	}

	path := b.folder + "/x"
	state := protocol.State{SaveProblem: path, OutputsProblem: path, Params: map[string]string{"p": path}, Cells: map[string]protocol.CellState{
		"c": {Progress: protocol.Progress{Label: path}, Values: []protocol.Value{{Summary: path}}},
	}}
	output := protocol.Output{Text: path, Param: &protocol.Param{Value: path}, Table: &protocol.Table{Columns: []protocol.Column{
		{Format: protocol.FormatText, Texts: []string{path}},
	}}}
	count := func(state *protocol.State, o protocol.Output) int {
		text, err := json.Marshal([]any{state, o, o.Table})
		b.must(err)
		return strings.Count(string(text), path)
	}
	if left, kept := count(hideInState(state, hide), hideInOutput(output, hide)), count(&state, output); left != 0 || kept != 8 {
		t.Errorf("%d paths are left in the copy, and %d of 8 in the original", left, kept)
	}
}

func TestALinksAddress(t *testing.T) {
	b := newBench(t)
	for _, c := range []struct {
		adjust     func(*Options)
		path, want string
		loopback   bool
	}{
		{func(o *Options) { o.BasePath = "/p" }, "/p", "http://127.0.0.1:PORT/p/shared/", true},
		{func(o *Options) { o.BasePath, o.PublicURL = "/p", &url.URL{Scheme: "https", Host: "lab.test"} }, "/p", "https://lab.test/p/shared/", false},
		{func(o *Options) { o.Remote, o.Hosts = true, []string{"127.0.0.1", "box.test"} }, "", "http://box.test:PORT/shared/", false},
	} {
		b.restart(c.adjust)
		b.share("a.pith.md")
		_, body := b.get(c.path + "/link/a.pith.md")
		var answer struct {
			URL      string
			Loopback bool
		}
		b.must(json.Unmarshal([]byte(body), &answer))
		if want := strings.Replace(c.want, "PORT", b.web.URL[strings.LastIndex(b.web.URL, ":")+1:], 1); !strings.HasPrefix(answer.URL, want) || answer.Loopback != c.loopback {
			t.Errorf("got %+v, want %s", answer, want)
		}
	}
}
