package server

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

// handshake makes a request a socket's.
var handshake = []string{"Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA=="}

func TestTheGuardCoversEveryRoute(t *testing.T) {
	// A request that succeeds for each route.
	examples := map[string]struct {
		path   string
		status int
	}{
		"GET /{$}":                {"/?", http.StatusOK},
		"POST /{$}":               {"/?", http.StatusSeeOther},
		"GET /notebook/{path...}": {"/notebook/a.pith.md?", http.StatusOK},
		"GET /ws":                 {"/ws?notebook=a.pith.md", http.StatusSwitchingProtocols},
		"GET /files/{path...}":    {"/files/a.pith.md?", http.StatusOK},
		"GET /static/{path...}":   {"/static/boot.js?", http.StatusOK},
		"GET /healthz":            {"/healthz?", http.StatusOK},
	}
	for _, base := range []string{"", "/lab/pith"} {
		b := newBench(t, "secret = 1")
		b.restart(func(o *Options) { o.BasePath = base })
		first, _ := b.request(http.MethodGet, base+"/?token="+url.QueryEscape(testToken), "")
		cookie := first.Cookies()[0]
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != base+"/" {
			t.Errorf("the cookie is %v", cookie)
		}
		bearer, crumb, query := "Bearer "+testToken, cookie.Name+"="+cookie.Value, "&token="+url.QueryEscape(testToken)

		for _, route := range routes {
			example, ok := examples[route.method+" "+route.pattern]
			if !ok {
				t.Fatalf("%s has no example", route.pattern)
			}
			locked := http.StatusUnauthorized
			if route.pattern == healthPath {
				locked = http.StatusOK
			}
			for name, c := range map[string]struct {
				query   string
				headers []string
				want    int
			}{
				"token in the query":  {query, nil, example.status},
				"token in the header": {"", []string{"Authorization", bearer}, example.status},
				"cookie":              {"", []string{"Cookie", crumb, "Origin", b.web.URL}, example.status},
				"tunnel":              {query, []string{"Host", "localhost:9", "Origin", "http://localhost:9"}, example.status},
				"no token":            {"", nil, locked},
				"empty token":         {"&token=", []string{"Authorization", "Bearer "}, locked},
				"wrong token":         {"&token=the", []string{"Authorization", bearer + "s", "Cookie", crumb + "0"}, locked},
				"wrong Host":          {query, []string{"Host", "other.test"}, http.StatusForbidden},
				"Host like ours":      {query, []string{"Host", "localhost.other.test"}, http.StatusForbidden},
				"Host not loopback":   {query, []string{"Host", "192.0.2.1"}, http.StatusForbidden},
				"wrong Origin":        {query, []string{"Origin", "http://other.test"}, http.StatusForbidden},
				"Origin on a port":    {"", []string{"Cookie", crumb, "Origin", "http://127.0.0.1:1"}, http.StatusForbidden},
				"null Origin":         {"", []string{"Cookie", crumb, "Origin", "null"}, http.StatusForbidden},
			} {
				response, body := b.request(route.method, base+example.path+c.query, "name="+url.QueryEscape(name), append(c.headers, handshake...)...)
				if response.StatusCode != c.want {
					t.Errorf("%s %s%s, %s: got %d, want %d", route.method, base, example.path, name, response.StatusCode, c.want)
				}
				if c.want < 400 {
					continue
				}
				_, err := os.Stat(filepath.Join(b.folder, name+".pith.md"))
				if err == nil || len(response.Cookies()) > 0 || strings.Contains(body, "a.pith.md") || strings.Contains(body, "secret") {
					t.Errorf("%s, %s: the refusal gave something away, or made a file: %s", example.path, name, body)
				}
			}
		}
		if response, _ := b.request(http.MethodGet, "/no/such/route", ""); response.StatusCode != http.StatusUnauthorized {
			t.Errorf("an unknown route answers %d without the token", response.StatusCode)
		}
		if policy := first.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") ||
			strings.Contains(policy, "unsafe-inline") || first.Header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("the headers are %v", first.Header)
		}
	}
}

func TestBehindAProxy(t *testing.T) {
	b := newBench(t)
	b.restart(func(o *Options) { o.PublicURL, o.BasePath = &url.URL{Scheme: "https", Host: "lab.test"}, "/p" })
	for _, host := range []string{"lab.test", "127.0.0.1:1"} { // A proxy may pass the Host on, or use its own.
		response, body := b.request(http.MethodGet, "/p/", "",
			"Host", host, "Origin", "https://lab.test", "X-Forwarded-Proto", "https", "Authorization", "Bearer "+testToken)
		if !strings.Contains(body, `href="/p/notebook/a.pith.md"`) || !response.Cookies()[0].Secure {
			t.Errorf("as %s: %v %s", host, response.Cookies(), body)
		}
	}
	for path, want := range map[string]int{"/p": http.StatusTemporaryRedirect, "/": http.StatusNotFound, "/pp/": http.StatusNotFound} {
		if status, _ := b.get(path); status != want {
			t.Errorf("%s answers %d, not %d", path, status, want)
		}
	}
}

