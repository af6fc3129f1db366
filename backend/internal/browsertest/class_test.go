package browsertest

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestAClass(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{
		"roster.csv":  "Name;Email\nÉlève Un;un@example.org\nStudent B;b@example.org\nStudent C;c@example.org\n",
		"weights.csv": "",
		"lab.pith.md": "# Lab\n\n" + cells(
			"file = \"weights.csv\"\n# BEGIN SOLUTION\nx = 2\n# END SOLUTION", "check(x > 0, \"x is positive\")\ncheck(x > 1, \"x is large\")"),
	} {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666))
	}
	s := serve(t, folder, "--class", filepath.Join(folder, "roster.csv"), "--student-nice", "0", "--base-path", "/lab")
	p := homeTab(startBrowser(t), t, s.address)
	p.await(`texts("#students .name").join() === "Élève Un,Student B,Student C" && /loopback/.test(text(".caution"))`)
	p.checkLabels()

	// By keyboard, to the first student's link.
	p.keys("/")
	p.write("eleve")
	p.await(`text("#students .name") === "Élève Un"`)
	p.keys("Enter", "Tab", "Tab", "Tab", "Enter")
	p.await(`text("#link-title") === "The link of Élève Un" && document.activeElement.id === "copy"`)
	p.screenshot("class-link")
	link, err := url.Parse(value[string](p, `all("#address input")[0].value`))
	must(t, err)
	p.keys("Escape")

	student := openTab(startBrowser(t), t, link)
	student.await(`text(".crumb") === "Élève Un" && !button("Class")`)
	p.await(`text("#count-connected") === "1"`)
	p.press("Hand out")
	p.await(`/are taken out/.test(text("#preview")) && text("#preview code") === "weights.csv"`)
	p.screenshot("class-handout")
	p.checkLabels()
	p.click(`all("#handout .primary")[0]`)
	p.await(`/3 of 3/.test(text("#notice")) && text("#followed") === "lab"`)
	value[bool](p, `!button("Link of Élève Un").focus()`)

	student.click(`all("#notebooks a")[0]`)
	student.press("Run all")
	p.await(`/Failing/.test(text("#students .doing")) && /Write your answer/.test(text("#students .doing")) && text("#count-connected") === "1"`)
	student.click(`cell(0).querySelector(".cm-content")`)
	student.retype("x = 1")
	student.press("Run all")
	p.await(`text("#students .marks") === "1 of 2 passed" && texts("#checks small").join() === "1 passed,0 passed · 1 failed"`)
	p.await(`document.activeElement.ariaLabel === "Link of Élève Un"`) // The rows have been drawn again since.

	p.keys("/", "Backspace")
	p.await(`all("#students li").length === 3`)
	p.screenshot("class")
	p.click(`all(".counts .failing")[0]`)
	p.await(`text("#students .name") === "Élève Un"`)

	student.mu.Lock()
	student.outage = true
	student.mu.Unlock()
	p.press("Link of Élève Un")
	p.press("Revoke")
	student.await(`/link no longer works/.test(document.body.innerText)`)
	p.press("New link")
	p.await(`/new link/.test(text("#link-news")) && all("#address input")[0].value !== %q`, link)
	p.press("Done")
	student.close()

	p.press("Collect")
	if name, content := p.download(func() { p.click(`all("#collect-menu a")[0]`) }); !strings.HasPrefix(name, "lab-") || !strings.Contains(string(content), "Élève Un/lab.pith.md") {
		t.Errorf("the work is %s: %q", name, content)
	}

	p.do(chromedp.Navigate(value[string](p, `document.querySelector("#students a").href`)))
	p.await(`/x = 1/.test(cell(0).innerText) && /notebook of Élève Un/.test(getComputedStyle(document.documentElement, "::after").content)`)
	p.screenshot("class-visit")
}
