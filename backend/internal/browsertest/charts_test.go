package browsertest

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v14/arrow/ipc"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// chartsMillion is a million noisy points below 3, with a spike of one step.
const chartsMillion = `n = 1000000
loss = [2 - i / 6e5 + i * i % 1009 / 1100 for i in range(n)]
loss[654321] = 4.25
t = table({"step": range(n), "loss": loss})
plot(t)`

// chartsSpike is true if the highest point of a line stands alone, far above all the others.
const chartsSpike = `((ys) => ys.length > 100 && ys.length < 2000 && ys[1] - ys[0] > 20)([...all(%q)[0].points].map((p) => p.y).sort((a, b) => a - b))`

// chartsMouse sends a mouse event at shares of the width and the height of an element.
func (p *tab) chartsMouse(kind input.DispatchMouseEventType, element string, across, down float64, options ...chromedp.MouseOption) {
	p.Helper()
	at := value[[]float64](p, fmt.Sprintf(`[%s].flatMap((e) => {
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		return [box.x + box.width * %g, box.y + box.height * %g];
	})`, element, across, down))
	p.do(chromedp.MouseEvent(kind, at[0], at[1], options...))
}

func (p *tab) chartsDrag(element string, from, to float64) {
	p.Helper()
	p.chartsMouse(input.DispatchMouseEventTypeMousePressed, element, from, 0.5, chromedp.ButtonLeft, chromedp.ClickCount(1))
	p.chartsMouse(input.DispatchMouseEventTypeMouseMoved, element, to, 0.5, chromedp.ButtonLeft)
	p.chartsMouse(input.DispatchMouseEventTypeMouseReleased, element, to, 0.5, chromedp.ButtonLeft, chromedp.ClickCount(1))
}

func (p *tab) chartsFocus(selector string) {
	p.Helper()
	value[bool](p, fmt.Sprintf(`!all(%q)[0].focus()`, selector))
}

const chartsArea = `all(".chart-area")[0]`

func TestAMillionPointsAreExploredAndKeepTheirSpike(t *testing.T) {
	p := openTab(startBrowser(t), t, serveNotebook(t, cells(chartsMillion, "t", "print('tall\\n' * 40)")).address)
	p.press("Run all")
	p.await(`cell(2).matches(".done") && all(".charts")[0].dataset.rows === "1000000" && `+chartsSpike, ".curve")

	// The mouse. The page may yet scroll after the run's last cell, and take the chart from under it.
	spike := value[float64](p, `[...all(".curve")[0].points].sort((a, b) => a.y - b.y)[0].x / `+chartsArea+`.clientWidth`)
	if !eventually(func() bool {
		p.chartsMouse(input.DispatchMouseEventTypeMouseMoved, chartsArea, spike+0.002, 0.1)
		return value[bool](p, `/step 654,321\s+loss\s+4.25/.test(text(".chart-tip")) && all(".crosshair").length > 0`)
	}) {
		t.Fatalf("pointing at the spike shows %q", value[string](p, `text(".chart-tip")`))
	}
	p.chartsDrag(chartsArea, 0.6, 0.7)
	p.await(`button("Reset zoom") && /650k/.test(all(".plot")[0].textContent) && !/100k/.test(all(".plot")[0].textContent) && `+chartsSpike, ".curve")
	p.press("Log")
	p.await(`button("Log").ariaPressed === "true" && `+chartsSpike, ".curve")
	p.click(`all(".smoothing input")[0]`)
	p.await(`/Smooth 0.99/.test(text(".smoothing")) && `+chartsSpike, ".raw")
	p.screenshot("charts-million")
	p.press("Reset zoom")
	p.await(`!button("Reset zoom") && /100k/.test(all(".plot")[0].textContent)`)
	scrolled := value[float64](p, "scrollY")
	p.chartsMouse(input.DispatchMouseEventTypeMouseWheel, chartsArea, 0.5, 0.5, func(e *input.DispatchMouseEventParams) { e.DeltaX, e.DeltaY = 1, 120 })
	p.await(`scrollY > %v && !button("Reset zoom")`, scrolled)

	// The keys.
	p.chartsFocus(".smoothing input")
	p.keys("Home", "Tab", "Enter", "Tab", "Tab", "Tab", "h")
	p.await(`all(".raw").length === 0 && button("Log").ariaPressed === "false" && /654,321/.test(text(".chart-tip"))`)
	p.write("++++++++++++")
	p.keys("ArrowRight")
	p.await(`/step 654,322\s/.test(text(".chart-tip")) && points() < 300`)
	p.keys("0", "End")
	p.await(`/step 999,999\s/.test(text(".chart-tip")) && !button("Reset zoom")`)

	// A table of a million rows sorts too.
	p.press("Sort by loss")
	p.keys("Enter")
	p.await(`all("th")[1].ariaSort === "descending" && texts("td").slice(0, 2).join() === "654,321,4.25" && all("tbody tr").length === 100`)
	p.keys("Enter", "Tab", "Enter")
	p.await(`texts("td")[0] === "0" && all("tbody tr").length === 200`)
}

