package browsertest

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestANotebookLeavesAsAPageAndAsABundle(t *testing.T) {
	const class = `<img src=x onerror=alert(1)>`
	chromium := startBrowser(t)
	s := serveNotebook(t, "# Shared\n\n"+cells(
		"data = load_data('fashion-mini').sample(train=100, val=50)\nm = train(build_model('lenet', data), data, epochs=3, batch=20)\nm",
		"show(evaluate(m, data))\nexport(m, 'm.onnx')\ntable([{'class': '"+class+"'}])"))
	p := openTab(chromium, t, s.address)
	p.press("Run all")
	p.await(`cell(1).matches(".done")`)
	save := func(name string, act func()) string {
		_, content := p.download(act)
		file := filepath.Join(t.TempDir(), name)
		must(t, os.WriteFile(file, content, 0o666))
		return file
	}
	page := save("page.html", func() {
		p.press("Share")
		p.click(`all("#share-menu button").find((b) => b.innerText.startsWith("HTML page"))`)
	})
	bundle := save("study.zip", func() {
		p.await(`button("Share")`)
		value[any](p, `button("Share").focus() ?? null`)
		p.keys("Enter")
		p.await(`all("#share-menu button:enabled").length > 1`)
		for !value[bool](p, `document.activeElement.innerText.startsWith("Bundle\n")`) {
			p.keys("Tab")
		}
		p.keys("Enter")
	})

	// The tab still fails the test if the page asks for anything, or breaks its own policy.
	p.offline = true
	p.do(chromedp.Navigate((&url.URL{Scheme: "file", Path: page}).String()))
	p.await(`text("h1") === "Shared" && points() > 1 && all(".output.graph svg").length > 0 && all(".output.confusion").length === 1`)
	p.await(`document.scripts.length === 0 && texts("td").includes(%q) && getComputedStyle(all(".source")[0]).whiteSpace === "pre-wrap"`, class)
	p.screenshot("exported")
	p.close()
	s.stop()

	p = openTab(chromium, t, serve(t, bundle).address)
	p.await(`cell(1)?.matches(".done") && all(".block.stale").length === 0 && texts("td").includes(%q)`, class)
	if _, model := p.download(func() { p.click(`all("a[download]")[0]`) }); string(model) != s.read("m.onnx") {
		t.Error("the bundle's model is not the one that was exported")
	}
	p.press("Run all")
	p.await(`/train: a stored result/.test(cell(0).textContent) && all(".block.cell.done").length === 2`)
}
