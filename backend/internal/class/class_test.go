package class

import (
	"encoding/csv"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/server"
	"pith/backend/protocol"
)

func TestLinksSurviveARestartAndAnEditedRoster(t *testing.T) {
	r := newRoom(t, twoStudents+"Student C,c@example.org\nStudent D,d@example.org\n")
	r.hand(builtIn + "handouts/first.pith.md")
	r.write(of("student-b", "mine.pith.md"), "# Mine")
	instructor, a, b, c, d := r.instructor(), r.student("student-a"), r.student("student-b"), r.student("student-c"), r.student("student-d")
	instructor.act(http.MethodPost, "/class/revoke/student-d", "")
	expect := func(when string, want int, users ...user) {
		t.Helper()
		for _, u := range users {
			if status, _ := u.get("/"); status != want {
				t.Errorf("%s, %q answers %d, not %d", when, u.base, status, want)
			}
		}
	}
	if _, _, err := Open(r.options); err == nil || !strings.Contains(err.Error(), "another pith is serving") {
		t.Errorf("opening the class twice gives %v", err)
	}

	// B leaves, another Student B comes, A is renamed, and the order and the separator change.
	r.stop()
	r.write("roster.csv", "Email;Name\nd@example.org;Student D\nC@example.org;Student C\nb2@example.org;Student B\na@example.org;Student Á\n")
	r.start()
	expect("after the restart", http.StatusOK, instructor, a, c)
	expect("after the restart", http.StatusUnauthorized, b, d)
	if notes := strings.Join(r.notes, " "); !strings.Contains(notes, "new link: Student B.") || !strings.Contains(notes, "work is kept: Student B.") {
		t.Errorf("the notes are %s", notes)
	}
	want := map[string]string{of("student-b-2", "first.pith.md"): "# First\n"}
	if diff := cmp.Diff(want, r.tree(Home+"/students/student-b-2")); diff != "" {
		t.Errorf("the newcomer's folder:\n%s", diff)
	}

	// While the class goes on, a faulty roster changes nothing. Then B is back, and C leaves.
	tabOfA, tabOfC := a.open("first.pith.md"), c.open("first.pith.md")
	r.write("roster.csv", twoStudents+"Student A,a@example.org\n")
	if status, body := instructor.call(http.MethodPost, "/class/roster", ""); status != http.StatusUnprocessableEntity || !strings.Contains(body, "Student A") {
		t.Errorf("a duplicate gives %d: %s", status, body)
	}
	expect("after a faulty roster", http.StatusOK, a, c)
	r.write("roster.csv", twoStudents)
	instructor.act(http.MethodPost, "/class/roster", "")
	tabOfC.ends()
	expect("after reading it again", http.StatusUnauthorized, c)
	if _, text := b.get("/source/mine.pith.md"); text != "# Mine" {
		t.Errorf("the student who came back finds %q", text)
	}
	r.await("A is still connected", func(o overview) bool { return len(o.Students) == 2 && o.Students[0].Connected })
	tabOfA.leave()
}

