package main

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"pith/backend/internal/server"
)

func TestServeChecksItsFlags(t *testing.T) {
	for want, f := range map[string]serveFlags{
		`--addr "8765"`:            {address: "8765"},
		`--addr "localhost:99999"`: {address: "localhost:99999"},
		`base path "/a b"`:         {basePath: "/a b"},
		`base path "/{x}"`:         {basePath: "/{x}"},
		`--url "lab.test"`:         {publicURL: "lab.test"},
		`--url "http://["`:         {publicURL: "http://["},
		"make them the same":       {publicURL: "https://lab.test/a", basePath: "/b"},
	} {
		f.device = "cpu"
		if _, err := f.options(t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, not %s", f, err, want)
		}
	}
	for _, f := range []serveFlags{{basePath: "p/"}, {publicURL: "https://lab.test/p/"}, {publicURL: "https://lab.test", basePath: "/p"}} {
		f.device = "cpu"
		if o, err := f.options(t.TempDir()); err != nil || o.BasePath != "/p" || len(o.Token) < 26 {
			t.Errorf("%+v gives the base path %q, the token %q and %v", f, o.BasePath, o.Token, err)
		}
	}
}

func TestServeTriesFurtherPortsOnlyWhenAllowed(t *testing.T) {
	taken, err := listen("127.0.0.1:0", 1)
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	if _, err := listen(taken.Addr().String(), 1); err == nil || !strings.Contains(err.Error(), "--addr") {
		t.Errorf("listening twice gives %v", err)
	}
	next, err := listen(taken.Addr().String(), portsToTry)
	if err != nil {
		t.Fatal(err)
	}
	defer next.Close()
	if next.Addr().(*net.TCPAddr).Port <= taken.Addr().(*net.TCPAddr).Port {
		t.Errorf("after %v came %v", taken.Addr(), next.Addr())
	}
}

func TestServePrintsAnAddressThatItAnswersTo(t *testing.T) {
	for _, c := range []struct {
		flag, bound, want string
		remote            bool
	}{
		{"", "127.0.0.1", "http://127.0.0.1:80", false},
		{"[::1]:0", "::1", "http://[::1]:80", false},
		{":80", "::", "http://127.0.0.1:80", true},
		{"lab.test:80", "192.0.2.1", "http://lab.test:80", true},
	} {
		var o server.Options
		got := (&serveFlags{address: c.flag}).admit(&o, &net.TCPAddr{IP: net.ParseIP(c.bound), Port: 80})
		if got != c.want || o.Remote != c.remote || !strings.Contains(got, o.Hosts[0]) {
			t.Errorf("--addr %q gives %s, with %+v", c.flag, got, o)
		}
	}
	for _, open := range []string{"labs/a.pith.md", "./labs/a", filepath.Join("/folder", "labs", "a.pith.md")} {
		if got := (&serveFlags{open: open}).notebookName("/folder"); got != "labs/a.pith.md" {
			t.Errorf("--open %s names %s", open, got)
		}
	}
}
