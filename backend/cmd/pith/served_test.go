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

	"pith/backend/internal/pagetest"
	"pith/backend/protocol"
)

// served is a pith serve of the test's own, on loopback.
type served struct {
	desk
	process *exec.Cmd
	host    string
}

func (d desk) serve(flags ...string) served {
	d.Helper()
	s := served{desk: d, process: d.command(append([]string{"serve", "--no-browser", "--addr", "127.0.0.1:0", "--token", "t"}, flags...)...)}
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
	pagetest.Page
}

func (t *tab) connect(s served) *tab {
	s.Helper()
	t.desk = s.desk
	s.must(t.Open(&url.URL{Host: s.host, RawQuery: "token=t"}, "n.pith.md"))
	s.Cleanup(t.Close)
	return t
}

func (t *tab) awaitSave(status protocol.SaveStatus) {
	t.Helper()
	t.must(t.Until(func() bool { return !t.Pending() && t.State.Save == status }))
}

// add types at the end of the first cell.
func (t *tab) add(text string) {
	t.Helper()
	t.must(t.Set(t.Cells()[0].ID, t.Cells()[0].Source+text))
}

// run runs a cell, which must succeed.
func (t *tab) run(cell int) {
	t.Helper()
	id := t.Cells()[cell].ID
	status, err := t.Run(id)
	if t.must(err); status != protocol.Done {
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
