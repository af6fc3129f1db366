package browsertest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// expectSources waits until the cells show that text, joined by bars.
func (p *tab) expectSources(want string) {
	p.Helper()
	p.await(`all(".cell .cm-content").map((c) => [...c.children].map((l) => l.querySelector(".cm-placeholder") ? "" : l.textContent).join("\n")).join("|") === %q`, want)
}

func (p *tab) expectSaved(s *served, want string) {
	p.Helper()
	var got string
	// Until the page has drawn an edit, its "Saved" is that of the one before.
	if !eventually(func() bool {
		p.await(`text(".save") === "Saved"`)
		got = s.read("my notes.pith.md")
		return got == want
	}) {
		p.Fatalf("the file holds\n%s\nand not\n%s", got, want)
	}
}

func TestEditing(t *testing.T) {
	chromium := startBrowser(t)
	const head = "---\npith: 1\n---\n"
	s := serveNotebook(t, head+"# Notes\n\n"+cells("a = 1", "print(a + 1)"), "--base-path", "/lab/pith")
	p := openTab(chromium, t, s.address)

	// An error is marked on its line, and the mark goes when the cell is edited.
	p.click(`cell(0).querySelector(".cm-content")`)
	p.retype("a = 1\nb = a +* 2\nc = 3")
	p.press("Run all")
	p.await(`text(".error-line") === "b = a +* 2" && text(".error strong") === "Error on line 2" && button("Run all") && !cell(1).matches(".done")`)
	p.screenshot("error")
	p.click(`cell(0).querySelector(".cm-content")`)
	p.retype("a = 20")
	p.await(`all(".error-line").length === 0 && cell(0).matches(".stale")`)

	// Shift-Enter runs and moves on, and adds a cell at the end.
	p.shiftEnter()
	p.await(`cell(1).contains(document.activeElement)`)
	p.shiftEnter()
	p.await(`text(".printed") === "21" && cell(2)?.contains(document.activeElement)`)
	p.do(chromedp.KeyEvent("total = a * 1000 + 234"))
	p.expectSources("a = 20|print(a + 1)|total = a * 1000 + 234")
	p.expectSaved(s, head+"# Notes\n\n"+cells("a = 20", "print(a + 1)", "total = a * 1000 + 234"))

	// Editors and outputs stay with their cells when those move or go.
	p.click(`cell(1).querySelector("[aria-label='Move down']")`)
	p.expectSources("a = 20|total = a * 1000 + 234|print(a + 1)")
	p.await(`cell(2).querySelector(".printed") && !cell(1).querySelector(".output")`)
	p.click(`cell(0).querySelector("[aria-label=Delete]")`)
	p.expectSources("total = a * 1000 + 234|print(a + 1)")
	p.await(`cell(1).matches(".stale")`)
	p.click(`cell(0).querySelector("[aria-label=Delete]")`)
	p.expectSources("print(a + 1)")
	p.press("Undo")
	p.expectSources("total = a * 1000 + 234|print(a + 1)")
	p.press("Undo")
	p.expectSources("a = 20|total = a * 1000 + 234|print(a + 1)")
	p.await(`all(".block.stale").length === 0`)

	// Prose is edited in place, and nothing in it acts.
	const prose = "## Mine\n\n</div><script>window.acted = true</script>\n\n![alt](http://pictures.test/a.png) **end**"
	p.click(`all(".prose h1")[0]`, chromedp.ClickCount(2))
	p.await(`document.activeElement.ariaLabel === "Text"`)
	p.retype(prose)
	p.shiftEnter()
	p.await(`text(".prose h2") === "Mine" && text(".prose strong") === "end" && !window.acted`)
	p.expectSaved(s, head+prose+"\n\n"+cells("a = 20", "total = a * 1000 + 234", "print(a + 1)"))

	// A change from outside arrives, and the caret stays in its cell.
	p.click(`cell(2).querySelector(".cm-content")`)
	file := filepath.Join(s.folder, "my notes.pith.md")
	must(t, os.WriteFile(file+".new", []byte(head+cells("a = 20", "print(a + 1)")), 0o666))
	must(t, os.Rename(file+".new", file))
	p.expectSources("a = 20|print(a + 1)")
	p.await(`cell(1).contains(document.activeElement)`)

	// What is typed while the server is down is saved when it is back.
	p.mu.Lock()
	p.outage = true
	p.mu.Unlock()
	s.stop()
	p.await(`text(".save") === "Reconnecting…" && !button("Run all") && /does not answer/.test(text(".banner"))`)
	p.do(chromedp.KeyEvent(" # offline"))
	p.screenshot("offline")
	s = serve(t, s.folder, "--base-path", "/lab/pith", "--addr", s.address.Host, "--token", s.address.Query().Get("token"))
	p.expectSaved(s, head+cells("a = 20", "print(a + 1) # offline"))

	// A conflict is shown, and settled.
	must(t, os.Remove(file))
	p.await(`text(".save") === "Not saved" && /deleted/.test(text(".banner"))`)
	p.press("Keep my version")
	p.expectSaved(s, head+cells("a = 20", "print(a + 1) # offline"))
}