func TestARecordThatCannotBeReadIsLeftAlone(t *testing.T) {
	r := newRoom(t, twoStudents)
	r.stop()
	for text, want := range map[string]string{
		`{"format": 2, "students": 7}`: "newer Pith (format 2",
		`{"format": 1, "tok`:           "is damaged",
		`{"format": 1, "token": "t", "students": [{"name": "Student A", "slug": "../.."}]}`: "is damaged",
	} {
		r.write(Home+"/"+recordName, text)
		if _, _, err := Open(r.options); err == nil || !strings.Contains(err.Error(), want) || r.read(Home+"/"+recordName) != text {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestAClassOfFormat1Opens(t *testing.T) {
	r := newRoom(t, twoStudents)
	r.stop()
	stored, err := os.ReadFile("testdata/format1/class.json")
	r.must(err)
	r.write(Home+"/"+recordName, string(stored))
	r.start()
	for u, want := range map[user]int{
		{r, "", "instructor"}: http.StatusOK, {r, "/student/first", "one"}: http.StatusOK, {r, "/student/second", ""}: http.StatusUnauthorized,
	} {
		if status, _ := u.get("/"); status != want {
			t.Errorf("%q answers %d, not %d", u.base, status, want)
		}
	}
}

func TestRevokingCutsOffAtOnce(t *testing.T) {
	r := newRoom(t, twoStudents)
	r.write("lab.pith.md", cells("1", "for i in range(1 << 30):\n    for j in range(1 << 30):\n        pass"))
	r.hand("lab.pith.md")
	a := r.student("student-a")
	tab, other := a.open("lab.pith.md"), r.student("student-b").open("lab.pith.md")
	visit := user{r, a.base, r.class.Token()}.open("lab.pith.md")
	tab.set(0, "mine = 1")
	tab.send(protocol.Command{Action: protocol.ActionRun, Cell: tab.Cells()[1].ID})
	r.await("A runs", func(o overview) bool { return o.Students[0].State == running })

	// The server asks for an upload's body only once the request has passed the guard.
	body, feed := io.Pipe()
	upload, err := http.NewRequest(http.MethodPost, r.web.URL+a.base+"/upload?name=late.pith.md&token="+a.token, body)
	r.must(err)
	upload.Header.Set("Expect", "100-continue")
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if response, err := (&http.Transport{ExpectContinueTimeout: patience}).RoundTrip(upload); err == nil {
			response.Body.Close()
		}
	}()
	_, err = feed.Write([]byte("# Late\n"))
	r.must(err)

	r.instructor().act(http.MethodPost, "/class/revoke/student-a", "")
	tab.ends()
	r.must(feed.Close())
	<-ended
	r.await("A's run has stopped", func(o overview) bool {
		return o.Students[0].State == revoked && !o.Students[0].Connected && !o.Students[0].Current.Running
	})
	if r.read(of("student-a", "late.pith.md")) != "" {
		t.Error("an upload went on")
	}
	other.set(0, "still = 1")
	visit.set(1, "helped = 1")

	r.instructor().act(http.MethodPost, "/class/renew/student-a", "")
	if status, _ := a.get("/"); status != http.StatusUnauthorized {
		t.Errorf("the old link answers %d", status)
	}
	if _, text := r.student("student-a").get("/source/lab.pith.md"); text != cells("mine = 1", "helped = 1") {
		t.Errorf("the new link leads to %q", text)
	}
}

func TestThePageShowsHowEveryoneStands(t *testing.T) {
	r := newRoom(t, twoStudents+"Student C,c@example.org\nStudent D,d@example.org\nStudent E,e@example.org\n")
	r.write("lab.pith.md", cells("x = 1", "check(x > 0, \"positive\")\ncheck(x > 1, \"<b>large\")"))
	r.hand("lab.pith.md")
	var tabs []*tab
	for _, slug := range []string{"student-a", "student-b", "student-c", "student-d"} {
		tabs = append(tabs, r.student(slug).open("lab.pith.md"))
	}
	tabs[0].set(0, "x = 2")
	for _, tab := range tabs[:2] {
		tab.run(0)
		tab.run(1)
	}
	tabs[2].set(0, "x = 1 // 0")
	tabs[2].run(0)
	tabs[3].set(0, "for i in range(1 << 30):\n    for j in range(1 << 30):\n        pass")
	tabs[3].send(protocol.Command{Action: protocol.ActionRunAll})
	states := func(want ...state) func(overview) bool {
		return func(o overview) bool {
			return slices.EqualFunc(o.Students, want, func(s status, want state) bool { return s.State == want })
		}
	}
	o := r.await("each has a state", states(connected, failing, failing, running, away))
	tallies := []tally{{"positive", 2, 0}, {"<b>large", 1, 1}}
	if !slices.Equal(o.Checks, tallies) || o.Counts[connected] != 4 || o.Counts[failing] != 2 || o.Students[1].Passed != 1 ||
		o.Students[1].Detail != "Check: <b>large" || !strings.Contains(o.Students[2].Detail, "division by zero") {
		t.Errorf("the page has %+v", o)
	}
	_, page := r.instructor().get("/class")
	if strings.Contains(page, "<b>large") || !strings.Contains(page, "&lt;b&gt;large") || !strings.HasSuffix(page, "</html>\n") ||
		strings.Contains(page, r.student("student-a").token) {
		t.Errorf("the page is %s", page)
	}

	r.instructor().act(http.MethodPost, "/class/stop/student-d", "")
	r.await("D has stopped", states(connected, failing, failing, connected, away))
	r.stop()
	r.start()
	if o := r.await("the checks are back", states(away, failing, failing, away, away)); !slices.Equal(o.Checks, tallies) {
		t.Errorf("after a restart, the checks are %+v", o.Checks)
	}
}

func TestWhatTheInstructorRanIsNotRunAgain(t *testing.T) {
	r := newRoom(t, twoStudents)
	r.write("lab.pith.md", cells("data = synthetic_data((1, 4, 4), 2, 16)\nm = train(build_model(lambda x: nn.dense(nn.flatten(x), 2), data), data)",
		`print(m.history)`))
	r.hand("lab.pith.md")
	var histories []string
	for _, u := range []user{r.instructor(), r.student("student-a")} {
		tab := u.open("lab.pith.md")
		status, text := tab.run(0)
		if status != protocol.Done || strings.Contains(strings.ToLower(text), "stored") != (u.base != "") {
			t.Errorf("under %q, training is %s: %s", u.base, status, text)
		}
		_, text = tab.run(1)
		histories = append(histories, text)
	}
	if histories[0] != histories[1] {
		t.Errorf("the student's model is not the instructor's: %q", histories)
	}
}

func TestAStudentsLimitsApply(t *testing.T) {
	r := newRoom(t, twoStudents, func(o *Options) { o.Disk, o.Allowance.RunTime = 200_000, 100e6 })
	r.write("lab.pith.md", cells("for i in range(1 << 30):\n    for j in range(1 << 30):\n        pass"))
	r.hand("lab.pith.md")
	if status, text := r.student("student-a").open("lab.pith.md").run(0); status != protocol.Failed || !strings.Contains(text, "may run for 100ms") {
		t.Errorf("an endless loop is %s: %s", status, text)
	}
	for u, fits := range map[user]bool{r.student("student-a"): false, r.instructor(): true} {
		if status, body := u.call(http.MethodPost, "/upload?name=long.pith.md", strings.Repeat("word\n", 100_000)); (status == http.StatusCreated) != fits {
			t.Errorf("under %q, a large upload answers %d: %s", u.base, status, body)
		}
	}
}

func TestTheListsOfLinks(t *testing.T) {
	r := newRoom(t, "Name,Email,ID\n\"=HYPERLINK(\"\"x\"\")\",+a@example.org,-1\n\"Élève, <i>Un\",,2\n学生,,3\n", func(o *Options) { o.Server.BasePath = "/p" })
	_, text := r.instructor().get("/class/links.csv")
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(text, "\ufeff"))).ReadAll()
	r.must(err)
	link := func(slug string) string {
		return "https://lab.test/p/student/" + slug + "/?token=" + r.student(slug).token
	}
	want := [][]string{
		{"Name", "Email", "ID", "Link"}, {`'=HYPERLINK("x")`, "'+a@example.org", "'-1", link("hyperlink-x")},
		{"Élève, <i>Un", "", "2", link("eleve-i-un")}, {"学生", "", "3", link("student")},
	}
	if diff := cmp.Diff(want, rows); diff != "" || text != r.read(Home+"/"+linksName) {
		t.Errorf("the file of links:\n%s", diff)
	}
	if _, page := r.instructor().get("/class/links"); !strings.Contains(page, link("student")) || !strings.Contains(page, "Élève, &lt;i&gt;Un") {
		t.Errorf("the slips are %s", page)
	}
	for _, name := range []string{recordName, linksName, "."} {
		if info, err := os.Stat(r.path(Home + "/" + name)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("other users of the machine can read %s (%v)", name, err)
		}
	}
	for origin, warns := range map[string]bool{"http://127.0.0.1:1": true, "http://[::1]:1": true, "https://localhost": true, "http://192.0.2.1:1": false} {
		if got := (&Class{options: Options{Origin: origin}}).Warning(); (got != "") != warns {
			t.Errorf("%s gives the warning %q", origin, got)
		}
	}
	if names := server.Notebooks(r.folder); len(names) > 0 {
		t.Errorf("the instructor's list has %v", names)
	}
}
