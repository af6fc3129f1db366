package hub

import (
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"pith/backend/internal/download"
)

func TestTheOperatorsListBindsAMirror(t *testing.T) {
	h, _ := start(t)
	t.Setenv("PITH_DOWNLOAD_HOSTS", "storage.invalid")
	fails(t, large, "not a known host")
	for _, r := range h.Requests() {
		if r.Storage {
			t.Error("the storage was asked")
		}
	}
}

// canned opens no connection.
type canned func(*http.Request) string

func (c canned) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(c(r)))}, nil
}

// Whatever a cell names and the hub lists, requests stay below the endpoint, and files inside the cache.
func FuzzNamesAndListings(f *testing.F) {
	listing := `{"sha": "` + strings.Repeat("a", 40) + `", "siblings": [{"rfilename": "a/b#c?d"}, {"rfilename": "../../x"}, {"rfilename": "//other.invalid/x"}]}`
	for _, revision := range []string{"main", "refs/pr/1", "../../../../x", "@other.invalid", "a?b#c", "%2e%2e"} {
		f.Add("some/net", revision, listing)
	}
	f.Add("@other.invalid/net", "", `{"sha": "../x"}`)
	f.Fuzz(func(t *testing.T, name, revision, listing string) {
		cache := t.TempDir()
		t.Setenv("HF_HUB_CACHE", cache)
		t.Setenv("HF_HUB_OFFLINE", "")
		t.Setenv("HF_ENDPOINT", "https://mirror.invalid/hub")
		own := download.Origin{Address: &url.URL{Scheme: "https", Host: "mirror.invalid"}}
		defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
		http.DefaultTransport = canned(func(r *http.Request) string {
			if path := r.URL.EscapedPath(); !own.Serves(r.URL) || !strings.HasPrefix(path, "/hub/") || strings.Contains(path+"/", "/../") || r.URL.RawQuery != "" {
				t.Errorf("asked for %s", r.URL)
			}
			return listing
		})
		r, err := Open(t.Context(), name, revision, Options{})
		for i := 0; err == nil && i < len(r.Files); i++ {
			if inside, _ := filepath.Rel(cache, r.path(r.Files[i])); !filepath.IsLocal(inside) {
				t.Fatalf("%q leads out of the cache", r.Files[i])
			}
			_, _ = r.Read(t.Context(), r.Files[i])
		}
	})
}
