package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"pith/backend/internal/server"
)

func TestServeRefusesAClassThatCannotBe(t *testing.T) {
	d := newDesk(t)
	d.write("twice.csv", "Name\nStudent A\nStudent A\n")
	d.write("roster.csv", "Name\nStudent A\n")
	for call, want := range map[string]string{
		"--class twice.csv":                    "twice.csv: duplicate: Student A is on lines 2 and 3",
		"--class absent.csv":                   "absent.csv",
		"--class roster.csv --allow-devices 2": "cannot go with --class",
		"--class roster.csv --student-nice 20": "from 0 to 19",
		"--class=":                             "needs a roster",
		"--student-disk 1GB":                   "--student-disk needs a roster",
		"--class roster.csv --data .":          "every student could read",
	} {
		d.pith(statusWrongCall, strings.Fields("serve --no-browser --addr 127.0.0.1:0 "+call)...).says(want)
	}
	if entries, _ := os.ReadDir(d.folder); len(entries) != 2 {
		t.Errorf("the refusals left %v", entries)
	}
}

func TestAClassFromRosterToScores(t *testing.T) {
	const solution = "def double(x):\n    # BEGIN SOLUTION\n    return 2 * x\n    # END SOLUTION"
	d := newDesk(t)
	d.write("roster.csv", "Name\nÉlève Un\nStudent B\n")
	d.notebook(`export(build_model(lambda x: nn.dense(nn.flatten(x), 3), synthetic_data((1, 4, 4), 3, 8)), "base.safetensors")`)
	d.pith(0, "run", "n")
	d.notebook(solution, `check(double(load_model("base.safetensors").params) == 102, "doubles", points=3)`) // The model goes with the lab.
	var warnings strings.Builder
	serve := d.command("serve", "--class", "roster.csv", "--no-browser", "--addr", "127.0.0.1:0", "--device", "cpu")
	serve.Stderr = &warnings
	printed, err := serve.StdoutPipe()
	d.must(err)
	d.must(serve.Start())
	var page *url.URL
	for lines := bufio.NewScanner(printed); page == nil; {
		if !lines.Scan() {
			t.Fatalf("no address was printed: %v %s", serve.Wait(), &warnings)
		} else if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "http://") {
			page, err = url.Parse(line)
			d.must(err)
		}
	}
	body := func(response *http.Response, err error) string {
		d.must(err)
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		if d.must(err); response.StatusCode != http.StatusOK {
			t.Fatalf("%s answers %s", response.Request.URL, content)
		}
		return string(content)
	}
	body(http.PostForm(page.JoinPath("handout").String(), url.Values{"notebook": {"n.pith.md"}}))
	const theirs = ".pith-class/students/eleve-un/n.pith.md"
	d.write(theirs, strings.Replace(d.read(theirs), `fail("Write your answer here")`, "return x + x", 1))
	d.write("work.zip", body(http.Get(page.JoinPath("work.zip").String())))
	d.must(serve.Process.Signal(os.Interrupt))
	d.must(serve.Wait())

	if !strings.Contains(warnings.String(), "a loopback address") || !strings.Contains(d.read(".pith-class/links.csv"), page.Host+"/student/student-b/?token=") {
		t.Errorf("the warnings are %q, and the links %q", &warnings, d.read(".pith-class/links.csv"))
	}
	d.pith(0, "grade", "n.pith.md", "work.zip", "--device", "cpu").prints("\nÉlève Un,3,", "\nStudent B,0,")
}

func TestTheOriginOfStudentsLinks(t *testing.T) {
	machine, _ := os.Hostname()
	for _, c := range []struct{ flag, bound, public, want string }{
		{":80", "::", "", "http://" + machine + ":80"},
		{"lab.test:80", "192.0.2.1", "", "http://lab.test:80"},
		{":80", "::", "lab.test", "https://lab.test"},
	} {
		var o server.Options
		if c.public != "" {
			o.PublicURL = &url.URL{Scheme: "https", Host: c.public}
		}
		bound := &net.TCPAddr{IP: net.ParseIP(c.bound), Port: 80}
		origin := (&serveFlags{address: c.flag}).admit(&o, bound)
		if got := studentOrigin(o, origin, bound); got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}
