package main

import (
	"bufio"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"pith/backend/notebook"
	"pith/backend/protocol"
)

// served is a pith serve of the test's own, on loopback.
type served struct {
	desk
	process *exec.Cmd
	host    string
}

func (d desk) serve() served {
	d.Helper()
	s := served{desk: d, process: d.command("serve", "--no-browser", "--addr", "127.0.0.1:0", "--token", "t")}
	pipe, err := s.process.StdoutPipe()
	d.must(errors.Join(err, s.process.Start()))
	d.Cleanup(func() { s.end(os.Kill) })
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		if address, err := url.Parse(strings.TrimSpace(lines.Text())); err == nil && address.Host != "" {
			s.host = address.Host
			return s
		}
	}
	d.Fatal("pith serve printed no address")
	return s
}

func (s served) end(signal os.Signal) {
	_ = s.process.Process.Signal(signal) // It may have ended already.
	_ = s.process.Wait()
}

// ask returns the text of the answer to a request.
func (s served) ask(method, path, body string) string {
	s.Helper()
	r, err := http.NewRequest(method, "http://"+s.host+path, strings.NewReader(body))
	s.must(err)
	r.Header = http.Header{"Authorization": {"Bearer t"}, "Accept": {"application/json"}}
	response, err := http.DefaultClient.Do(r)
	s.must(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	s.must(err)
	return string(answer)
}

// tab is a page of n.pith.md, without a browser.
type tab struct {
	desk
	protocol.Replica
	socket *websocket.Conn
}

func (t *tab) connect(s served) *tab {
	s.Helper()
	socket, _, err := websocket.DefaultDialer.Dial("ws://"+s.host+"/ws?notebook=n.pith.md&token=t&page="+t.Page(), nil)
	s.must(err)
	s.Cleanup(func() { socket.Close() })
	t.desk, t.socket = s.desk, socket
	t.Disconnect()
	t.await(func() bool { return t.Connected })
	return t
}

func (t *tab) await(done func() bool) {
	t.Helper()
	t.must(t.socket.SetReadDeadline(time.Now().Add(2 * time.Minute)))
	for !done() {
		_, data, err := t.socket.ReadMessage()
		if err != nil {
			t.Fatalf("%v; the state is %+v", err, t.State)
		}
		m, err := protocol.Decode(data)
		t.must(err)
		for _, reply := range t.Receive(m) {
			t.must(t.socket.WriteJSON(reply))
		}
	}
}

func (t *tab) awaitSave(status protocol.SaveStatus) {
	t.Helper()
	t.await(func() bool { return !t.Pending() && t.State.Save == status })
}

// add types at the end of the first cell.
func (t *tab) add(text string) {
	t.Helper()
	command, err := t.Edit(notebook.Edit{Op: notebook.SetSource, ID: t.Cells()[0].ID, Source: t.Cells()[0].Source + text})
	t.must(errors.Join(err, t.socket.WriteJSON(command)))
}

// run runs a cell, which must succeed.
func (t *tab) run(cell int) {
	t.Helper()
	id := t.Cells()[cell].ID
	last := t.State.Cells[id].Run
	t.must(t.socket.WriteJSON(protocol.Command{Action: protocol.ActionRun, Cell: id}))
	t.await(func() bool {
		state := t.State.Cells[id]
		return state.Run != last && state.Status != protocol.Running && state.Status != protocol.Queued
	})
	if t.State.Cells[id].Status != protocol.Done {
		t.Fatalf("cell %d shows %+v", cell, t.Outputs[id])
	}
}

func TestAKilledServerLosesNoEditThatItCalledSaved(t *testing.T) {
	t.Parallel()
	d, page, random := newDesk(t), &tab{}, rand.New(rand.NewPCG(7, 5))
	d.notebook("#")
	words := 0
	add := func() {
		words++
		page.add(" " + strconv.Itoa(words) + ";")
	}
	for range 4 {
		s := d.serve()
		page.connect(s)
		add()
		page.awaitSave(protocol.Saved)
		saved := strings.Fields(page.Cells()[0].Source)
		for range random.IntN(3) * 25 { // The next save comes half a second after that one.
			add()
			time.Sleep(10 * time.Millisecond)
		}
		if s.end(os.Kill); !strings.Contains(d.read("n.pith.md"), strings.Join(saved, " ")) {
			t.Fatalf("%q was called saved, and the file holds %q", saved, d.read("n.pith.md"))
		}
	}
}
