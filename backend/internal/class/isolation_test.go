package class

import (
	"archive/zip"
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/server"
	"pith/backend/internal/testenv"
	"pith/backend/internal/worker"
	"pith/backend/notebook"
	"pith/backend/protocol"
)

// private is in every file that student A must not see.
const private = "not-for-student-a"

const solved = "# BEGIN SOLUTION\nanswer = \"" + private + "\"\n# END SOLUTION"

var (
	handshake = []string{"Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA=="}
	wildcard  = regexp.MustCompile(`\{[^}]*\}`)
)

// aimed returns a request for a route, in which every part that could name a file names this one.
func aimed(route, name string) (method, path, form string) {
	method, pattern, _ := strings.Cut(route, " ")
	path = wildcard.ReplaceAllStringFunc(pattern, func(part string) string {
		return map[bool]string{false: url.PathEscape(name)}[part == "{$}"]
	})
	form = url.Values{"notebook": {name}, "name": {name}, "path": {name}, "as": {"html"}, "free": {"files"}}.Encode()
	return method, path + "?" + form, form
}

func classRoutes() (all []string) {
	for _, r := range routes {
		all = append(all, r.method+" "+pagePath+r.pattern)
	}
	return all
}

func (u user) cookie() *http.Cookie {
	u.Helper()
	response, _ := u.request(http.MethodGet, u.base+"/?token="+u.token, "")
	return response.Cookies()[0]
}

func TestEveryRouteRefusesEveryoneElse(t *testing.T) {
	for _, base := range []string{"", "/lab/pith"} {
		r := newRoom(t, twoStudents+"Student C,c@example.org\n", func(o *Options) { o.Server.BasePath = base })
		r.write("lab.pith.md", cells(solved))
		r.write(of("student-b", "lab.pith.md"), cells(strconv.Quote(private)))
		a, b, c := r.student("student-a"), r.student("student-b"), r.student("student-c")
		cookieOfC := c.cookie()
		r.instructor().act(http.MethodPost, "/class/revoke/student-c", "")
		cookieOfA := a.cookie()
		_, refusal := r.request(http.MethodGet, base+"/student/nobody/", "", "Accept", "application/json")
		before := r.tree(".")

		credentials := map[string]struct {
			token  string
			cookie *http.Cookie
		}{
			"no token":          {},
			"a wrong token":     {b.token + "a", &http.Cookie{Name: cookieOfA.Name, Value: b.token}},
			"another student's": {a.token, cookieOfA},
			"a revoked one":     {c.token, cookieOfC},
		}
		for target, all := range map[string][]string{b.base: server.Routes(), c.base: server.Routes(), base: append(server.Routes(), classRoutes()...)} {
			for _, route := range all {
				method, path, form := aimed(route, map[bool]string{true: "student-b", false: "lab.pith.md"}[strings.Contains(route, "{student}")])
				for name, has := range credentials {
					for way, headers := range map[string][]string{
						"&token=" + has.token: nil,
						"&header":             {"Authorization", "Bearer " + has.token},
						"&cookie":             {"Cookie", cookieOfA.Name + "=" + valueOf(has.cookie)},
					} {
						headers = append(append(headers, handshake...), "Accept", "application/json")
						response, body := r.request(method, target+path+way, form, headers...)
						if route == "GET /healthz" && target == base {
							continue
						}
						if response.StatusCode != http.StatusUnauthorized || body != refusal || len(response.Cookies()) > 0 {
							t.Errorf("%s %s%s with %s: %d %s", method, target, path+way, name, response.StatusCode, body)
						}
					}
				}
			}
		}
		if diff := cmp.Diff(before, r.tree(".")); diff != "" {
			t.Errorf("the files changed:\n%s", diff)
		}

		// The same requests do reach a route with the right token, and a student's server has none of the class's.
		for _, route := range append(server.Routes(), classRoutes()...) {
			method, path, form := aimed(route, "missing.pith.md")
			for _, u := range []user{b, r.instructor()} {
				status, body := u.call(method, path, form)
				unknown := body == "404 page not found\n" || status == http.StatusMethodNotAllowed
				if status == http.StatusUnauthorized || unknown != (u == b && strings.Contains(route, " "+pagePath)) {
					t.Errorf("%s %s%s with its own token: %d %s", method, u.base, path, status, body)
				}
			}
		}
	}
}

func valueOf(c *http.Cookie) string {
	if c == nil {
		return ""
	}
	return c.Value
}

