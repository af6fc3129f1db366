package browsertest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// patience only ends a step that would otherwise hang.
const patience = 2 * time.Minute

// tab is a page of the browser. When it closes, the test fails if the page logged an error or called another host.
type tab struct {
	testing.TB
	ctx   context.Context
	close func()

	mu sync.Mutex
	// outage excuses the failed connections of a test that stops the server.
	outage bool
	// offline excuses the one request for an exported page.
	offline bool
}

func openTab(browser context.Context, t testing.TB, address *url.URL) *tab {
	t.Helper()
	p := &tab{TB: t}
	var requests []string
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithListener(func(event any) {
		p.mu.Lock()
		defer p.mu.Unlock()
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			requests = append(requests, event.Request.URL)
		case *network.EventWebSocketCreated:
			requests = append(requests, event.URL)
		}
	}))
	p.ctx = ctx
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 860)))

	var watching sync.WaitGroup
	console := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range console {
			p.mu.Lock()
			unreachable := err == nil && (strings.HasPrefix(message.Text, "WebSocket connection") || strings.HasSuffix(message.Text, "ERR_CONNECTION_REFUSED"))
			if err == nil && (!p.outage || !unreachable) {
				t.Errorf("the console says: %v", message)
			}
			p.mu.Unlock()
		}
	})
	p.close = sync.OnceFunc(func() {
		cancel()
		watching.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		if !slices.ContainsFunc(requests, func(r string) bool { return strings.HasSuffix(r, "/app.wasm") }) {
			t.Errorf("the page's requests were not seen: %v", requests)
		}
		for _, request := range requests {
			if u, err := url.Parse(request); err != nil || u.Host != address.Host && u.Scheme != "data" && (!p.offline || filepath.Ext(u.Path) != ".html") {
				t.Errorf("the page asked for %s", request)
			}
		}
	})
	t.Cleanup(p.close)
	p.do(chromedp.Navigate(address.String()))
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	must(p.TB, chromedp.Do(ctx, steps...))
}

// helpers may be used in any expression that a test evaluates.
const helpers = `
	const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
	const texts = (selector) => all(selector).map((e) => e.innerText.trim());
	const text = (selector) => texts(selector).join("|");
	const button = (name) => all("button, a").find((e) => (e.textContent === name || e.ariaLabel === name) && !e.disabled);
	const cell = (i) => all(".block.cell")[i];
	const points = () => all(".curve")[0]?.points.length ?? 0;
`

func evaluate[T any](p *tab, expression string) (T, error) {
	return chromedp.Run(p.ctx, chromedp.Evaluate[T]("(() => {"+helpers+"return "+expression+"})()"))
}

func value[T any](p *tab, expression string) T {
	p.Helper()
	v, err := evaluate[T](p, expression)
	must(p.TB, err)
	return v
}

// eventually reports whether something comes true in time. It looks less often as it waits, since each look takes the
// processor from what it waits for.
func eventually(met func() bool) bool {
	for began := time.Now(); !met(); time.Sleep(min(10*time.Millisecond+time.Since(began)/8, 200*time.Millisecond)) {
		if time.Since(began) > patience {
			return false
		}
	}
	return true
}

// await waits until a JavaScript expression is true. It may throw meanwhile, and the page may be loading.
func (p *tab) await(format string, args ...any) {
	p.Helper()
	condition := fmt.Sprintf(format, args...)
	var err error
	if !eventually(func() (met bool) {
		met, err = evaluate[bool](p, "Boolean("+condition+")")
		return met
	}) {
		p.screenshot("failure")
		p.Fatalf("never true: %s (%v). The page says:\n%s", condition, err, value[string](p, "document.body.innerText"))
	}
}

// click moves the mouse to the element that an expression gives, once there is one and it stands still, and clicks.
func (p *tab) click(element string, options ...chromedp.MouseOption) {
	p.Helper()
	p.await("%s", element)
	// As for a person, it has been painted by then: a menu gets its place in its first frame.
	value[bool](p, `!(window.painted = document.hidden, requestAnimationFrame(() => setTimeout(() => window.painted = true)))`)
	p.await("window.painted !== false && (%s)", element)
	// A block's tools take clicks only once the pointer is over the block, so it goes by way of that one's corner.
	way := `[` + element + `].flatMap((e) => {
		if (!e.closest(".top")) e.scrollIntoView({block: "center"});
		const [near, box] = [e.closest(".block") ?? e, e].map((e) => e.getBoundingClientRect());
		return [near.x + 2, Math.max(0, near.y + 12), box.x + box.width / 2, box.y + box.height / 2];
	})`
	var last []float64
	if !eventually(func() bool {
		p.await("%s", element)
		at, err := evaluate[[]float64](p, way)
		if err != nil {
			return false
		}
		p.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at[0], at[1]), chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at[2], at[3]))
		last, err = evaluate[[]float64](p, way)
		return err == nil && slices.Equal(at, last)
	}) {
		p.Fatalf("%s never stood still", element)
	}
	p.do(chromedp.MouseClickXY(last[2], last[3], options...))
}

func (p *tab) press(name string) {
	p.Helper()
	p.click(fmt.Sprintf("button(%q)", name))
}

// retype replaces the text that has the focus.
func (p *tab) retype(text string) {
	p.Helper()
	if value[bool](p, `document.activeElement.matches(".cm-content")`) { // An editor would hear of selectAll only later.
		p.keys("Ctrl-a")
	} else {
		value[bool](p, `document.execCommand("selectAll")`)
	}
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	must(p.TB, err)
}

// screenshot saves what the window shows in both colour schemes, if pictures are wanted.
func (p *tab) screenshot(name string) {
	p.Helper()
	folder := os.Getenv("PITH_TEST_SCREENSHOTS")
	if folder == "" {
		return
	}
	must(p.TB, os.MkdirAll(folder, 0o777))
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		must(p.TB, err)
		picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		must(p.TB, err)
		must(p.TB, os.WriteFile(filepath.Join(folder, name+"-"+scheme+".png"), picture, 0o666))
	}
}
