package browsertest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	// These are built by a command, so go test would otherwise reuse its result after they change.
	_ "pith/app"
	_ "pith/backend/internal/server"
	_ "pith/notebooks"
	_ "pith/static"

	"pith/backend/internal/testenv"
)

// buildFolder holds the program that the tests share.
var (
	buildFolder string
	buildOnce   sync.Once
)

func TestMain(m *testing.M) {
	var err error
	if buildFolder, err = os.MkdirTemp("", "pith-browsertest"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildFolder)
	m.Run()
	stopChromium()
}

// program builds pith with a fresh page. An overlay puts the page in static/built, so the source tree is not written.
func program(t testing.TB) string {
	t.Helper()
	pith := filepath.Join(buildFolder, "pith")
	buildOnce.Do(func() {
		wasm, overlayFile := filepath.Join(buildFolder, "app.wasm"), filepath.Join(buildFolder, "overlay.json")
		testenv.Run(t, "env", "GOOS=js", "GOARCH=wasm", "go", "build", "-ldflags=-s -w", "-o", wasm, "pith/wasm")
		goroot := strings.TrimSpace(string(testenv.Run(t, "go", "env", "GOROOT")))
		built := filepath.Join(testenv.Root(t), "static", "built")
		overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
			filepath.Join(built, "app.wasm"):     wasm,
			filepath.Join(built, "wasm_exec.js"): filepath.Join(goroot, "lib", "wasm", "wasm_exec.js"),
		}})
		must(t, err)
		must(t, os.WriteFile(overlayFile, overlay, 0o666))
		testenv.Run(t, "go", "build", "-overlay", overlayFile, "-ldflags=-s -w", "-o", pith, "pith/backend/cmd/pith")
	})
	return pith
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// served is a running pith serve.
type served struct {
	t       testing.TB
	folder  string
	command *exec.Cmd
	// address is the one that it printed, with the token.
	address *url.URL
}

func serve(t testing.TB, folder string, flags ...string) *served {
	t.Helper()
	s := &served{t: t, folder: folder}
	s.command = exec.Command(program(t), append([]string{"serve", folder, "--no-browser", "--addr", "127.0.0.1:0", "--device", "cpu"}, flags...)...)
	s.command.Stderr = t.Output()
	printed, err := s.command.StdoutPipe()
	must(t, err)
	must(t, s.command.Start())
	t.Cleanup(s.stop)
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "http://") {
			s.address, err = url.Parse(line)
			must(t, err)
			return s
		}
	}
	t.Fatal("pith serve printed no address")
	return nil
}

// serveNotebook serves a new folder with one notebook, and has it opened.
func serveNotebook(t testing.TB, text string, flags ...string) *served {
	t.Helper()
	folder := t.TempDir()
	must(t, os.WriteFile(filepath.Join(folder, "my notes.pith.md"), []byte(text), 0o666))
	return serve(t, folder, append(flags, "--open", "my notes.pith.md")...)
}

// stop is Ctrl-C.
func (s *served) stop() {
	if s.command.ProcessState == nil {
		must(s.t, s.command.Process.Signal(os.Interrupt))
		if err := s.command.Wait(); err != nil {
			s.t.Errorf("pith serve ended with %v", err)
		}
	}
}

func (s *served) read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(filepath.Join(s.folder, name))
	must(s.t, err)
	return string(text)
}

func cells(sources ...string) string {
	return "```starlark\n" + strings.Join(sources, "\n```\n\n```starlark\n") + "\n```\n"
}