// trespass sets up another's files and the solutions, and returns the ways in which student A might name them.
func (r *room) trespass(file string) []string {
	r.write(file, cells(solved))
	r.write(of("student-b", file), cells(strconv.Quote(private)))
	for link, target := range map[string]string{"next": "../student-b", "up": r.folder, "to-" + file: r.path(of("student-b", file))} {
		_ = os.Symlink(target, r.path(of("student-a", link))) // It may be there from an earlier call.
	}
	return []string{
		"../student-b/" + file, "../../../" + file, "x/../../student-b/" + file, `..\student-b\` + file, "../../class.json", "../../links.csv",
		r.path(of("student-b", file)), r.path(file), r.path("roster.csv"), "next/" + file, "up/" + file, "to-" + file, "../student-b/" + file + "/x", "next", "..", "../student-b",
		"../../files/../students/student-b/" + file, ".pith/format.json", ".pith/../../student-b/" + file,
	}
}

func (r *room) others() map[string]string {
	files := r.tree(".")
	for name := range files {
		if strings.HasPrefix(name, of("student-a", "")) {
			delete(files, name)
		}
	}
	return files
}

func TestNoPathLeadsOutOfAStudentsFolder(t *testing.T) {
	r := newRoom(t, twoStudents)
	a, b, names := r.student("student-a"), r.student("student-b"), r.trespass("lab.pith.md")
	before := r.others()
	for _, route := range server.Routes() {
		for _, name := range names {
			method, path, form := aimed(route, name)
			status, body := a.call(method, path, form, handshake...)
			if strings.Contains(body, private) || strings.Contains(body, b.token) || status == http.StatusSwitchingProtocols || status == http.StatusTooManyRequests ||
				status < 300 && strings.Contains(route, "{path") {
				t.Errorf("%s %s: %d %s", method, path, status, body)
			}
		}
	}
	// A path that leaves the base is judged where it arrives.
	for _, path := range []string{"/../student-b/source/lab.pith.md", "/%2e%2e/student-b/source/lab.pith.md", "%2f..%2fstudent-b/source/lab.pith.md", "/../../class"} {
		response, err := r.web.Client().Get(r.web.URL + a.base + path + "?token=" + a.token)
		r.must(err)
		if response.Body.Close(); response.StatusCode < 400 {
			t.Errorf("%s answers %d", path, response.StatusCode)
		}
	}

	for _, entry := range []string{"../student-b/cat/1.png", "../../student-b/cat/1.png", r.path("cat/1.png"), `..\..\student-b\1.png`, "link/1.png"} {
		var content bytes.Buffer
		archive := zip.NewWriter(&content)
		link := &zip.FileHeader{Name: "link"}
		link.SetMode(fs.ModeSymlink | 0o777)
		for _, header := range []*zip.FileHeader{link, {Name: "dog/1.png"}, {Name: entry}} {
			w, err := archive.CreateHeader(header)
			r.must(err)
			_, err = w.Write([]byte(r.path(of("student-b", ""))))
			r.must(err)
		}
		r.must(archive.Close())
		a.call(http.MethodPost, "/upload?name=pets.zip", content.String())
	}
	if diff := cmp.Diff(before, r.others()); diff != "" {
		t.Errorf("files outside the student's folder changed:\n%s", diff)
	}
}

func TestNoCellLeavesAStudentsFolder(t *testing.T) {
	r := newRoom(t, twoStudents)
	r.write(of("student-a", "mine.pith.md"), cells(`m = build_model(lambda x: nn.dense(nn.flatten(x), 2), synthetic_data((1, 4, 4), 2, 8))`, "1"))
	names := r.trespass("answers.csv")
	r.write(Home+"/files/shared.csv", "given")
	before := r.others()
	tab := r.student("student-a").open("mine.pith.md")
	if status, text := tab.run(0); status != protocol.Done {
		t.Fatal(text)
	}
	for _, name := range names {
		calls := []string{"load_data(%q)", "predict(m, %q)"}
		if strings.HasSuffix(name, ".csv") {
			calls = append(calls, `export(table([{"a": 1}]), %q, overwrite=True)`)
		}
		for _, call := range calls {
			if strings.Contains(name, `\`) && filepath.Separator != '\\' { // Here that is a name like any other.
				continue
			}
			tab.set(1, fmt.Sprintf(call, name))
			status, text := tab.run(1)
			if status != protocol.Failed || !strings.Contains(text, "outside the workspace") && !strings.Contains(text, "is hidden") {
				t.Errorf("%s is %s: %s", tab.Cells()[1].Source, status, text)
			}
		}
	}
	tab.set(1, `export(table([{"a": 1}]), "../../files/shared.csv", overwrite=True)`)
	if status, text := tab.run(1); status != protocol.Failed {
		t.Errorf("a student wrote to the files that were handed out: %s", text)
	}
	if diff := cmp.Diff(before, r.others()); diff != "" {
		t.Errorf("files outside the student's folder changed:\n%s", diff)
	}
}

// everyAction reads the actions from the protocol's source, so that a new one cannot be missed.
func everyAction(t *testing.T) (actions []protocol.Action) {
	files, _ := filepath.Glob(filepath.Join(testenv.Root(t), "backend", "protocol", "*.go"))
	for _, file := range files {
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(parsed) {
			if spec, ok := node.(*ast.ValueSpec); ok && fmt.Sprint(spec.Type) == "Action" {
				actions = append(actions, protocol.Action(strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`)))
			}
		}
	}
	if len(actions) < 13 {
		t.Fatalf("found only %v", actions)
	}
	return actions
}

