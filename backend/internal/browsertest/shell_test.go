package browsertest

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// expectSelected waits until the block at a position has the focus, in command mode.
func (p *tab) expectSelected(i int) {
	p.Helper()
	p.await(`document.activeElement === all(".block")[%d] && document.activeElement.matches(".selected:not(.editing)")`, i)
}

// expectEditing waits until the caret is in the block at a position.
func (p *tab) expectEditing(i int) {
	p.Helper()
	p.await(`document.activeElement.matches(".cm-content") && document.activeElement.closest(".editing") === all(".block")[%d]`, i)
}

// chooseForBlock picks an item from the menu of the block at a position.
func (p *tab) chooseForBlock(i string, item string) {
	p.Helper()
	p.click(`all(".block")[` + i + `].querySelector("[popovertarget=block-menu]")`)
	p.press(item)
}

func TestBlocksByKeysAndByMouse(t *testing.T) {
	const head = "---\npith: 1\n---\n\n"
	s := serveNotebook(t, head+cells("one = 1", "print(2)"))
	p := openTab(startBrowser(t), t, s.address)
	p.expectSources("one = 1|print(2)")

	// The modes, and moving between blocks in each.
	p.keys("j")
	p.expectSelected(1)
	p.keys("ArrowUp", "Enter")
	p.expectEditing(0)
	p.keys("ArrowDown")
	p.expectEditing(1)
	p.keys("Escape", "k", "b")
	p.expectSelected(1)
	p.keys("Enter")
	p.expectEditing(1)
	p.write("x = 3")
	p.keys("Escape", "a")
	p.expectSources("one = 1||x = 3|print(2)")

	// Each revision, then all of them undone and some redone.
	for _, step := range []struct {
		keys []string
		want string
	}{
		{[]string{"d", "d"}, "one = 1|x = 3|print(2)"},
		{[]string{"x"}, "one = 1|print(2)"},
		{[]string{"v"}, "one = 1|print(2)|x = 3"},
		{[]string{"Alt-ArrowUp", "Ctrl-Shift-ArrowUp"}, "x = 3|one = 1|print(2)"},
		{[]string{"j", "c", "Shift-V"}, "x = 3|one = 1|one = 1|print(2)"},
		{[]string{"m"}, "x = 3|one = 1|print(2)"},
		{[]string{"y"}, "x = 3|one = 1|one = 1|print(2)"},
		{[]string{"k", "Shift-M"}, "x = 3\n\none = 1|one = 1|print(2)"},
		{[]string{"z", "z", "z", "z", "z", "z", "z", "z", "z", "z", "z"}, "one = 1|print(2)"},
		{[]string{"Shift-Z"}, "one = 1|x = 3|print(2)"},
		{[]string{"Shift-M"}, "one = 1|x = 3\n\nprint(2)"},
	} {
		p.keys(step.keys...)
		p.expectSources(step.want)
	}
	p.keys("Enter")
	p.expectEditing(1)
	p.keys("Ctrl-Home", "End", "Ctrl-Shift--")
	p.expectEditing(2)
	p.expectSaved(s, head+cells("one = 1", "x = 3", "print(2)"))

	// Running, folding, and the list of keys.
	p.keys("Escape", "k", "k", "Shift-Enter", "Ctrl-Enter")
	p.await(`all(".block.done").length === 2`)
	p.expectSelected(1)
	p.keys("j", "Alt-Enter")
	p.expectEditing(3)
	p.retype("[0 for i in range(1 << 30) for j in range(1 << 30) if False]")
	p.keys("Escape", "Ctrl-Enter")
	p.await(`document.title.includes("Running") && text(".outline .marks") === "running"`)
	p.keys("i", "i")
	p.await(`cell(3).matches(".interrupted") && document.title === "my notes · Pith"`)
	p.keys("d", "d", "o")
	p.await(`text(".unfold") === "Show 1 folded output" && !text(".printed")`)
	p.keys("0", "0")
	p.await(`/Freeing/.test(text(".toast"))`) // The notice goes by itself, so nothing else may be waited for with it.
	p.await(`!text(".memory")`)
	p.keys("?", "x")
	p.await(`/Merge with the block below\s+Shift\s*M/.test(text("dialog"))`)
	p.checkLabels()
	p.screenshot("keys")
	p.keys("Escape")
	p.expectSources("one = 1|x = 3|print(2)")

	// The same by mouse.
	p.press("Show 1 folded output")
	p.await(`text(".printed") === "2"`)
	for _, step := range [][3]string{
		{"0", "Cut", "x = 3|print(2)"},
		{"0", "Paste below", "x = 3|one = 1|print(2)"},
		{"1", "Change to text", "x = 3|print(2)"},
		{"1", "Change to a cell", "x = 3|one = 1|print(2)"},
		{"2", "Add a cell above", "x = 3|one = 1||print(2)"},
		{"0", "Merge with the block below", "x = 3\n\none = 1||print(2)"},
	} {
		p.chooseForBlock(step[0], step[1])
		p.expectSources(step[2])
	}
	p.click(`cell(0).querySelector(".cm-line")`)
	p.chooseForBlock("0", "Split at the caret")
	p.expectSources("x = 3|one = 1||print(2)")
	p.press("Undo")
	p.expectSources("x = 3\n\none = 1||print(2)")
	p.press("Redo")
	p.expectSaved(s, head+"```starlark\nx = 3\n```\n\n```starlark\none = 1\n```\n\n```starlark\n```\n\n"+cells("print(2)"))
	p.await(`cell(3).querySelector(".printed")`)
}