func TestChartsAndTablesExportAndStayText(t *testing.T) {
	p := openTab(startBrowser(t), t, serveNotebook(t, cells(
		`t = table([{"run": run, "x": x, "y": x % 7 + len(run)} for run in ["=1+1", "<img src=x onerror=alert(1)>"] for x in range(5000)])
plot(t, by="run", title="Two <b>runs</b>")`, "t",
		`plot([{"name": "model %d" % i, "x": 10 + i * 37 % 61, "y": i * i % 23} for i in range(80)], label="name")`)).address)
	p.press("Run all")
	p.await(`cell(2).matches(".done") && all(".curve").length === 2 && all(".plot .label").length > 10 && all(".outputs img").length === 0`)
	p.await(`text(".key").includes("<img src=x") && texts(".chart-head strong")[0] === "Two <b>runs</b>"`)
	p.checkLabels()

	p.click(`all(".key")[1]`)
	p.await(`all(".curve").length === 1 && all(".key")[1].ariaPressed === "false"`)
	p.keys("Space")
	p.await(`all(".curve").length === 2`)

	p.chartsDrag(chartsArea, 0.3, 0.4) // A zoom cuts no file of data short.
	export := func(format string) []byte {
		name, content := p.download(func() {
			p.press("Export Two <b>runs</b>")
			p.await(`document.activeElement.textContent === "CSV"`)
			if format == "CSV" {
				p.keys("Enter")
			} else {
				p.click(fmt.Sprintf(`all(".menu [data-act=%s]")[0]`, format))
			}
		})
		if want := "two-b-runs-b." + strings.ToLower(format); name != want {
			t.Errorf("the file is called %s, not %s", name, want)
		}
		return content
	}
	_, tableCSV := p.download(func() { p.press("Download the table as CSV") })
	_, tableArrow := p.download(func() { p.keys("Tab", "Enter") })
	for _, file := range [][]byte{export("CSV"), tableCSV} {
		rows, err := csv.NewReader(bytes.NewReader(file)).ReadAll()
		if must(t, err); len(rows) != 10_001 || !slices.Equal(rows[5000], []string{"'=1+1", "4999", "5"}) {
			t.Errorf("the CSV file has %d rows, and begins %q", len(rows), rows[:2])
		}
	}
	for _, file := range [][]byte{export("Arrow"), tableArrow} {
		reader, err := ipc.NewFileReader(bytes.NewReader(file))
		must(t, err)
		record, err := reader.Record(0)
		if must(t, err); record.NumRows() != 10_000 || record.Column(0).ValueStr(0) != "=1+1" {
			t.Errorf("the Arrow file has %d rows", record.NumRows())
		}
	}
	var svg struct {
		Texts []string `xml:"text"`
	}
	if must(t, xml.Unmarshal(export("SVG"), &svg)); !slices.Contains(svg.Texts, "<img src=x onerror=alert(1)>") {
		t.Errorf("the SVG file says %q", svg.Texts)
	}
	picture, err := png.Decode(bytes.NewReader(export("PNG")))
	must(t, err)
	blue := 0
	for y := range picture.Bounds().Dy() {
		if r, _, b, _ := picture.At(800, y).RGBA(); r < b/2 {
			blue++
		}
	}
	if picture.Bounds().Dx() != 1600 || blue == 0 {
		t.Errorf("the PNG file is %v, with %d pixels of the first curve in a column", picture.Bounds(), blue)
	}

	// At any width, text keeps its size, and labels keep apart in the browser's own font.
	for _, width := range []int64{1280, 520} {
		p.do(chromedp.EmulateViewport(width, 860))
		p.chartsFocus(".block.cell:has(.plot .label) .chart-area")
		p.await(`all(".plot").at(-1).width.baseVal.value === all(".chart-area").at(-1).clientWidth`)
		p.await(`all(".plot .label").map((e) => e.getBoundingClientRect()).every((a, i, boxes) => a.height >= 11 && a.height <= 16 &&
			boxes.slice(0, i).every((b) => a.right <= b.left || b.right <= a.left || a.bottom <= b.top + 1 || b.bottom <= a.top + 1))`)
	}
	p.keys("Home")
	p.await(`/model 0\s+y\s+0\s+x\s+10/.test(text(".chart-tip"))`)
}