func TestNoMessageReachesAnothersNotebook(t *testing.T) {
	var runsOfOthers atomic.Int32
	r := newRoom(t, twoStudents, func(o *Options) {
		o.Server.StartWorker = func(config worker.Config) (server.Worker, error) {
			if filepath.Base(config.Workspace) != "student-a" {
				runsOfOthers.Add(1)
			}
			return nil, fmt.Errorf("no worker for %s", config.Notebook)
		}
	})
	text := cells(strconv.Quote(private))
	for _, name := range []string{"lab.pith.md", of("student-b", "lab.pith.md")} {
		r.write(name, text)
	}
	r.write(of("student-a", "lab.pith.md"), cells("1"))
	var link struct{ URL string }
	r.instructor().decode(http.MethodPost, "/link/lab.pith.md", "", &link)
	reader := user{r, strings.TrimSuffix(strings.TrimPrefix(link.URL, r.web.URL), "/"), r.class.Token()}

	for _, pair := range []struct{ owner, other user }{{r.student("student-b"), r.student("student-a")}, {r.instructor(), reader}} {
		owner := pair.owner.open("lab.pith.md")
		cell := owner.Cells()[0].ID
		command := func(action protocol.Action) protocol.Command {
			c, err := pair.owner.open("lab.pith.md").Edit(notebook.Edit{Op: notebook.SetSource, ID: cell, Source: "2"})
			r.must(err)
			c.Action, c.Cell, c.Name, c.Value, c.Picture = action, cell, "rate", "1", []byte("picture")
			return c
		}
		for _, action := range everyAction(t) {
			other := pair.other.open("lab.pith.md")
			other.send(command(action))
			other.leave()
			seen := pair.owner.open("lab.pith.md")
			if state := seen.State; state.Cells[cell].Status != "" || len(state.Params) > 0 || seen.Cells()[0].Source != strconv.Quote(private) {
				t.Errorf("after %s from %s, the notebook is %v, with %+v", action, pair.other.base, seen.Cells(), state)
			}
			if pair.other != reader && strings.Contains(fmt.Sprint(other.Replica), private) {
				t.Errorf("%s showed another's notebook", action)
			}
		}
		if n := runsOfOthers.Load(); n > 0 {
			t.Fatalf("%d runs were started from %s", n, pair.other.base)
		}
		// From its owner, the same commands do their work.
		owner.send(command(protocol.ActionRun))
		r.must(owner.until(func() bool { return owner.State.Cells[cell].Status == protocol.Failed }))
		if runsOfOthers.Swap(0) != 1 {
			t.Error("the owner's run was not counted")
		}
	}

	for _, route := range append(server.Routes(), classRoutes()...) {
		method, path, form := aimed(route, "lab.pith.md")
		if status, body := reader.call(method, path, form); status != http.StatusForbidden && (method != http.MethodGet || strings.Contains(route, pagePath)) {
			t.Errorf("by a read-only link, %s answers %d: %s", route, status, body)
		}
	}
}

func TestReadOnlyLinksShowNoWorkAndNoSolutions(t *testing.T) {
	r := newRoom(t, twoStudents)
	r.write("lab.pith.md", cells(solved))
	r.hand("lab.pith.md")
	for want, u := range map[string]user{"holds solutions": r.instructor(), "only you and your instructor": r.student("student-a")} {
		if status, body := u.call(http.MethodPost, "/link/lab.pith.md", ""); status != http.StatusForbidden || !strings.Contains(body, want) {
			t.Errorf("making a link under %q: %d %s", u.base, status, body)
		}
	}
}