// lowContrast lists the pairs of a text's colour and a background's that fall short of WCAG's level AA.
const lowContrast = `["ink", "soft", "faint", "accent", "good", "warn", "bad"].flatMap((ink) => ["page", "card", "code"].flatMap((paper) => {
	const [dark, light] = [ink, paper].map((name) => {
		const probe = document.body.appendChild(document.createElement("i"));
		probe.style.color = "var(--" + name + ")";
		const [r, g, b] = getComputedStyle(probe).color.match(/\d+/g).map((v) => v / 255).map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
		probe.remove();
		return 0.2126 * r + 0.7152 * g + 0.0722 * b;
	}).sort((a, b) => a - b);
	return (light + 0.05) / (dark + 0.05) >= 4.5 ? [] : [ink + " on " + paper];
}))`

func TestTheSidePanelAndTheBars(t *testing.T) {
	s := serveNotebook(t, "# Study\n\n"+cells("n = 2\nk = 1", `print("tall\n" * 30)`, `print("tall\n" * 30)`)+"\n## Model\n\n"+
		cells("data = synthetic_data((1, 28, 28), 3, 8)\nnet = build_model(\"lenet\", data)", "k = [n]")+"\n## End\n\n"+cells("fail(k)"))
	p := openTab(startBrowser(t), t, s.address)
	p.press("Run all")
	p.await(`text(".outline li").replace(/\s+/g, " ") === "Study|Model|End 1 failed" && document.title.includes("Failed")`)
	p.press("Study")
	p.await(`text(".current .entry") === "Study" && scrollY < 50`)
	p.expectSelected(0)

	// Focus that moves on before the next frame is not taken back.
	value[bool](p, `!(button("Study").focus(), window.counted = 0, all(".block")[0].addEventListener("focus", () => queueMicrotask(() => {
		button("Model").focus();
		(function count() { if (++counted < 20) requestAnimationFrame(count) })();
	}), {once: true}), button("Study").click())`)
	p.await(`counted >= 20`)
	if !value[bool](p, `document.activeElement === button("Model")`) {
		t.Fatalf("the focus went to %s", value[string](p, `document.activeElement.outerHTML.slice(0, 100)`))
	}
	p.keys("Enter")
	p.await(`text(".current .entry") === "Model" && all(".prose h2")[0].getBoundingClientRect().bottom < innerHeight`)
	if !value[bool](p, `[scrollY].every((y) => (button("Run all").focus(), y === scrollY))`) {
		t.Error("focusing the toolbar scrolled the page")
	}
	p.keys("Home")
	p.await(`text(".current .entry") === "Study" && scrollY === 0`)

	// An edit makes cells stale, and only those run again.
	p.click(`cell(5).querySelector(".cm-content")`)
	p.keys("Ctrl-a")
	p.write("print(k)")
	p.click(`cell(0).querySelector(".cm-content")`)
	p.retype("n = 5\nk = 1")
	p.await(`text(".outline .stale") === "1 stale|1 stale|1 stale"`)
	p.screenshot("outline")
	p.press("Values")
	p.await(`text(".values code") === "n|data|net|k" && texts(".values .type").at(-1) === "list" && all(".values .stale").length === 2`)
	p.screenshot("values")
	p.press("Run stale (3)")
	p.await(`texts(".printed").at(-1) === "[5]" && !all(".stale, .run-stale:enabled").length && !document.title.includes("Failed")`)
	p.click(`all(".values button")[2]`)
	p.await(`document.activeElement === cell(3) && /B/.test(text(".memory"))`)
	p.checkLabels()

	// A picture is dropped, pasted, or refused.
	var encoded bytes.Buffer
	must(t, png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 40, 40))))
	drop := func(name string, content []byte) {
		file := filepath.Join(t.TempDir(), name)
		must(t, os.WriteFile(file, content, 0o666))
		for _, kind := range []input.DispatchDragEventType{"dragEnter", "dragOver", "drop"} {
			_, err := chromedp.Call(p.ctx, input.DispatchDragEvent, input.DispatchDragEventParams{
				Type: kind, X: 700, Y: 300, Data: &input.DragData{Items: []*input.DragDataItem{}, Files: []string{file}, DragOperationsMask: 1},
			})
			must(t, err)
			p.await(`all(".drop-cover").length === Number(%q !== "drop")`, kind)
		}
	}
	drop("huge.png", make([]byte, 10_000_001))
	p.await(`/huge.png has 10.0 MB/.test(text(".trial"))`)
	drop("dark.png", encoded.Bytes())
	p.await(`all(".trial img").length > 0 && /net/.test(text(".trial .outputs")) && !text(".trial-refusal")`)
	p.screenshot("picture")
	const transfer = `[new DataTransfer()].filter((d) => d.items.add(new File(["no picture"], name, {type: "image/png"})))[0]`
	value[bool](p, `(name = "pasted.png", document.body.dispatchEvent(new ClipboardEvent("paste", {bubbles: true, clipboardData: `+transfer+`})))`)
	p.await(`/pasted.png/.test(text(".trial .outputs"))`)
	value[bool](p, `(name = "chosen.png", Object.assign(document.getElementById("trial-file"), {files: `+transfer+`.files}).dispatchEvent(new Event("change")))`)
	p.await(`/chosen.png/.test(text(".trial .outputs"))`)
	p.press("Free memory")
	p.await(`!text(".memory") && texts(".printed").at(-1) === "[5]"`)

	// The look and the panel are remembered.
	light := value[[]string](p, lowContrast)
	p.press("Appearance")
	p.press("Dark")
	p.press("Appearance")
	p.await(`document.activeElement === button("System")`)
	p.keys("ArrowUp", "Enter", "Ctrl-b")
	p.await(`!all(".side").length`)
	p.do(chromedp.Reload())
	p.await(`cell(0)?.currentCSSZoom > 1 && !all(".side").length && getComputedStyle(document.body).colorScheme === "dark"`)
	if dark := value[[]string](p, lowContrast); len(light)+len(dark) > 0 {
		t.Errorf("the contrast is too low: %q in light, and %q in dark", light, dark)
	}

	// In a narrow window the panel lies over the blocks, until it is used.
	p.do(chromedp.EmulateViewport(800, 700))
	p.await(`innerWidth === 800`)
	p.press("Side panel")
	p.press("End")
	p.await(`!all(".side").length && document.documentElement.scrollWidth <= innerWidth`)
}