func TestControlsAndOutputs(t *testing.T) {
	chromium := startBrowser(t)
	s := serveNotebook(t, "# Outputs\n\n[Top](#outputs)\n\n## Keys\n\n## Block menu\n\n"+cells(
		strings.Join([]string{
			`n = param("n", 3, min=1, max=9)`, `arch = param("arch", "b", choices=["a", "b", "c"])`,
			`flip = param("flip", False)`, `name = param("name", "x")`, `rate = param("rate", 0.5)`,
		}, "\n"),
		`print("<b>", n, arch, flip, name, rate)`,
		`tensor([[1.5, -2, 3], [4, 5, 6]])`,
		"check(True, \"holds\")\ncheck(False, \"<i>does not</i>\", points=2)",
	))
	p := openTab(chromium, t, s.address)
	p.press("Run all")
	p.await(`text(".printed") === "<b> 3 b False x 0.5" && all("select")[0].value === "b"`)
	p.await(`text(".grid td") === "0|1.5|-2|3|1|4|5|6" && /Passed: holds.*Failed: <i>does not<\/i>/s.test(text(".check"))`)

	p.click(`all("input[type=checkbox]")[0]`)
	p.click(`all("input[type=text]")[0]`)
	p.retype("a b")
	value[bool](p, `!all("select")[0].focus()`)
	p.do(chromedp.KeyEvent(kb.ArrowDown))
	value[bool](p, `!all("input[type=number]")[0].focus()`)
	p.retype("7")
	p.do(chromedp.KeyEvent(kb.Enter))
	p.await(`all(".chosen button").length === 4 && all(".block.stale").length === 2`)
	p.screenshot("outputs")
	p.press("Run all")
	p.await(`text(".printed") === "<b> 7 c True a b 0.5" && all(".block.cell.done:not(.stale)").length === 4`)
	p.press("Top") // The page goes on working after a link within it.
	p.await(`location.hash === "#prose-outputs" && document.querySelector(":target")?.tagName === "H1"`)
	p.keys("?") // A heading does not pass for the part of the page that has its name.
	p.await(`all("dialog").length === 1`)
	p.keys("Escape")
	p.click(`cell(0).querySelector("[popovertarget=block-menu]")`)
	p.await(`button("Cut")`)
	p.keys("Escape")
	p.press("n = 7")
	p.await(`all("input[type=number]")[0].value === "3" && all(".block.stale").length === 2`)
}

func TestAPageOfAnotherBuildReloads(t *testing.T) {
	chromium := startBrowser(t)
	p := openTab(chromium, t, serveNotebook(t, cells("1")).address)
	p.await(`button("Run all")`)
	// The next load, and only that one, takes itself for an older build.
	_, err := chromedp.Call(p.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: `
		sessionStorage.loads = Number(sessionStorage.loads ?? 0) + 1;
		if (sessionStorage.loads === "1") addEventListener("DOMContentLoaded", () => document.documentElement.dataset.build = "older");
	`})
	must(t, err)
	p.do(chromedp.Reload())
	p.await(`sessionStorage.loads === "2" && button("Run all")`)
}
