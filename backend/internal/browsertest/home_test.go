package browsertest

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// homeNames is an expression for the notebooks that the home page shows.
const homeNames = `texts("#notebooks .name").sort().join()`

// homeTab is openTab for a page whose requests are meant to be refused, which the console reports as errors.
func homeTab(browser context.Context, t *testing.T, address *url.URL) *tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(browser)
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 860)))
	var watching sync.WaitGroup
	console := chromedp.Console(ctx)
	watching.Go(func() {
		refusal := regexp.MustCompile(`status of (400|404|409|422)|^WebSocket connection to '.*/shared/`)
		for message, err := range console {
			if err == nil && !refusal.MatchString(message.Text) {
				t.Errorf("the console says: %v", message)
			}
		}
	})
	t.Cleanup(func() {
		cancel()
		watching.Wait()
	})
	p := &tab{TB: t, ctx: ctx}
	p.do(chromedp.Navigate(address.String()))
	return p
}

// homeDrop drags files from the desktop onto the page.
func (p *tab) homeDrop(files ...string) {
	p.Helper()
	for _, kind := range []input.DispatchDragEventType{input.DispatchDragEventTypeDragEnter, input.DispatchDragEventTypeDragOver, input.DispatchDragEventTypeDrop} {
		if kind == input.DispatchDragEventTypeDrop {
			p.await(`/Drop to upload/.test(text(".drop"))`)
			p.screenshot("home-drop")
		}
		_, err := chromedp.Call(p.ctx, input.DispatchDragEvent, input.DispatchDragEventParams{
			Type: kind, X: 400, Y: 300, Data: &input.DragData{Items: []*input.DragDataItem{}, Files: files, DragOperationsMask: 1},
		})
		must(p.TB, err)
	}
}

// homePets returns a zip file of two classes of ten pictures.
func homePets(t *testing.T) string {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for i := range 20 {
		entry, err := archive.Create(fmt.Sprintf("pets/%s/%d.png", []string{"cat", "dog"}[i%2], i))
		must(t, err)
		picture := image.NewGray(image.Rect(0, 0, 8, 8))
		picture.Pix[i] = 255
		must(t, png.Encode(entry, picture))
	}
	must(t, archive.Close())
	file := filepath.Join(t.TempDir(), "pets.zip")
	must(t, os.WriteFile(file, content.Bytes(), 0o666))
	return file
}

func TestTheHomePage(t *testing.T) {
	chromium := startBrowser(t)
	s := serveNotebook(t, "# Field notes\n\n"+cells(`export(table([{"x": 6 * 7}]), "answer.csv")`), "--base-path", "/lab")
	open := openTab(chromium, t, s.address)
	open.press("Run all")
	open.await(`all("a[download]").length > 0`)

	p := homeTab(chromium, t, s.address.JoinPath("../../"))
	p.await(`text("#notebooks small") === "Field notes" && /now|ago/.test(text("#notebooks time")) && all(".examples li").length >= 7`)
	p.checkLabels()
	if _, content := p.download(func() { p.press("Download answer.csv") }); !strings.Contains(string(content), "42") {
		t.Errorf("the export is %q", content)
	}

	// By mouse.
	p.press("Appearance")
	p.press("Light")
	p.await(`document.documentElement.dataset.theme === "light"`)
	p.press("Appearance")
	p.press("System")
	p.press("Duplicate my notes.pith.md")
	p.await(homeNames + ` === "my notes,my notes-copy"`)
	p.press("Rename my notes.pith.md")
	p.retype("my notes-copy")
	p.press("Rename")
	p.await(`/already a notebook named/.test(text("#rename-error"))`)
	p.screenshot("home-rename")
	p.checkLabels()

	// By keyboard.
	value[bool](p, `!all("#rename input")[0].focus()`)
	p.retype("Vögel")
	p.keys("Enter")
	p.await(homeNames + ` === "Vögel,my notes-copy" && /Vögel/.test(document.activeElement.textContent)`)
	open.await(`text(".crumb") === "Vögel.pith.md" && all("a[download]").length > 0`)
	p.keys("/")
	p.write("copy")
	p.await(homeNames + ` === "my notes-copy" && texts(".unmatched").length === 2`)
	p.keys("Enter", "Tab", "Tab", "Tab", "Enter")
	p.await(homeNames + ` === "" && document.activeElement.textContent === "Undo"`)
	p.keys("Enter")
	p.await(homeNames + ` === "my notes-copy" && /Restored/.test(text(".notice"))`)
	p.keys("/", "Backspace")
	p.press("Delete my notes-copy.pith.md")
	p.click(`all("#deleted summary")[0]`)
	p.screenshot("home-deleted")
	p.press("Restore my notes-copy.pith.md")
	p.await(homeNames + ` === "Vögel,my notes-copy" && all("#deleted").length === 0`)

	p.click(`all("#new input")[0]`)
	p.write(".x")
	p.keys("Enter")
	p.await(`/does not start with a dot/.test(text("#new-error"))`)
	p.retype("fresh")
	p.press("New notebook")
	p.await(`text(".prose h1") === "fresh"`)
	p.click(`all("a.brand")[0]`)
	p.click(`all(".examples button").at(-1)`)
	p.await(`/PaddleSlim/.test(text(".prose h1")) && location.pathname === "/lab/notebook/paddleslim.pith.md"`)
}

