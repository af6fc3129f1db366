package browsertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// longNotebook has that many cells with outputs, and a heading above every tenth.
func longNotebook(count int) string {
	var text strings.Builder
	for i := range count {
		if i%10 == 0 {
			fmt.Fprintf(&text, "## Part %d\n\nSome *words* about the cells below.\n\n", i/10+1)
		}
		text.WriteString(cells(fmt.Sprintf("x%d = %d\nprint(\"cell\", x%[1]d)\ntensor([[x%[1]d, 1, 2], [3, 4, 5]])", i, i)) + "\n")
	}
	return text.String()
}

// runLongNotebook serves a long notebook, and returns a tab in which all of it has run.
func runLongNotebook(t testing.TB, count int) (*served, *tab) {
	s := serveNotebook(t, longNotebook(count))
	p := openTab(startBrowser(t), t, s.address)
	p.press("Run all")
	p.await(`document.querySelectorAll(".block.done .printed").length === %d`, count)
	return s, p
}

func TestALongNotebookGetsItsEditorsAsTheyComeNear(t *testing.T) {
	p := openTab(startBrowser(t), t, serveNotebook(t, longNotebook(70)).address)
	p.await(`all(".prose h2").length === 7 && all(".cell .tool.main").length === 70 && /x69 = 69/.test(cell(69).querySelector(".plain").textContent)`)
	p.press("Part 7")
	p.click(`cell(69).querySelector(".cm-content")`)
	p.retype("print(69)")
	p.keys("Ctrl-Enter")
	p.await(`text(".printed") === "69"`)

	// A new block leaves the others their elements.
	value[bool](p, `!(window.kept = cell(69))`)
	p.keys("Escape", "a")
	p.await(`cell(70) === kept && text(".printed") === "69"`)
}

func reportTimes(b *testing.B, milliseconds []float64) {
	slices.Sort(milliseconds)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds[len(milliseconds)/2], "median-ms")
	b.ReportMetric(milliseconds[len(milliseconds)-1], "worst-ms")
}

// BenchmarkOpen times a new browser, with an empty cache, from asking for a notebook to the painted frame in which the
// first cell has its editor and its output, and "Run all" can be pressed.
func BenchmarkOpen(b *testing.B) {
	for _, count := range []int{2, 200} {
		b.Run(fmt.Sprint("cells=", count), func(b *testing.B) {
			s, first := runLongNotebook(b, count)
			first.close()
			var times []float64
			for b.Loop() {
				browser := startBrowser(b)
				p := &tab{TB: b, ctx: browser}
				p.do(chromedp.EmulateViewport(1280, 860))
				_, err := chromedp.Call(p.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: `
					new MutationObserver((_, observer) => {
						if ([".cm-content", ".printed", ".primary:enabled"].every((s) => document.querySelector(s))) {
							observer.disconnect();
							requestAnimationFrame(() => setTimeout(() => window.usableAt = performance.now()));
						}
					}).observe(document, {childList: true, subtree: true});
				`})
				must(b, err)
				p.do(chromedp.Navigate(s.address.String()))
				p.await("window.usableAt")
				times = append(times, value[float64](p, "usableAt"))
				must(b, chromedp.Cancel(browser))
			}
			reportTimes(b, times)
		})
	}
}

// BenchmarkTyping times each key from its press to the end of the frame that paints it, in the middle of a notebook.
// The next key follows at once, so it also waits for whatever the last one set off.
func BenchmarkTyping(b *testing.B) {
	for _, count := range []int{2, 200} {
		b.Run(fmt.Sprint("cells=", count), func(b *testing.B) {
			_, p := runLongNotebook(b, count)
			p.click(fmt.Sprintf(`cell(%d).querySelector(".frame > *")`, count/2))
			p.click(fmt.Sprintf(`cell(%d).querySelector(".cm-content")`, count/2))
			p.await(`document.querySelector(".editing")`)
			p.keys("Ctrl-End")
			value[bool](p, `!(window.times = [], addEventListener("keydown", ({timeStamp}) => requestAnimationFrame(() => {
				const channel = new MessageChannel();
				channel.port1.onmessage = () => times.push(performance.now() - timeStamp);
				channel.port2.postMessage(0);
			}), true))`)
			typed := 0
			for b.Loop() {
				for _, key := range " # the quick brown fox jumps over the lazy dog" {
					p.write(string(key))
					typed++
					p.await("times.length === %d", typed)
				}
			}
			p.await(`document.activeElement.textContent.endsWith("lazy dog") && text(".save") === "Saved"`)
			reportTimes(b, value[[]float64](p, "times"))
		})
	}
}