func TestATabRestsWhileHiddenAndFollowsItsFile(t *testing.T) {
	s := serveNotebook(t, cells(`fail("on purpose")`))
	p := openTab(startBrowser(t), t, s.address)
	p.expectSources(`fail("on purpose")`)
	// A headless browser shows every window, so the page is only told that it is hidden.
	const hide = `Object.defineProperty(document, "hidden", {value: %t, configurable: true}).dispatchEvent(new Event("visibilitychange", {bubbles: true}))`
	value[bool](p, `(button("Run all").click(), `+fmt.Sprintf(hide, true)+`)`)
	p.await(`document.title.includes("Failed")`)
	if value[bool](p, `cell(0).matches(".failed")`) {
		t.Error("a hidden tab was redrawn")
	}
	value[bool](p, fmt.Sprintf(hide, false))
	p.await(`cell(0).matches(".failed") && /on purpose/.test(text(".error"))`)

	const post = `!fetch(%q, {method: "POST", body: new URLSearchParams({name: "next"}), redirect: "manual"})`
	value[bool](p, fmt.Sprintf(post, "/rename/my notes.pith.md"))
	p.await(`location.pathname === "/notebook/next.pith.md" && text(".crumb") === "next.pith.md" && cell(0).matches(".failed")`)
	value[bool](p, fmt.Sprintf(post, "/delete/next.pith.md"))
	p.await(`/was deleted/.test(text(".banner")) && !all(".primary, .tool.main, .inserter").length`)
	p.expectSources(`fail("on purpose")`)
	p.screenshot("deleted")
}
