package server

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"
)

func TestStaticFilesAreKeptByBuildAndCompressedForTheNetwork(t *testing.T) {
	b := newBench(t)
	program := strings.Repeat("wasm", 1000)
	serve := func(program string) (address string) {
		b.restart(func(o *Options) {
			o.Static, o.Hosts = fstest.MapFS{programFile: {Data: []byte(program)}, "built/wasm_exec.js": {}}, []string{"box.test"}
		})
		_, page := b.get("/notebook/a.pith.md")
		address = "/static/" + b.server.assets.build + "/"
		if strings.Count(page, "/static/") != strings.Count(page, address) {
			t.Errorf("the page names files without their build: %s", page)
		}
		return address + programFile
	}
	old, address := serve("older"), serve(program)
	if status, _ := b.get(old); status != http.StatusNotFound {
		t.Errorf("another build's program answers %d", status)
	}
	if response, body := b.request(http.MethodGet, "/static/"+programFile, "", "Authorization", "Bearer "+testToken); body != program ||
		response.Header.Get("Cache-Control") != "private, no-cache" {
		t.Errorf("without the build: %v", response.Header)
	}
	for name, c := range map[string]struct {
		headers []string
		packed  bool
	}{
		"on loopback":        {nil, false},
		"by name":            {[]string{"Host", "box.test"}, true},
		"through a tunnel":   {[]string{"Host", "localhost:9"}, true},
		"through a proxy":    {[]string{"X-Forwarded-For", "192.0.2.1"}, true},
		"gzip is turned off": {[]string{"Host", "box.test", "Accept-Encoding", "br, gzip;q=0"}, false},
	} {
		response, body := b.request(http.MethodGet, address, "", append([]string{"Authorization", "Bearer " + testToken, "Accept-Encoding", "br, gzip"}, c.headers...)...)
		packed := response.Header.Get("Content-Encoding") == "gzip"
		if packed {
			reader, err := gzip.NewReader(strings.NewReader(body))
			b.must(err)
			content, err := io.ReadAll(reader)
			b.must(err)
			body = string(content)
		}
		if h := response.Header; packed != c.packed || body != program || h.Get("Content-Type") != "application/wasm" || !strings.Contains(h.Get("Cache-Control"), "immutable") {
			t.Errorf("%s: %d bytes with %v", name, len(body), h)
		}
	}
}