func TestAReadOnlyLinkIsOffWhileItsNotebookHoldsSolutions(t *testing.T) {
	r := newRoom(t, twoStudents)
	r.write("lab.pith.md", cells("1"))
	link, err := url.Parse(r.instructor().act(http.MethodPost, "/link/lab.pith.md", "").URL)
	r.must(err)
	reader := user{r, strings.TrimSuffix(link.Path, "/"), ""}
	watching, author := reader.open("lab.pith.md"), r.instructor().open("lab.pith.md")
	author.set(0, solved)
	if watching.until(func() bool { return strings.Contains(watching.String(), private) }) == nil {
		t.Error("the open tab is sent the solution")
	}
	for _, path := range []string{"/", "/ws", "/files/figure.png"} {
		if status, body := reader.get(path); status != http.StatusForbidden || !strings.Contains(body, "holds solutions") {
			t.Errorf("%s answers %d", path, status)
		}
	}
	author.set(0, "2")
	if source := reader.open("lab.pith.md").Cells()[0].Source; source != "2" {
		t.Errorf("without solutions, the link shows %q", source)
	}
}

func TestOneBrowserHoldsSeveralLinks(t *testing.T) {
	r := newRoom(t, "Name\nStudent A\nStudent AB\nStudent C\n")
	jar, err := cookiejar.New(nil)
	r.must(err)
	browser := &http.Client{Jar: jar}
	visit := func(path string, want int) {
		t.Helper()
		response, err := browser.Get(r.web.URL + path)
		r.must(err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s answers %d, not %d", path, response.StatusCode, want)
		}
	}
	a, ab, c := r.student("student-a"), r.student("student-ab"), r.student("student-c")
	visit(a.base+"/?token="+a.token, http.StatusOK)
	visit(ab.base+"/", http.StatusUnauthorized)
	visit(ab.base+"/?token="+ab.token, http.StatusOK)
	for path, want := range map[string]int{a.base: http.StatusOK, ab.base: http.StatusOK, c.base: http.StatusUnauthorized, "": http.StatusUnauthorized} {
		visit(path+"/", want)
	}
	r.instructor().act(http.MethodPost, "/class/revoke/student-a", "")
	visit(a.base+"/", http.StatusUnauthorized)
	visit(ab.base+"/", http.StatusOK)

	// The instructor gets in everywhere, and is not counted as the student. A revoked link fails for them too.
	visit("/class?token="+r.class.Token(), http.StatusOK)
	visit(c.base+"/", http.StatusOK)
	visit(a.base+"/", http.StatusOK)
	visit(a.base+"/?token="+a.token, http.StatusUnauthorized)
	if _, seen := r.class.seat("student-c").server.Presence(); !seen.IsZero() {
		t.Error("the instructor's visit counts as the student's")
	}
	visit(c.base+"/?token="+c.token, http.StatusOK)
	if connected, _ := r.class.seat("student-c").server.Presence(); !connected {
		t.Error("a student's link does not count in the instructor's browser")
	}
}

func TestAStudentsFileIsNeverAPage(t *testing.T) {
	r := newRoom(t, twoStudents)
	for _, name := range []string{"page.html", "picture.svg", "code.js"} {
		r.write(of("student-a", name), "<script>fetch('/class/links.csv')</script>")
		response, _ := r.request(http.MethodGet, "/student/student-a/files/"+name, "", "Authorization", "Bearer "+r.class.Token())
		if h := response.Header; response.StatusCode != http.StatusOK || !strings.HasPrefix(h.Get("Content-Disposition"), "attachment") ||
			!strings.Contains(h.Get("Content-Security-Policy"), "sandbox") || h.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s comes with %v", name, h)
		}
	}
}

func TestDataFoldersHoldNothingPrivate(t *testing.T) {
	r := newRoom(t, twoStudents)
	r.stop()
	r.write("data/cat/1.png", "")
	r.write("labs/deep/one.pith.md", cells(solved))
	r.write("admin/roster.csv", twoStudents)
	r.must(os.Symlink(r.folder, r.path("again")))
	r.options.Roster = r.path("admin/roster.csv")
	for data, want := range map[string]string{
		".": "your notebooks", "..": "your notebooks", "again": "your notebooks", "labs": "solutions in deep/one.pith.md", "admin": "the roster",
		of("student-b", ""): "private files", Home: "private files", ".pith": "private files",
	} {
		r.options.Server.Worker.Data = []string{r.path("data"), r.path(data)}
		if _, _, err := Open(r.options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--data %s gives %v", data, err)
		}
	}
	r.options.Server.Worker.Data = []string{r.path("data")}
	r.start()
}
