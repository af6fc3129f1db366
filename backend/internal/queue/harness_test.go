package queue

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pith/backend/internal/runner"
	"pith/backend/internal/worker"
	"pith/backend/protocol"
	"pith/kernels"
	"pith/kernels/cpu"
)

// cardVariable names the folder in which each process that has the made-up GPU open keeps a file.
const cardVariable = "PITH_TEST_CARD"

// TestMain makes the test binary a worker, and pith-cuda too.
func TestMain(m *testing.M) {
	worker.Intercept()
	if len(os.Args) != 3 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	if runner.Serve(openCard) != nil {
		os.Exit(1)
	}
}

// card is the CPU, posing as a GPU with room for four contexts and for no buffer above 64 MB.
type card struct {
	kernels.Device
	context string
}

func openCard() (kernels.Device, error) {
	folder := os.Getenv(cardVariable)
	c := card{cpu.New(cpu.Options{Threads: 1}), filepath.Join(folder, fmt.Sprint(os.Getpid()))}
	if open, _ := os.ReadDir(folder); len(open) >= mostGPUs {
		return nil, fmt.Errorf("there is no room for another context: %w", kernels.ErrOutOfMemory)
	}
	return c, os.WriteFile(c.context, nil, 0o666)
}

func (c card) Traits() kernels.Traits {
	traits := c.Device.Traits()
	traits.Name = "cuda:0"
	return traits
}

func (c card) Alloc(bytes int) (kernels.Buffer, error) {
	if bytes > 64e6 {
		return nil, kernels.ErrOutOfMemory
	}
	return c.Device.Alloc(bytes)
}

func (c card) Close() error { return os.Remove(c.context) }

// class is a queue with real workers that share a store.
type class struct {
	testing.TB
	*Queue
	config worker.Config
}

// patience only ends a test that would otherwise hang.
const patience = 2 * time.Minute

func newClass(t testing.TB, o Options) *class {
	folder := t.TempDir()
	return &class{t, New(o), worker.Config{Workspace: folder, Notebook: filepath.Join(folder, "n.pith.md"), Device: "cpu", Threads: 1}}
}

// useCard installs the made-up GPU where workers look for pith-cuda, and returns the folder of its contexts.
func (c *class) useCard() string {
	self, err := os.Executable()
	c.must(err)
	program, folder := filepath.Join(filepath.Dir(self), "pith-cuda"), c.TempDir()
	c.must(os.Link(self, program))
	c.Cleanup(func() { c.must(os.Remove(program)) })
	c.Setenv(cardVariable, folder)
	c.config.Device = "cuda"
	return folder
}

func (c *class) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *class) await(what string, done func() bool) {
	c.Helper()
	for began := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > patience {
			c.Fatalf("waited in vain for %s", what)
		}
	}
}

// notebook is a worker whose cells all see data, and the model m.
type notebook struct {
	*class
	*worker.Process
}

const above = `data = synthetic_data((1, 8, 8), 3, 64)
def net(x):
    return nn.dense(nn.flatten(nn.relu(nn.batch_norm(nn.conv(x, 4, 3)))), 3)
m = build_model(net, data)`

func (c *class) notebook(who string) notebook {
	c.Helper()
	p, err := c.Start(who, c.config)
	c.must(err)
	c.Cleanup(p.Close)
	return notebook{c, p}
}

// run is the run of a cell. Its outcome and its error are there once it has ended.
type run struct {
	*class
	stop    context.CancelFunc
	ended   chan struct{}
	outcome worker.Outcome
	err     error

	seen     sync.Mutex
	outputs  []protocol.Output
	progress protocol.Progress
	// waited says that it has shown a wait, and yielded that it has in the middle of its work.
	waited, yielded bool
}

func (n notebook) begin(source string) *run {
	ctx, stop := context.WithTimeout(n.Context(), patience)
	r := &run{class: n.class, stop: stop, ended: make(chan struct{})}
	request := worker.Request{Cell: worker.Cell{ID: source, Source: source}, Above: []worker.Cell{{ID: "above", Source: above, Ran: true}}}
	go func() {
		defer close(r.ended)
		r.outcome, r.err = n.Run(ctx, request, func(e protocol.Event) {
			r.seen.Lock()
			defer r.seen.Unlock()
			if r.outputs = e.AddTo(r.outputs); e.Progress != nil {
				r.progress, r.waited = *e.Progress, r.waited || e.Progress.Wait != protocol.Wait{}
				r.yielded = r.yielded || inLine(r.progress) && r.progress.Done > 0
			}
		})
	}()
	n.Cleanup(func() { <-r.ended })
	return r
}

// until waits for the cell to show some progress.
func (r *run) until(what string, shows func(protocol.Progress) bool) *run {
	r.Helper()
	r.await(what, func() bool {
		select {
		case <-r.ended:
			r.Fatalf("the cell ended before %s: %s", what, r.text())
		default:
		}
		r.seen.Lock()
		defer r.seen.Unlock()
		return shows(r.progress)
	})
	return r
}

func stepping(p protocol.Progress) bool { return p.Done > 0 && p.Wait == protocol.Wait{} }
func inLine(p protocol.Progress) bool   { return p.Wait.Place > 0 && !p.Wait.Same }
func joined(p protocol.Progress) bool   { return p.Wait.Same }

// text waits for the end, and returns all that the cell said.
func (r *run) text() (text string) {
	<-r.ended
	for _, o := range r.outputs {
		text += o.Text + "\n"
	}
	if r.err != nil {
		text += r.err.Error()
	}
	return text
}

func (r *run) ends(failed bool, words string) *run {
	r.Helper()
	if text := r.text(); r.outcome.Failed != failed || r.outcome.Interrupted || !strings.Contains(text, words) {
		r.Errorf("the cell gives %+v and %.500q; want %q", r.outcome, text, words)
	}
	return r
}

func (r *run) succeeds() *run        { r.Helper(); return r.ends(false, "") }
func (r *run) fails(why string) *run { r.Helper(); return r.ends(true, why) }
