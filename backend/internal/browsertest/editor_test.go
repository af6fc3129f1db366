package browsertest

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// editorHolds waits until a cell's editor has that text.
func (p *tab) editorHolds(i int, want string) {
	p.Helper()
	p.await(`[...cell(%d).querySelectorAll(".cm-line")].map((l) => l.querySelector(".cm-placeholder") ? "" : l.textContent).join("\n") === %q`, i, want)
}

// editorOffers waits until the open list of completions starts with those options, joined by bars.
func (p *tab) editorOffers(want string) {
	p.Helper()
	p.await(`(text(".cm-tooltip-autocomplete:not(.cm-tooltip-autocomplete-disabled) .cm-completionLabel") + "|").startsWith(%q)`, want+"|")
}

// editorPoint moves the mouse to the element that an expression gives.
func (p *tab) editorPoint(element string) {
	p.Helper()
	at := value[[]float64](p, `[(`+element+`).getBoundingClientRect()].flatMap((box) => [box.x + box.width / 2, box.y + box.height / 2])`)
	p.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at[0], at[1]))
}

func TestEditorCompletesAndExplains(t *testing.T) {
	s := serveNotebook(t, "# Completion\n\n"+cells("def mine():\n    return synthetic_data((1, 28, 28), 2, 8)\nimages = mine()", "", "last = 1"))
	p := openTab(startBrowser(t), t, s.address)
	p.press("Run all")
	p.await(`all(".cell.done").length === 3`)
	p.click(`cell(1).querySelector(".cm-content")`)

	// Tab takes a function, the arrows and Enter a choice, and the mouse a name from above.
	p.write("net = bui")
	p.editorOffers("build_model")
	p.await(`/Returns a fresh model/.test(text(".cm-completionInfo"))`)
	p.screenshot("completion")
	p.keys("Tab")
	p.write(`("resnet`)
	p.editorOffers("resnet20|resnet32")
	p.screenshot("completion-choices")
	p.keys("ArrowDown", "Enter")
	p.write(", ")
	p.await(`text(".tip mark") === "data"`)
	p.write("im")
	p.editorOffers("images")
	p.click(`all(".cm-completionLabel")[0]`)
	p.write(", se")
	p.editorOffers("seed=")
	p.keys("Tab", "1")
	p.await(`text(".tip.brief mark") === "seed=0"`)
	p.screenshot("signature")
	p.keys("Shift-Tab")
	p.await(`/auxiliary=True.*initial weights.*Returns a fresh model/s.test(text(".tip:not(.brief)"))`)
	p.screenshot("signature-asked")
	p.keys("Escape", "End", "Enter")

	// Only the run knows what images is. Enter, with a list open that nobody moved in, is a new line.
	p.write("images.tr")
	p.editorOffers("train_count")
	p.keys("Enter")
	p.write("opt")
	p.keys("Tab")
	p.editorOffers("sgd")
	p.keys("Escape", "Ctrl-/")
	p.editorHolds(1, "net = build_model(\"resnet32\", images, seed=1)\nimages.tr\n# optim.")
	p.await(`text(".tok-argument") === "seed" && texts(".tok-call").includes("build_model")`)

	p.editorPoint(`cell(1).querySelector(".tok-argument")`)
	p.await(`/initial weights/.test(text(".cm-tooltip-hover"))`)
	p.checkLabels()

	// The arrows cross into the next cell and back, and the other keys reach the page.
	p.keys("ArrowDown", "#", "ArrowUp", "!")
	p.editorHolds(2, "#last = 1")
	p.keys("ArrowUp", "Home", "Ctrl-Shift--")
	p.editorHolds(2, "images.tr\n# optim.!")
	p.await(`cell(2).contains(document.activeElement)`)
	p.keys("Alt-Enter")
	p.await(`cell(2).matches(".failed") && cell(3).querySelector(".cm-focused .cm-placeholder")`)

	// Tab indents, but takes whoever came by it onwards.
	p.keys("Tab")
	p.editorHolds(3, "    ")
	p.keys("Escape", "Tab")
	p.await(`cell(3).querySelector(".cm-focused")`)
	p.keys("Tab")
	p.await(`!document.activeElement.closest(".cm-editor")`)
	p.editorHolds(3, "    ")
}

func TestEditorUnderlinesErrors(t *testing.T) {
	s := serveNotebook(t, cells("d = synthetic_data((1, 28, 28), 2, 8)\nm = build_model(\"lenet\", d, sed=1)", "", ""))
	chromium := startBrowser(t)
	p := openTab(chromium, t, s.address)
	p.press("Run all")
	p.await(`text(".error-mark") === "sed"`)
	p.editorPoint(`all(".error-mark")[0]`)
	p.await(`/did you mean seed/.test(text(".tip.problem"))`)
	p.screenshot("error-hover")

	// A second tab shows that the server has found the fault, while the first says nothing of the line being typed.
	p.click(`cell(1).querySelector(".cm-content")`)
	p.write("x = 2 ** 7")
	other := openTab(chromium, t, s.address)
	other.await(`cell(1).querySelector(".error-mark")?.innerText === "**"`)
	other.close()
	p.click(`cell(1).querySelector(".cm-content")`)
	p.keys("0")
	p.await(`text(".save") === "Saved" && !cell(1).querySelector(".error-mark")`)
	p.keys("Enter")
	p.await(`cell(1).querySelector(".error-mark")?.innerText === "**"`)
	p.keys("F8")
	p.await(`/math.pow/.test(text(".tip.problem")) && document.activeElement.ariaInvalid === "true"`)
	p.screenshot("error-typed")
	p.keys("Delete", "End", "Enter")
	p.editorHolds(1, "x = 2 * 70\n\n")
	p.click(`cell(2).querySelector(".cm-content")`)
	p.await(`!cell(1).querySelector(".error-mark") && !text(".tip")`)
}

