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

	"pith/backend/internal/testenv"
)

// patience only ends a step that would otherwise hang.
const patience = 2 * time.Minute

// startBrowser starts Chromium with a profile of its own.
func startBrowser(t testing.TB) context.Context {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testenv.Program(t, "PITH_TEST_CHROMIUM", "chromium", "chromium-browser", "google-chrome")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true),
		chromedp.Flag("disable-quic", true),
		chromedp.WSURLReadTimeout(patience),
	)
	allocator, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	browser, cancel := chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	must(t, chromedp.Do(browser))
	return browser
}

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
			if err == nil && (!p.outage || !strings.HasPrefix(message.Text, "WebSocket connection")) {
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

// await waits until a JavaScript expression is true. It may throw meanwhile, and the page may be loading.
func (p *tab) await(format string, args ...any) {
	p.Helper()
	condition := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		met, err := evaluate[bool](p, "Boolean("+condition+")")
		if met {
			return
		}
		if time.Now().After(deadline) {
			p.screenshot("failure")
			p.Fatalf("never true: %s (%v). The page says:\n%s", condition, err, value[string](p, "document.body.innerText"))
		}
	}
}

// click moves the mouse to the element that an expression gives, once there is one, and clicks.
func (p *tab) click(element string, options ...chromedp.MouseOption) {
	p.Helper()
	p.await("%s", element)
	// As for a person, it has been painted by then: a menu gets its place in its first frame.
	value[bool](p, `!(window.painted = document.hidden, requestAnimationFrame(() => setTimeout(() => window.painted = true)))`)
	p.await("window.painted !== false && (%s)", element)
	at := value[[]float64](p, `[`+element+`].flatMap((e) => {
		if (!e.closest(".top")) e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})`)
	// A block's tools take clicks only once the pointer is over the block.
	near := value[[]float64](p, `[(`+element+`).closest(".block") ?? `+element+`].flatMap((e) => {
		const box = e.getBoundingClientRect();
		return [box.x + 2, Math.max(0, box.y + 12)];
	})`)
	p.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, near[0], near[1]))
	p.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at[0], at[1]), chromedp.MouseClickXY(at[0], at[1], options...))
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