func TestOnlyVisibleFilesOfTheFolderAreServed(t *testing.T) {
	b := newBench(t)
	outside := t.TempDir()
	b.must(os.WriteFile(filepath.Join(outside, "x.pith.md"), []byte("private"), 0o666))
	b.write(".hidden/x.pith.md", "private")
	b.write(".x.pith.md", "private")
	b.write("out/é #1.html", "<p>model</p>")
	for link, target := range map[string]string{
		"away": outside, "away.pith.md": filepath.Join(outside, "x.pith.md"), "shy.pith.md": ".x.pith.md", "near.html": "out/é #1.html",
	} {
		b.must(os.Symlink(target, filepath.Join(b.folder, link)))
	}
	for _, name := range []string{
		".hidden/x.pith.md", ".x.pith.md", "away/x.pith.md", "away.pith.md", "shy.pith.md", "out", "missing.pith.md", "a\x00.pith.md",
		"../" + filepath.Base(outside) + "/x.pith.md", filepath.Join(outside, "x.pith.md"),
	} {
		for _, route := range []string{"/files/", "/notebook/", "/static/", "/ws?notebook="} {
			if status, body := b.get(route + url.PathEscape(name)); status != http.StatusNotFound {
				t.Errorf("%s%s answers %d: %s", route, name, status, body)
			}
		}
	}
	if _, list := b.get("/"); strings.Count(list, "<li>") != 1 {
		t.Errorf("the list should hold one notebook: %s", list)
	}
	for _, path := range []string{"/files/out/%C3%A9%20%231.html", "/files/near.html"} {
		response, body := b.request(http.MethodGet, path, "", "Authorization", "Bearer "+testToken)
		if body != "<p>model</p>" || !strings.HasPrefix(response.Header.Get("Content-Disposition"), "attachment") ||
			!strings.Contains(response.Header.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("%s gives %q with %v", path, body, response.Header)
		}
	}
}

func TestPages(t *testing.T) {
	b := newBench(t)
	b.write(`labs/<b>"1" #?.pith.md`, "# One")
	b.write("new.pith.md", "---\npith: 7\n---\n")
	const link = "/notebook/labs/%3Cb%3E%221%22%20%23%3F.pith.md"
	for _, c := range []struct {
		path   string
		status int
		want   string
	}{
		{"/", http.StatusOK, `href="` + link + `"><span class="name">labs/&lt;b&gt;&#34;1&#34; #?.pith.md`},
		{"/", http.StatusOK, `href="/notebook/tour.pith.md"`},
		{link, http.StatusOK, `data-notebook="labs/&lt;b&gt;&#34;1&#34; #?.pith.md" data-folder="labs"`},
		{"/notebook/new.pith.md", http.StatusUnprocessableEntity, "update Pith"},
		{"/notebook/a.txt", http.StatusNotFound, "does not end in .pith.md"},
	} {
		if status, body := b.get(c.path); status != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%s answers %d without %s: %s", c.path, status, c.want, body)
		}
	}
	b.restart(func(o *Options) { o.Static = fstest.MapFS{} })
	if status, body := b.get("/notebook/a.pith.md"); status != http.StatusServiceUnavailable || !strings.Contains(body, "Build it with make") {
		t.Errorf("without the page: %d %s", status, body)
	}
}

func TestMakingNotebooksOverwritesNothing(t *testing.T) {
	b := newBench(t, "mine")
	if b.get("/notebook/tour.pith.md"); b.read(tourName) != "# Tour\n" {
		t.Error("the tour was not made")
	}
	b.write(tourName, "changed")
	if b.get("/notebook/tour.pith.md"); b.read(tourName) != "changed" {
		t.Error("the tour was made again")
	}
	for name, want := range map[string]int{
		"Lab 1.pith.md": http.StatusSeeOther, "a": http.StatusConflict, "": http.StatusBadRequest, "../b": http.StatusBadRequest, ".b": http.StatusBadRequest,
	} {
		response, _ := b.request(http.MethodPost, "/", "name="+url.QueryEscape(name), "Authorization", "Bearer "+testToken)
		if response.StatusCode != want {
			t.Errorf("the name %q answers %d, not %d", name, response.StatusCode, want)
		}
	}
	if got := b.read("Lab 1.pith.md"); got != "---\npith: 1\n---\n\n# Lab 1\n\n```starlark\n```\n" || b.read("a.pith.md") != notebookText("mine") {
		t.Errorf("the new notebook is %q", got)
	}
}