func TestEditorKeepsKeysThatThePageHasNotSeen(t *testing.T) {
	p := openTab(startBrowser(t), t, serveNotebook(t, cells("one\ntwo\nthree")).address)
	p.click(`cell(0).querySelector(".cm-line:nth-child(2)")`)
	// Go is made deaf to the keys, and then brings changes on both sides of them.
	value[bool](p, `!pithEditor.connect({changed() {}})`)
	p.write(" 22")
	p.editorHolds(0, "one\ntwo 22\nthree")
	if got := value[string](p, `pithEditor.exchange(cell(0).id, "zero\none\ntwo\nthree 3")`); got != "zero\none\ntwo 22\nthree 3" {
		t.Errorf("the page is given %q", got)
	}
	p.write("2")
	p.editorHolds(0, "zero\none\ntwo 222\nthree 3")

	// Typing over coloured text must not trip the content security policy, and a bracket goes around it.
	p.keys("Shift-ArrowLeft", "Shift-ArrowLeft", "Shift-ArrowLeft", "(", "x")
	p.editorHolds(0, "zero\none\ntwo (x)\nthree 3")
}

func TestStepsAndParameters(t *testing.T) {
	s := serveNotebook(t, "# Steps\n\n"+cells(strings.Join([]string{
		`epochs = param("epochs", 2, min=1, max=9)`, `rate = param("rate", 0.01, min=0.0001, max=1)`, `flip = param("flip", False)`,
		`size = param("size", "s", choices=["s", "m"])`, `images = synthetic_data((1, 28, 28), 2, 8)`, `print(epochs, rate, flip, size)`,
	}, "\n")))
	p := openTab(startBrowser(t), t, s.address)

	// By mouse, and then by keyboard. Nothing has run yet.
	p.click(`all(".inserter.last [aria-haspopup]")[0]`)
	p.await(`/load_data/.test(text(".steps pre"))`)
	p.checkLabels()
	p.screenshot("steps")
	p.press("Model")
	p.await(`/build_model/.test(text(".steps pre"))`)
	p.click(`all(".steps li").find((e) => e.firstChild.innerText === "Build a model")`)
	p.editorHolds(1, "model = build_model(\"lenet\", images)\nmodel")
	p.await(`cell(1).contains(document.activeElement) && !all("dialog").length`)
	p.keys("Escape", "s")
	p.await(`document.activeElement.role === "combobox"`)
	p.keys("Escape")
	p.await(`!document.querySelector(".steps") && document.activeElement === cell(1)`)
	p.keys("s")
	p.await(`document.activeElement.role === "combobox"`)
	p.write("quantiz")
	p.keys("ArrowDown")
	p.await(`/fake_quantize/.test(text(".steps pre"))`)
	p.screenshot("steps-found")
	p.keys("ArrowUp", "Enter")
	p.editorHolds(2, "trained = train(model, images, epochs=epochs)\nint8 = quantize(trained, images)\nint8")
	p.press("Run all")
	p.await(`all(".cell.done").length === 3 && all(".param [type=range]").length === 2 && !all(".param .reset").length`)

	field := func(i int) string { return fmt.Sprintf(`all(".param .field")[%d]`, i) }
	p.click(`all(".param [type=range]")[0]`)
	p.await(`%s.value === "5"`, field(0))
	value[bool](p, `!all(".param [type=range]")[1].focus()`)
	p.keys("ArrowRight", "ArrowRight")
	p.click(field(2))
	p.await(`%s.value === "0.03" && all(".param .reset").length === 3`, field(1))
	p.checkLabels()
	p.screenshot("parameters")
	p.press("Reset epochs")
	p.await(`%s.value === "2" && all(".param [type=range]")[0].ariaValueText === "2" && all(".param .reset").length === 2`, field(0))
	p.shiftEnter()
	p.await(`text(".printed") === "2 0.03 True s"`)
}

func TestEditorOfAReaderOnlyExplains(t *testing.T) {
	chromium := startBrowser(t)
	const source = `param("n", 2, min=1, max=9)`
	owner := openTab(chromium, t, serveNotebook(t, cells(source)).address)
	owner.press("Run all")
	owner.press("Share")
	owner.await(`document.activeElement.closest("#share-menu")`)
	owner.keys("End", "Enter")
	owner.press("Create link")
	owner.await(`all("#share-address")[0].value`)
	link, err := url.Parse(value[string](owner, `all("#share-address")[0].value`))
	must(t, err)

	p := openTab(chromium, t, link)
	p.click(`cell(0).querySelector(".cm-content")`)
	p.keys("x", "Backspace", "Backspace", "Enter", "(", "Ctrl-/", "Alt-Enter")
	p.editorPoint(`all(".tok-argument")[0]`)
	p.await(`/lowest value/.test(text(".tip")) && all(".cell").length === 1 && all(".param input:disabled").length === 2`)
	p.editorHolds(0, source)
}
