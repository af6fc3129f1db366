package browsertest

import (
	"context"
	"os"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"pith/backend/internal/testenv"
)

// unneeded lists the features that chromedp turns off, and those that give each window processes that no page uses.
const unneeded = "Translate,BlinkGenPropertyTrees,SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI"

// launchChromium starts Chromium with a profile of its own.
func launchChromium(t testing.TB, more ...chromedp.ExecAllocatorOption) (browser context.Context, stop func()) {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testenv.Program(t, "PITH_TEST_CHROMIUM", "chromium", "chromium-browser", "google-chrome")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-features", unneeded),
		chromedp.Flag("disable-quic", true),
		chromedp.WSURLReadTimeout(patience),
	)
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	browser, cancel := chromedp.NewContext(allocator)
	stop = func() {
		cancel()
		release()
	}
	if err := chromedp.Do(browser); err != nil {
		stop()
		t.Fatal(err)
	}
	return browser, stop
}

// sharedChromium serves all the tests, since starting one costs more than most of them do. TestMain stops it.
var (
	sharedChromium context.Context
	stopChromium   = func() {}
)

// startBrowser returns a browser whose cookies, storage, cache and downloads are its own. A benchmark gets a whole one.
func startBrowser(t testing.TB) context.Context {
	t.Helper()
	if _, measuring := t.(*testing.B); measuring {
		browser, stop := launchChromium(t)
		t.Cleanup(stop)
		return browser
	}
	if sharedChromium == nil || sharedChromium.Err() != nil {
		stopChromium()
		// No test's page lives long enough to earn back the optimizing of its WebAssembly.
		sharedChromium, stopChromium = launchChromium(t, chromedp.Flag("js-flags", "--liftoff-only"))
	}
	shared := sharedChromium
	made, err := chromedp.CallBrowser(shared, target.CreateBrowserContext, target.CreateBrowserContextParams{})
	must(t, err)
	browser, cancel := chromedp.NewContext(shared, chromedp.WithExistingBrowserContext(made.BrowserContextID))
	t.Cleanup(func() {
		cancel()
		_, err := chromedp.CallBrowser(shared, target.DisposeBrowserContext, target.DisposeBrowserContextParams(made))
		must(t, err)
	})
	return browser
}