func TestUploads(t *testing.T) {
	chromium := startBrowser(t)
	s := serve(t, t.TempDir())
	p := homeTab(chromium, t, s.address)
	desktop := t.TempDir()
	for name, content := range map[string]string{"theirs.pith.md": cells("1"), "broken.onnx": "<html>"} {
		must(t, os.WriteFile(filepath.Join(desktop, name), []byte(content), 0o666))
	}

	// The button opens the system's dialog, which the test stands in for.
	p.await(`button("Upload")?.onclick`)
	value[bool](p, `!(document.getElementById("chooser").onclick = (event) => (event.preventDefault(), window.asked = true), button("Upload").focus())`)
	p.keys("Enter")
	p.await(`window.asked`)
	p.do(chromedp.SetUploadFiles("#chooser", []string{filepath.Join(desktop, "theirs.pith.md")}))
	p.await(`button("Open it") && ` + homeNames + ` === "theirs"`)

	p.homeDrop(filepath.Join(desktop, "broken.onnx"), desktop, homePets(t))
	p.await(`text(".upload code") === 'data = load_data("pets")' && /20 files/.test(text("#files")) && !all(".drop").length`)
	p.await(`/It is a web page.*This is a folder/.test(text(".upload.failed p"))`)
	p.checkLabels()
	p.screenshot("home-uploads")
	p.press("New notebook with it")
	p.press("Run all")
	p.await(`cell(0).matches(".done") && /dog/.test(text(".outputs"))`)
}

func TestTheShareMenu(t *testing.T) {
	chromium := startBrowser(t)
	text := "# Shown\n\n" + cells(`export(table([{"x": 6 * 7}]), "answer.csv")`)
	s := serveNotebook(t, text, "--base-path", "/lab")
	owner := homeTab(chromium, t, s.address)
	owner.press("Share")
	owner.await(`document.activeElement.closest("#share-menu")`)
	owner.screenshot("share-menu")
	owner.checkLabels()
	owner.keys("End", "Enter")
	owner.await(`document.activeElement.textContent === "Create link"`)
	owner.keys("Enter")
	owner.await(`document.activeElement.textContent === "Copy" && /loopback/.test(text(".caution"))`)
	owner.keys("Enter")
	owner.await(`text(".share .news").startsWith("Copied")`)
	owner.screenshot("share-link")
	owner.checkLabels()
	link, err := url.Parse(value[string](owner, `all("#share-address")[0].value`))
	must(t, err)
	owner.keys("Escape")
	owner.await(`document.activeElement.textContent === "Share"`)

	// The reader's tab shares the owner's cookies, and is read-only all the same.
	reader := homeTab(chromium, t, link)
	reader.await(`text(".prose h1") === "Shown" && text(".read-only") && !button("Share") && !button("Run all")`)
	owner.do(chromedp.Reload())
	owner.press("Run all")
	reader.await(`all("a[download]").length > 0`)
	reader.screenshot("share-reader")
	if _, content := reader.download(func() { reader.click(`all("a[download]")[0]`) }); string(content) != s.read("answer.csv") {
		t.Errorf("the reader downloads %q", content)
	}

	owner.toFront()
	for label, want := range map[string]struct{ name, holds string }{
		"HTML page": {"my notes.html", "Shown</h1>"}, "Bundle": {"my notes.zip", "pith-bundle.json"}, "Notebook file": {"my notes.pith.md", text},
	} {
		if name, content := owner.download(func() { owner.share(label) }); name != want.name || !strings.Contains(string(content), want.holds) {
			t.Errorf("%s gives %s, of %d bytes", label, name, len(content))
		}
	}

	owner.share("Read-only link…")
	owner.press("Revoke link")
	owner.await(`button("Create link")`)
	reader.await(`/revoked/.test(text(".banner"))`)

	owner.press("Done")
	must(t, os.Remove(filepath.Join(s.folder, "my notes.pith.md")))
	owner.share("Notebook file")
	owner.await(`/There is no my notes.pith.md/.test(text("#share-failure"))`)
}
