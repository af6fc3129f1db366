package browsertest

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"pith/notebooks"
)

func TestTheTour(t *testing.T) {
	chromium := startBrowser(t)
	s := serve(t, t.TempDir(), "--threads", "1") // Many cores could finish between two updates.
	p := openTab(chromium, t, s.address)
	p.await(`location.search === "" && button("Open the tour")`)
	p.screenshot("home")
	p.press("Open the tour")
	p.await(`text(".prose h1") === "A tour of Pith" && button("Run all")`)

	p.screenshot("tour")

	// The page keeps its own record, so that nothing depends on how often this test gets to look.
	value[bool](p, `!(window.lengths = new Set(), new MutationObserver(() => {
		if (points() > 0) lengths.add(points());
	}).observe(document.body, {childList: true, subtree: true, characterData: true}))`)
	p.press("Run all")
	p.await(`points() > 0 || all(".block.failed").length > 0`)
	p.screenshot("tour-running")
	p.await(`all(".block.failed").length > 0 || all(".block.cell").every((c) => c.matches(".done"))`)
	p.await(`all(".block.failed").length > 0 || all("a[download]").length > 0`)
	p.screenshot("tour-end")
	if failure := value[string](p, `text(".output.error")`); failure != "" {
		t.Fatal(failure)
	}
	if lengths := value[[]int](p, "[...lengths]"); len(lengths) < 2 || lengths[0] >= slices.Max(lengths) {
		t.Errorf("the curve should grow; its lengths were %v", lengths)
	}
	p.await(`all(".plot .label").length >= 2 && /Passed/.test(text(".output.check")) && /cpu/i.test(text(".device"))`)

	p.click(`all(".plot .label")[0].closest(".outputs").querySelector("table")`)
	p.screenshot("tour-compare")

	table := value[[][]string](p, `all("table").map((t) => [...t.rows].map((r) => [...r.cells].map((c) => c.innerText))).find((t) => t[2]?.[0] === "int8")`)
	number := func(row int, heading string) float64 {
		column := slices.IndexFunc(table[0], func(name string) bool { return strings.Contains(name, heading) })
		if column < 0 {
			t.Fatalf("there is no %s in %q", heading, table)
		}
		v, err := strconv.ParseFloat(strings.ReplaceAll(table[row][column], ",", ""), 64)
		must(t, err)
		return v
	}
	if table[1][0] != "float" || number(1, "top1") < 75 || number(2, "top1") < 75 || number(2, "bytes") > number(1, "bytes")/3 || number(2, "latency") <= 0 {
		t.Errorf("the table is %q", table)
	}

	exported := s.read("lenet-int8.onnx")
	if name, got := p.download(func() { p.click(`all("a[download]")[0]`) }); name != "lenet-int8.onnx" || string(got) != exported {
		t.Fatalf("%d bytes were downloaded as %s, of %d", len(got), name, len(exported))
	}
	if float64(len(exported)) != number(2, "bytes") {
		t.Errorf("the file has %d bytes, and the table is %q", len(exported), table)
	}
	if tour, err := notebooks.FS.ReadFile("tour.pith.md"); err != nil || s.read("tour.pith.md") != string(tour) {
		t.Error("running the tour changed its file")
	}

	// A new server shows the same outputs, and has not started a worker for it.
	const shown = `all(".outputs").map((o) => o.textContent + all(".curve").map((c) => c.getAttribute("points"))).join()`
	before := value[string](p, shown)
	p.close()
	s.stop()
	p = openTab(chromium, t, serve(t, s.folder, "--open", "tour.pith.md").address)
	p.await(`all("a[download]").length > 0 && all(".block.stale, .memory").length === 0`)
	if after := value[string](p, shown); after != before {
		t.Errorf("the outputs were\n%s\nand are now\n%s", before, after)
	}
}

func TestARunOutlivesItsTabUntilInterrupted(t *testing.T) {
	chromium := startBrowser(t)
	s := serveNotebook(t, cells(
		"data = load_data(\"fashion-mini\")\nprint('tall\\n' * 40)\nshow(data)\nshow(build_model(\"lenet\", data))\nm = train(build_model(\"lenet\", data), data, epochs=2000)", "print(6 * 7)"), "--threads", "1")
	p := openTab(chromium, t, s.address)
	p.press("Run all")
	p.await(`points() > 0 && cell(1).matches(".queued") && / · .* left/.test(text(".run-state"))`)
	p.await(`all("progress")[0].getBoundingClientRect().bottom <= innerHeight`)
	const reached = `Number(all("progress")[0].value)`
	before := value[float64](p, reached)
	p.close()

	p = openTab(chromium, t, s.address)
	p.await(`cell(0).matches(".running") && points() > 0 && `+reached+` > %v`, before)
	p.press("Interrupt")
	p.await(`cell(0).matches(".interrupted") && !cell(1).matches(".queued, .done") && points() > 0`)
	p.click(`cell(1).querySelector(".tool.main")`)
	p.await(`texts(".printed").at(-1) === "42"`)
}
