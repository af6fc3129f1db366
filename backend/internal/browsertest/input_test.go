package browsertest

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

var (
	modifiers = map[string]int64{"Alt": 1, "Ctrl": 2, "Meta": 4, "Shift": 8}
	keyCodes  = map[string]int64{
		"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "Space": 32, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
		"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Delete": 46,
	}
)

// keys presses keys such as "a", "Shift-Enter" and "Ctrl-Space" in turn. As on a keyboard, and unlike
// chromedp.KeyEvent, a key types nothing if the page prevents that. They bear one time, so a pair such as "d", "d"
// holds however slowly it arrives.
func (p *tab) keys(names ...string) {
	p.Helper()
	pressed := input.TimeSinceEpoch(float64(time.Now().UnixMicro()) / 1e6)
	for _, name := range names {
		event := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Timestamp: pressed}
		for {
			modifier, rest, _ := strings.Cut(name, "-")
			if modifiers[modifier] == 0 {
				break
			}
			event.Modifiers, name = event.Modifiers|modifiers[modifier], rest
		}
		event.Key, event.Code, event.WindowsVirtualKeyCode = name, name, keyCodes[name]
		switch upper := strings.ToUpper(name); {
		case name == "Enter":
			event.Text = "\r"
		case name == "Space":
			event.Key, event.Text = " ", " "
		case len(name) == 1 && upper >= "A" && upper <= "Z":
			event.Text, event.Code, event.WindowsVirtualKeyCode = name, "Key"+upper, int64(upper[0])
		case len(name) == 1:
			event.Text = name
		}
		if event.Modifiers&^modifiers["Shift"] != 0 {
			event.Text = ""
		}
		_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, event)
		must(p.TB, err)
		event.Type, event.Text = input.DispatchKeyEventTypeKeyUp, ""
		_, err = chromedp.Call(p.ctx, input.DispatchKeyEvent, event)
		must(p.TB, err)
	}
}

// write types text a key at a time.
func (p *tab) write(text string) {
	p.Helper()
	p.keys(strings.Split(text, "")...)
}

func (p *tab) shiftEnter() {
	p.Helper()
	p.keys("Shift-Enter")
}

// download returns the name and the content of the file that act makes the browser save.
func (p *tab) download(act func()) (name string, content []byte) {
	p.Helper()
	folder := p.TempDir()
	_, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder, BrowserContextID: chromedp.FromContext(p.ctx).BrowserContextID,
	})
	must(p.TB, err)
	act()
	if !eventually(func() bool {
		entries, _ := os.ReadDir(folder)
		if len(entries) != 1 {
			return false
		}
		name = entries[0].Name()
		content, err = os.ReadFile(filepath.Join(folder, name))
		return err == nil && len(content) > 0 && !strings.HasSuffix(name, ".crdownload") && !strings.HasPrefix(name, ".")
	}) {
		p.Fatal("nothing was downloaded")
	}
	return name, content
}

// checkLabels fails if a control or a picture that can be seen has no name for a screen reader to say.
func (p *tab) checkLabels() {
	p.Helper()
	unnamed := value[[]string](p, `all("button, a[href], input, select, textarea, summary, progress, img, [role=img], [role=textbox]")
		.filter((e) => !e.closest("[aria-hidden=true]") && !(e.matches("img") && e.hasAttribute("alt")))
		.filter((e) => !(e.ariaLabel || e.hasAttribute("aria-labelledby") || e.labels?.length || !e.matches("select, textarea") && e.textContent.trim()))
		.map((e) => e.outerHTML.slice(0, 200))`)
	if len(unnamed) > 0 {
		p.Errorf("these have no label: %q", unnamed)
	}
}
