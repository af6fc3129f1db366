package browsertest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"pith/backend/internal/store"
)

// openShakyTab opens a tab whose connection the test will break.
func openShakyTab(browser context.Context, t testing.TB, address *url.URL) *tab {
	p := openTab(browser, t, address)
	p.mu.Lock()
	p.outage = true
	p.mu.Unlock()
	p.await(`all(".cell .cm-content").length > 0`)
	return p
}

// toFront makes a tab the one that is seen.
func (p *tab) toFront() *tab {
	p.Helper()
	_, err := chromedp.Call(p.ctx, page.BringToFront, struct{}{})
	must(p.TB, err)
	return p
}

// typeAt presses a key such as Home in a cell, and then types.
func (p *tab) typeAt(cell int, key, text string) {
	p.Helper()
	p.toFront().click(fmt.Sprintf(`cell(%d).querySelector(".cm-content")`, cell))
	p.keys(key)
	for _, letter := range text {
		_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: string(letter)})
		must(p.TB, err)
	}
}

func (s *served) awaitFile(want string) {
	s.t.Helper()
	if !eventually(func() bool { return s.read("my notes.pith.md") == want }) {
		s.t.Fatalf("the file holds %q, not %q", s.read("my notes.pith.md"), want)
	}
}

// awaitCells waits until the file and some tabs hold the same cells.
func (s *served) awaitCells(tabs []*tab, sources ...string) {
	s.t.Helper()
	s.awaitFile(cells(sources...))
	for _, p := range tabs {
		p.toFront().expectSources(strings.Join(sources, "|"))
	}
}

// restart stops the server, and starts another at its address.
func (s *served) restart(meanwhile func()) *served {
	s.stop()
	meanwhile()
	return serve(s.t, s.folder, "--addr", s.address.Host, "--token", s.address.Query().Get("token"))
}

func TestTwoTabsLoseNoText(t *testing.T) {
	chromium := startBrowser(t)
	s := serveNotebook(t, cells("# -", "# b"))
	network := newRelay(s)
	near, far := openShakyTab(chromium, t, s.address), openShakyTab(chromium, t, network.address)
	both := []*tab{near, far}

	// Both type in one cell: first with nothing getting through, and then key by key.
	network.hold(true, true)
	near.typeAt(0, "Home", "#é")
	far.typeAt(0, "End", "ü")
	network.hold(false, false)
	s.awaitCells(both, "#é# -ü", "# b")
	for i := range 10 {
		near.write(fmt.Sprint(i))
		far.write(string(rune('A' + i)))
	}
	first := "#é0123456789# -üABCDEFGHIJ"
	s.awaitCells(both, first, "# b")

	// One deletes the cell that the other is typing in.
	network.hold(true, true)
	far.typeAt(1, "End", "1")
	near.toFront().click(`cell(1).querySelector("[aria-label^=Delete]")`)
	s.awaitCells(both[:1], first)
	network.hold(false, false)
	s.awaitCells(both, first, "# b1")

	// A key reaches the server but its echo is lost, and the next is typed with no connection.
	network.hold(false, true)
	far.write("2")
	s.awaitCells(nil, first, "# b12")
	network.cut()
	far.write("3")
	near.typeAt(1, "Home", "#")
	network.hold(false, false)
	s.awaitCells(both, first, "## b123")

	// Both type while there is no server.
	s = s.restart(func() {
		near.typeAt(1, "Home", "# near ")
		far.typeAt(1, "End", " far")
	})
	s.awaitCells(both, first, "# near ## b123 far")
}

func TestEveryPointIsShownOnce(t *testing.T) {
	chromium := startBrowser(t)
	s := serveNotebook(t, cells(`data = synthetic_data((1, 28, 28), 4, 1024)`+"\n"+`m = train(build_model("lenet", data), data, epochs=10000, batch=256)`), "--threads", "1")
	network := newRelay(s)
	const rows = `Number(all(".charts")[0]?.dataset.rows ?? 0)`
	grows := func(p *tab) { p.toFront().await(rows+" > %v", value[float64](p, rows)) }

	p := openShakyTab(chromium, t, network.address)
	p.press("Run all")
	grows(p)
	p.do(chromedp.Reload())
	p.await(rows + " > 0")
	network.hold(false, true)
	second := openShakyTab(chromium, t, s.address)
	grows(second)
	network.cut()
	network.hold(false, false)
	p.toFront().await(rows+" > %v", value[float64](second, rows))
	p.press("Interrupt")
	p.await(`cell(0).matches(".interrupted")`)

	// The stored curve has each step once, and every view has as many points, before and after a restart.
	var stored int
	s = s.restart(func() {
		results, err := store.Open(s.folder)
		must(t, err)
		manifest, err := results.Manifest(filepath.Join(s.folder, "my notes.pith.md"))
		must(t, err)
		for _, output := range manifest.Cells[0].Outputs {
			if epochs := output.Table.Column("epoch"); epochs != nil {
				for step, epoch := range epochs.Numbers {
					if stored++; epoch != float64(step+1)/4 {
						t.Fatalf("point %d is at epoch %v", step, epoch)
					}
				}
			}
		}
		for _, view := range []*tab{p, second} {
			view.toFront().await(rows+" === %d", stored)
		}
	})
	second.await(`button("Run all") && `+rows+" === %d", stored)
	second.do(chromedp.Reload())
	second.await(`cell(0).matches(".interrupted") && `+rows+" === %d", stored)
}

func TestAChangeOnDiskIsNeverOverwrittenUnseen(t *testing.T) {
	chromium := startBrowser(t)
	s := serveNotebook(t, cells("print(6 * 7)", "# b"))
	file := filepath.Join(s.folder, "my notes.pith.md")
	save := func(text string) {
		must(t, os.WriteFile(file+".new", []byte(text), 0o666))
		must(t, os.Rename(file+".new", file))
	}
	network := newRelay(s)
	p := openShakyTab(chromium, t, network.address)
	p.press("Run all")
	p.await(`text(".printed") === "42" && all(".cell.done").length === 2`)

	// The tab types before it has heard of the change, and the cell keeps its output.
	network.hold(true, true)
	save(cells("# new", "print(6 * 7)", "# b, theirs"))
	p.typeAt(1, "Home", "#")
	witness := dialSocket(s)
	witness.until(func() bool { return len(witness.Blocks) == 3 })
	network.hold(false, false)
	s.awaitCells([]*tab{p}, "# new", "print(6 * 7)", "## b, theirs")
	p.await(`cell(1).querySelector(".printed")`)

	// With edits that are not saved, the file is left alone until the person has chosen. The new one leaves a fence open.
	must(t, os.Remove(file))
	p.typeAt(0, "End", " mine")
	const theirs = "\uFEFFWords\r\n\r\n~~~~Starlark\r\n# c"
	p.await(`/deleted/.test(text(".banner"))`)
	save(theirs)
	p.await(`/while you were editing/.test(text(".banner"))`)
	if got := s.read("my notes.pith.md"); got != theirs {
		t.Fatalf("the file holds %q", got)
	}
	p.press("Load the file")
	p.expectSources("# c")
	p.await(`/Line 3 .* never closed/.test(text(".banner"))`)
	p.typeAt(0, "End", "d")
	s.awaitFile(theirs + "d")
}
