package stresstest

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	// These are built by a command, so go test would otherwise reuse its result after they change.
	_ "pith/backend/internal/grade"
	_ "pith/backend/internal/headless"

	"pith/backend/internal/class"
	"pith/backend/internal/pagetest"
	"pith/backend/internal/testenv"
)

var seed = flag.Uint64("seed", 1, "chooses the keys, the pauses and the moments of the kills")

// dice returns one of the seed's streams.
func dice(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

// upTo returns a random time.
func upTo(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(most)))
}

var (
	program   string
	buildOnce sync.Once
)

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "pith-stresstest")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(folder)
	program = filepath.Join(folder, "pith")
	m.Run()
}

// room is a class on loopback.
type room struct {
	testing.TB
	folder string
	// flags and environment are the server's.
	flags, environment []string
	server             *exec.Cmd
	// instructor is the link that the server printed, and links are the students'.
	instructor *url.URL
	links      []*url.URL
}

// newRoom writes a roster. The server has yet to be started.
func newRoom(t testing.TB, students int) *room {
	buildOnce.Do(func() { testenv.Run(t, "go", "build", "-ldflags=-s -w", "-o", program, "pith/backend/cmd/pith") })
	r, roster := &room{TB: t, folder: t.TempDir()}, "Name\n"
	for i := range students {
		roster += nameOf(i) + "\n"
	}
	r.write(r.path("roster.csv"), roster)
	if _, short := t.(*testing.T); short { // Other packages' tests would leave the workers no time.
		r.flags = []string{"--student-nice", "0"}
	}
	t.Cleanup(r.stop)
	return r
}

// nameOf returns a student's name, which is that of their folder too.
func nameOf(student int) string { return fmt.Sprintf("student-%c%c", 'a'+student/26, 'a'+student%26) }

func (r *room) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *room) path(names ...string) string { return filepath.Join(r.folder, filepath.Join(names...)) }

func (r *room) folderOf(student int) string { return r.path(class.Home, "students", nameOf(student)) }

func (r *room) write(path, text string) {
	r.Helper()
	r.must(os.WriteFile(path, []byte(text), 0o666))
}

func (r *room) read(path string) string {
	r.Helper()
	text, err := os.ReadFile(path)
	r.must(err)
	return string(text)
}

func (r *room) rows(text string) [][]string {
	r.Helper()
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(text, "\uFEFF"))).ReadAll()
	r.must(err)
	return rows[1:]
}

// start starts the server. It has a new port each time, since another program may have taken the last, but the links
// are otherwise those that the first server gave out.
func (r *room) start() {
	r.Helper()
	var complaints bytes.Buffer
	r.server = exec.Command(program, append([]string{"serve", "--class", "roster.csv", "--no-browser", "--addr", "127.0.0.1:0", "--device", "cpu"}, r.flags...)...)
	r.server.Dir, r.server.Env, r.server.Stderr = r.folder, append(os.Environ(), r.environment...), &complaints
	printed, err := r.server.StdoutPipe()
	r.must(err)
	r.must(r.server.Start())
	var address *url.URL
	for lines := bufio.NewScanner(printed); address == nil; {
		if !lines.Scan() {
			r.Fatalf("pith serve ended with %v: %s", r.server.Wait(), &complaints)
		} else if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "http://") {
			address, err = url.Parse(line)
			r.must(err)
		}
	}
	if r.instructor == nil {
		r.instructor = address
		for _, row := range r.rows(r.get("links.csv")) {
			link, err := url.Parse(row[len(row)-1])
			r.must(err)
			r.links = append(r.links, link)
		}
	}
	for _, link := range append([]*url.URL{r.instructor}, r.links...) {
		link.Host = address.Host
	}
}

// stop is Ctrl-C.
func (r *room) stop() {
	if r.server != nil && r.server.Process != nil && r.server.ProcessState == nil {
		_ = r.server.Process.Signal(os.Interrupt) // Wait tells if it had ended.
		if err := r.server.Wait(); err != nil {
			r.Errorf("pith serve ended with %v: %s", err, r.server.Stderr)
		}
	}
}

func answer(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s: %s", response.Request.URL.Path, response.Status, body)
	}
	return string(body), err
}

// get asks one of the instructor's routes under /class.
func (r *room) get(route string) string {
	r.Helper()
	body, err := answer(http.Get(r.instructor.JoinPath(route).String()))
	r.must(err)
	return body
}

// handOut writes a notebook in the instructor's folder, and gives it to everyone.
func (r *room) handOut(name, text string) {
	r.Helper()
	r.write(r.path(name), text)
	_, err := answer(http.PostForm(r.instructor.JoinPath("handout").String(), url.Values{"notebook": {name}}))
	r.must(err)
}

// open opens a student's notebook.
func (r *room) open(student int, name string) *pagetest.Page {
	r.Helper()
	p := new(pagetest.Page)
	r.must(p.Open(r.links[student], name))
	r.Cleanup(p.Close)
	return p
}

// pith runs a command that must succeed, and returns what it printed.
func (r *room) pith(args ...string) string {
	r.Helper()
	return string(testenv.Run(r, program, append(args, "--device", "cpu")...))
}

// parentOf returns the number of a process's parent, or zero if the process has ended.
func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent); err != nil || state == "Z" {
		return 0
	}
	return parent
}

// workers returns the server's children. Each handle stays with its process, whoever gets the number next.
func (r *room) workers() (children []*os.Process) {
	all, _ := os.ReadDir("/proc")
	for _, entry := range all {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && parentOf(pid) == r.server.Process.Pid {
			child, _ := os.FindProcess(pid) // It does not fail on Linux.
			children = append(children, child)
		}
	}
	return children
}

// every calls a function at intervals, until the returned one is called.
func every(interval time.Duration, do func()) (stop func()) {
	var calls sync.WaitGroup
	stopped := make(chan struct{})
	calls.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(interval):
				do()
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		calls.Wait()
	})
}

// cells returns the text of a notebook.
func cells(sources ...string) string {
	return "\n```starlark\n" + strings.Join(sources, "\n```\n\n```starlark\n") + "\n```\n"
}
