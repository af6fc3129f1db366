package browsertest

import (
	"strings"
	"testing"

	"pith/internal/limit"
)

func TestLimitsReachThePage(t *testing.T) {
	chromium := startBrowser(t)
	const deepest = limit.ParagraphMarks / 2
	prose := strings.Repeat("*a ", deepest) + strings.Repeat("b* ", deepest) + "\n\n" + strings.Repeat(">", 10_000) + "\n\n" +
		strings.Repeat("<div>", 5000) + "innermost\n\n```starlark\nx = 1\n```\n\n" + strings.Repeat("[a](", limit.ParagraphMarks) + "\n"
	s := serveNotebook(t, prose)
	p := openTab(chromium, t, s.address)
	p.await(`document.body.textContent.includes("innermost") && document.querySelector(".prose em em em")`)
	p.await(`document.body.textContent.includes("Shown as plain text: a paragraph is over the limit of 2,000 marks")`)

	s = serveNotebook(t, cells("# kept"))
	p = openTab(chromium, t, s.address)
	p.typeAt(0, "End", "!")
	p.keys("Ctrl-a")
	value[bool](p, `(() => {
		const clipboardData = new DataTransfer();
		clipboardData.setData("text/plain", "\n".repeat(200001));
		return document.activeElement.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
	})()`)
	p.await(`document.querySelector(".toast").innerText.includes("over the limit of 200,000 lines")`)
	p.screenshot("limit")
	p.typeAt(0, "End", "?")
	s.awaitCells([]*tab{p}, "# kept!?")
}
