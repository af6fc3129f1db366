package download

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func addressOf(t *testing.T, text string) *url.URL {
	address, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return address
}

// relay opens no connection. It answers each request with a redirect to the next address, and the last with 200.
type relay struct {
	next  []string
	asked int
}

func (r *relay) RoundTrip(*http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(""))}
	if r.asked++; r.asked <= len(r.next) {
		response.StatusCode = http.StatusFound
		response.Header.Set("Location", r.next[r.asked-1])
	}
	return response, nil
}

func TestRedirects(t *testing.T) {
	const publisher, mirror = "http://publisher.invalid", "http://mirror.invalid:8080"
	for _, c := range []struct {
		mirror, listed, chain string
		refused               bool // at the last address
	}{
		{"", "", "/moved https://publisher.invalid/file /again", false},
		{"", "", "https://cas-bridge.xethub.hf.co/a https://CDN-LFS.huggingface.co/b", false},
		{"", "", "https://other.invalid", true},
		{"", "", "//other.invalid", true},
		{"", "", "http://publisher.invalid:81", true},
		{"", "", "https://publisher.invalid@other.invalid", true},
		{"", "", "https://hf.co.other.invalid", true},
		{"", "", "http://cdn-lfs.hf.co", true},
		{"", "", "https://cdn-lfs.hf.co:8443", true},
		{"", "", "https://cdn-lfs.hf.co https://other.invalid", true},
		{"", "a.invalid, .b.invalid", "http://a.invalid https://x.b.invalid", false},
		{"", ".b.invalid", "https://xb.invalid", true},
		{publisher + "/", "", "https://other.invalid", true},
		{mirror, "", "http://storage.invalid:9000/a /b https://cdn-lfs.hf.co", false},
		{mirror, "", "https://mirror.invalid https://storage.invalid", false},
		{mirror, "", "https://storage.invalid https://other.invalid", true},
		{mirror, "storage.invalid:9000", "http://storage.invalid:9000", false},
		{mirror, "storage.invalid:9000", "http://storage.invalid:9001", true},
	} {
		t.Setenv("PITH_TEST_MIRROR", c.mirror)
		t.Setenv(hostsVariable, c.listed)
		from, err := OriginOf("PITH_TEST_MIRROR", publisher)
		if err != nil {
			t.Fatal(err)
		}
		r := &relay{next: strings.Fields(c.chain)}
		response, err := Ask(t.Context(), &http.Client{Transport: r, CheckRedirect: from.CheckRedirect}, http.MethodGet, from.At("file"), 0)
		if err == nil {
			response.Body.Close()
		}
		if c.refused && (!errors.Is(err, ErrForeignHost) || r.asked != len(r.next)) || !c.refused && (err != nil || r.asked != len(r.next)+1) {
			t.Errorf("%+v made %d requests, and gave the error %v", c, r.asked, err)
		}
	}
}

func TestFetchNeverAsksAForeignServer(t *testing.T) {
	t.Setenv(hostsVariable, "")
	foreign := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the foreign server was asked") }))
	defer foreign.Close()
	_, err := fetch(t, published, t.TempDir(), http.RedirectHandler(foreign.URL+"/a?signature=secret", http.StatusFound).ServeHTTP)
	if !errors.Is(err, ErrForeignHost) || !strings.Contains(err.Error(), hostsVariable) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got the error %v", err)
	}
}