func TestAGrowingCurveKeepsItsViewAndRestsUnseen(t *testing.T) {
	p := openTab(startBrowser(t), t, serveNotebook(t, cells(`data = synthetic_data((1, 8, 8), 4, 64)
train(build_model(lambda x: nn.dense(nn.flatten(nn.conv(x, 256, 3)), 4), data), data, epochs=20000, batch=64)`,
		strings.Repeat("#\n", 90)), "--threads", "1").address)
	const rows = `Number(all(".charts")[0].dataset.rows)`
	p.click(`cell(0).querySelector(".tool.main")`)
	p.await(chartsArea)
	p.chartsFocus(".chart-area")
	p.await(`points() > 0`)
	p.keys("Home", "+")
	p.press("Log")
	p.await(rows+` > %d && button("Reset zoom") && button("Log").ariaPressed === "true"`, value[int](p, rows))

	// Two of the pauses between drawings pass, with steps coming all the while.
	const rest = `(window.since ??= performance.now(), performance.now() - since > 1100 && !(window.since = null))`
	value[bool](p, `!scrollTo(0, document.body.scrollHeight)`)
	p.await(`all(".charts")[0].getBoundingClientRect().bottom < -100 && ` + rest)
	drawn, steps := value[int](p, rows), value[int](p, `all("progress")[0].value`)
	if p.await(`all("progress")[0].value > %d && `+rest, steps); value[int](p, rows) != drawn {
		t.Error("the chart was drawn off the screen")
	}
	p.chartsFocus(".chart-area")
	p.await(rows+` > %d && button("Reset zoom")`, drawn)
	p.press("Interrupt")
	p.await(`cell(0).matches(".interrupted")`)
}

// BenchmarkRedraw times a million-point curve from a key's press to the frame on the screen, by the browser's own Event
// Timing. That counts in steps of 8 ms, and is silent below 16, which is then taken as the time.
func BenchmarkRedraw(b *testing.B) {
	p := openTab(startBrowser(b), b, serveNotebook(b, cells(chartsMillion)).address)
	p.press("Run all")
	p.await(`cell(0).matches(".done") && points() > 0`)
	value[bool](p, `!new PerformanceObserver((list) => {
		for (const entry of list.getEntries()) if (entry.name === "keydown") window.took = entry.duration;
	}).observe({type: "event", durationThreshold: 16})`)
	timed := func(key string) float64 {
		const drawing = `all(".plot")[0].innerHTML`
		value[bool](p, `!(window.took = 0, window.counted = 0, window.before = `+drawing+`)`)
		p.keys(key)
		value[bool](p, `!(function count() { if (++window.counted < 20) requestAnimationFrame(count) })()`)
		p.await(`window.counted >= 20 && before !== ` + drawing)
		return max(value[float64](p, "took"), 16)
	}
	for _, c := range []struct {
		name, control string
		first, turns  []string
	}{
		{"zoom", ".chart-area", nil, []string{"+", "-"}},
		{"log", "[data-act=log]", nil, []string{"Enter", "Enter"}},
		{"smooth", ".smoothing input", []string{"PageUp", "PageUp", "PageUp", "PageUp"}, []string{"ArrowRight", "ArrowLeft"}},
		{"log_smoothed", "[data-act=log]", []string{"Enter"}, []string{"Enter", "Enter"}},
		{"zoom_log_smoothed", ".chart-area", nil, []string{"+", "-"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			p.chartsFocus(c.control)
			p.keys(c.first...)
			var times []float64
			for b.Loop() {
				for _, key := range c.turns {
					times = append(times, timed(key))
				}
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2], "median-ms")
			b.ReportMetric(times[len(times)-1], "worst-ms")
		})
	}
}
