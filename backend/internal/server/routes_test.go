package server

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// handshake makes a request a socket's.
var handshake = []string{"Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA=="}

// act sends a form as the home page does, and returns the status and the answer. A refusal's title is in its Text.
func (b *bench) act(path, form string) (int, outcome) {
	b.Helper()
	response, body := b.request(http.MethodPost, path, form, "Authorization", "Bearer "+testToken, "Accept", "application/json")
	var answer struct {
		outcome
		Title string
	}
	b.must(json.Unmarshal([]byte(body), &answer))
	answer.Text = strings.TrimPrefix(answer.Title+": "+answer.Text, ": ")
	return response.StatusCode, answer.outcome
}

// share makes a notebook's read-only link, and returns its path without the last slash.
func (b *bench) share(name string) string {
	b.Helper()
	_, body := b.request(http.MethodPost, b.server.link("link", name), "", "Authorization", "Bearer "+testToken)
	var answer struct{ URL string }
	b.must(json.Unmarshal([]byte(body), &answer))
	return strings.TrimSuffix(strings.TrimPrefix(answer.URL, b.web.URL), "/")
}

// tree lists the files of the folder, hidden ones too, but for the store's own.
func (b *bench) tree() (names []string) {
	b.must(fs.WalkDir(os.DirFS(b.folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".pith" {
			return fs.SkipDir
		}
		if err == nil && (!entry.IsDir() || strings.HasPrefix(name, draftPrefix)) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestTheGuardCoversEveryRoute(t *testing.T) {
	// A request that succeeds for each route, and whether a read-only link to a.pith.md may make it.
	examples := map[string]struct {
		path   string
		status int
		shared bool
	}{
		"GET /{$}":                  {"/?", http.StatusOK, true},
		"POST /{$}":                 {"/?", http.StatusSeeOther, false},
		"GET /notebook/{path...}":   {"/notebook/a.pith.md?", http.StatusOK, false},
		"GET /ws":                   {"/ws?notebook=a.pith.md", http.StatusSwitchingProtocols, true},
		"GET /files/{path...}":      {"/files/data/shown.png?", http.StatusOK, true},
		"GET /source/{path...}":     {"/source/a.pith.md?", http.StatusOK, false},
		"GET /export/{path...}":     {"/export/a.pith.md?as=zip", http.StatusOK, false},
		"GET /link/{path...}":       {"/link/a.pith.md?", http.StatusOK, false},
		"POST /link/{path...}":      {"/link/a.pith.md?", http.StatusOK, false},
		"DELETE /link/{path...}":    {"/link/spare.pith.md?", http.StatusOK, false},
		"POST /example/{path...}":   {"/example/tour.pith.md?", http.StatusSeeOther, false},
		"POST /start/{path...}":     {"/start/data?", http.StatusSeeOther, false},
		"POST /rename/{path...}":    {"/rename/spare.pith.md?", http.StatusSeeOther, false},
		"POST /duplicate/{path...}": {"/duplicate/a.pith.md?", http.StatusSeeOther, false},
		"POST /delete/{path...}":    {"/delete/spare.pith.md?", http.StatusSeeOther, false},
		"POST /restore/{id}":        {"/restore/x?", http.StatusSeeOther, false},
		"GET /upload":               {"/upload?name=up.pith.md", http.StatusOK, false},
		"POST /upload":              {"/upload?name=up.pith.md", http.StatusCreated, false},
		"GET /size/{path...}":       {"/size/data?", http.StatusOK, false},
		"GET /storage":              {"/storage?", http.StatusOK, false},
		"POST /storage":             {"/storage?free=results", http.StatusSeeOther, false},
		"GET /catalog":              {"/catalog?", http.StatusOK, true},
		"GET /static/{path...}":     {"/static/boot.js?", http.StatusOK, true},
		"GET /healthz":              {"/healthz?", http.StatusOK, false},
	}
	for _, base := range []string{"", "/lab/pith"} {
		b := newBench(t)
		b.restart(func(o *Options) { o.BasePath = base })
		b.limit(0) // Only a student has /storage.
		b.write("a.pith.md", notebookText("private = 1")+"\n![](data/shown.png)\n")
		b.write("b.pith.md", "# Another")
		b.write("data/shown.png", "private")
		first, _ := b.request(http.MethodGet, base+"/?token="+url.QueryEscape(testToken), "")
		cookie := first.Cookies()[0]
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != base+"/" {
			t.Errorf("the cookie is %v", cookie)
		}
		bearer, crumb, query := "Bearer "+testToken, cookie.Name+"="+cookie.Value, "&token="+url.QueryEscape(testToken)
		link, otherLink := b.share("a.pith.md"), b.share("b.pith.md")
		secret := path.Base(link)

		for i, route := range routes {
			example, ok := examples[route.method+" "+route.pattern]
			if !ok {
				t.Fatalf("%s has no example", route.pattern)
			}
			locked, reader, otherReader := http.StatusUnauthorized, http.StatusForbidden, http.StatusForbidden
			if route.pattern == healthPath {
				locked = http.StatusOK
			}
			if example.shared {
				reader = example.status
			}
			if example.shared && !strings.HasPrefix(route.pattern, "/files") {
				otherReader = example.status // It gets its own notebook.
			}
			for name, c := range map[string]struct {
				base, query string
				headers     []string
				want        int
			}{
				"token in the query":  {base, query, nil, example.status},
				"token in the header": {base, "", []string{"Authorization", bearer}, example.status},
				"cookie":              {base, "", []string{"Cookie", crumb, "Origin", b.web.URL}, example.status},
				"tunnel":              {base, query, []string{"Host", "localhost:9", "Origin", "http://localhost:9"}, example.status},
				"no token":            {base, "", nil, locked},
				"empty token":         {base, "&token=", []string{"Authorization", "Bearer "}, locked},
				"wrong token":         {base, "&token=the", []string{"Authorization", bearer + "s", "Cookie", crumb + "0"}, locked},
				"wrong Host":          {base, query, []string{"Host", "other.test"}, http.StatusForbidden},
				"Host like ours":      {base, query, []string{"Host", "localhost.other.test"}, http.StatusForbidden},
				"Host not loopback":   {base, query, []string{"Host", "192.0.2.1"}, http.StatusForbidden},
				"wrong Origin":        {base, query, []string{"Origin", "http://other.test"}, http.StatusForbidden},
				"Origin on a port":    {base, "", []string{"Cookie", crumb, "Origin", "http://127.0.0.1:1"}, http.StatusForbidden},
				"null Origin":         {base, "", []string{"Cookie", crumb, "Origin", "null"}, http.StatusForbidden},

				"link":                    {link, "", nil, reader},
				"link with the token":     {link, query, []string{"Cookie", crumb}, reader},
				"link from another site":  {link, "", []string{"Origin", "http://other.test"}, http.StatusForbidden},
				"link under a wrong Host": {link, "", []string{"Host", "other.test"}, http.StatusForbidden},
				"another notebook's link": {otherLink, "", nil, otherReader},
				"wrong link":              {link + "x", "", nil, http.StatusNotFound},
				"secret as the token": {base, "&token=" + secret,
					[]string{"Authorization", "Bearer " + secret, "Cookie", cookie.Name + "=" + digest(secret)}, locked},
			} {
				b.write("spare.pith.md", "# Spare")
				b.write(".pith/trash/x/old.pith.md", "# Old")
				b.write(".pith/trash/x/"+trashRecord, `{"notebook": "old.pith.md"}`)
				before := b.tree()
				form := fmt.Sprintf("name=%d+%s", i, url.QueryEscape(name))
				response, body := b.request(route.method, c.base+example.path+c.query, form, append(c.headers, handshake...)...)
				if response.StatusCode != c.want {
					t.Errorf("%s %s%s, %s: got %d, want %d", route.method, base, example.path, name, response.StatusCode, c.want)
				}
				if c.want < 400 && c.base == base {
					continue
				}
				told := strings.Contains(body, "a.pith.md") || strings.Contains(body, "private") || strings.Contains(body, secret)
				mayKnow := c.base == link && c.want < 400 || route.pattern == "/catalog"
				if !slices.Equal(before, b.tree()) || len(response.Cookies()) > 0 || strings.Contains(body, b.folder) || told && !mayKnow {
					t.Errorf("%s, %s: the answer gave something away, or changed a file: %s", example.path, name, body)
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
		for _, route := range []string{"/files/", "/notebook/", "/static/", "/ws?notebook=", "/source/", "/link/"} {
			if status, body := b.get(route + url.PathEscape(name)); status != http.StatusNotFound {
				t.Errorf("%s%s answers %d: %s", route, name, status, body)
			}
		}
		for _, route := range []string{"/rename/", "/duplicate/", "/delete/", "/restore/", "/link/", "/example/"} {
			if status, answer := b.act(route+url.PathEscape(name), "name=new"); status != http.StatusNotFound {
				t.Errorf("%s%s answers %d: %s", route, name, status, answer.Text)
			}
		}
	}
	if _, list := b.get("/"); strings.Count(list, "<li data-path") != 1 {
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
		{"/", http.StatusOK, `href="` + link + `"><span class="name"><span class="folder">labs/</span>&lt;b&gt;&#34;1&#34; #?</span><small>One<`},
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
