package browsertest

import (
	"archive/zip"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
)

// share chooses an item of the Share menu.
func (p *tab) share(label string) {
	p.Helper()
	p.press("Share")
	p.click(fmt.Sprintf(`all("#share-menu button").find((b) => b.querySelector("span span").textContent === %q)`, label))
}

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
	page := save("page.html", func() { p.share("HTML page") })
	bundle := save("study.zip", func() {
		p.await(`button("Share")`)
		value[any](p, `button("Share").focus() ?? null`)
		p.keys("Enter")
		p.await(`document.activeElement.innerText.startsWith("HTML page")`)
		p.keys("Tab")
		p.await(`document.activeElement.innerText.startsWith("Bundle\n")`)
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

func TestABundleWithItsDataRunsElsewhere(t *testing.T) {
	chromium := startBrowser(t)
	s := serveNotebook(t, cells(`data = load_data("pets")`+"\n"+`m = train(build_model(lambda x: nn.dense(nn.flatten(x), 2), data), data)`))
	pets, err := zip.OpenReader(homePets(t))
	must(t, err)
	defer pets.Close()
	must(t, os.CopyFS(s.folder, pets))
	p := openTab(chromium, t, s.address)
	p.press("Run all")
	p.await(`cell(0).matches(".done")`)

	p.download(func() { p.share("Bundle") })
	p.await(`/^pets is left out.*with its data/.test(text("#share-lacks li"))`)
	p.checkLabels()
	p.screenshot("share-lacks")
	p.press("Close")
	_, content := p.download(func() { p.share("Bundle with its data") })
	p.await(`button("Share") && !document.querySelector("#share-lacks li") && !all("dialog").length`)
	p.close()

	bundle := filepath.Join(t.TempDir(), "study.zip")
	must(t, os.WriteFile(bundle, content, 0o666))
	p = openTab(chromium, t, serve(t, bundle).address)
	p.press("Run all")
	p.await(`/train: a stored result/.test(cell(0).textContent) && cell(0).matches(".done")`)
}
