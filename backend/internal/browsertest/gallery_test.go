package browsertest

import "testing"

func TestPicturesAndMistakes(t *testing.T) {
	s := serveNotebook(t, cells(
		`data = load_data("fashion-mini").sample(train=400, val=300)`+"\npreview(data, count=400)",
		"m = train(build_model(lambda x: nn.dense(nn.flatten(x), 10), data), data, batch=40)\nevaluate(m, data)",
		"many = synthetic_data((3, 8, 8), 100, 2000)\nevaluate(build_model(lambda x: nn.dense(nn.flatten(x), 100), many), many)",
	))
	p := openTab(startBrowser(t), t, s.address)
	p.press("Run all")
	p.await(`cell(2).matches(".done")`)
	const (
		focused = "document.activeElement"
		viewer  = `text(".gallery-viewer header span")`
	)

	// A picture opens by a click, and the viewer's buttons step and close.
	p.click(`cell(0).querySelector("[data-picture='2']")`)
	p.await(viewer + ` === "3 of 400" && all(".gallery-viewer img")[0].naturalWidth === 28 && all(".gallery-viewer img")[0].width === 448`)
	p.screenshot("viewer")
	p.checkLabels()
	p.press("Next picture")
	p.await(viewer + ` === "4 of 400"`)
	p.press("Previous picture")
	p.press("Close the picture")
	p.await(`!all("dialog").length && ` + focused + `.dataset.picture === "2"`)

	// So it does by keyboard. Going back from the first picture leads to the last, and the grid turns to its page.
	p.keys("ArrowLeft", "ArrowDown")
	p.await(focused + `.dataset.picture > 8`)
	p.keys("ArrowUp", "Home", "Enter")
	p.await(viewer + ` === "1 of 400"`)
	p.keys("ArrowLeft", "Escape")
	p.await(focused + `.dataset.picture === "399" && cell(0).querySelector(".gallery-pager").innerText.endsWith("–400 of 400")`)
	p.keys("Shift-Tab", "Enter")
	p.await(focused + `.ariaLabel === "Previous page" && !cell(0).querySelector("[data-picture='399']")`)
	p.press("Next page")
	p.await(`cell(0).querySelector("[data-picture='399']")`)

	// A cell of the matrix opens its images, by a click and by the arrows.
	const opened = `cell(1).querySelector(".confusion-images")`
	p.click(`cell(1).querySelector("[aria-label^='Trouser, recognised']")`)
	p.await(opened+`.innerText.includes("12 of " + %s.innerText + " images") && `+opened+`.querySelectorAll("img").length === 12`, focused)
	p.screenshot("confusion")
	p.keys("ArrowDown")
	p.await(opened + `.innerText.startsWith("Pullover taken for Trouser")`)
	p.keys("ArrowRight", "Enter")
	p.await(`text(".gallery-viewer header strong") === "Pullover, recognised" && /^[0-9.]+%% sure of Pullover$/.test(text(".gallery-viewer footer strong"))`)
	p.keys("Escape", "Tab")
	p.await(opened + `.contains(` + focused + `)`)

	// Too many classes for a matrix give a list of pairs, which works in the same way.
	const current = `cell(2).querySelector("[aria-current]").ariaLabel.startsWith(cell(2).querySelector(".confusion-images strong").innerText)`
	p.click(`cell(2).querySelector("[data-cell='3']")`)
	p.keys("ArrowDown")
	p.await(current + ` && ` + focused + `.matches("[data-cell='4'][aria-current]") && cell(2).querySelector(".confusion-images img")`)
	p.click(`cell(2).querySelector("[aria-label='Next page']")`)
	p.await(current + ` && cell(2).querySelector("[data-cell='12'][aria-current]")`)
	p.screenshot("pairs")
	p.checkLabels()
}
