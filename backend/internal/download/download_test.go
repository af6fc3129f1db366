package download

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	contents  = bytes.Repeat([]byte("0123456789"), 10)
	published = File{"set.bin", 100, fmt.Sprintf("%x", sha256.Sum256(contents))}
)

func serve(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(contents))
}

func ignoreRange(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(contents) }

func breakOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", strconv.Itoa(len(contents)))
	_, _ = w.Write(contents[:30])
	w.(http.Flusher).Flush()
}

// fetch has handlers answer in turn, with the last one staying, and returns the range that each request asked for.
func fetch(t *testing.T, f File, folder string, handlers ...http.HandlerFunc) (ranges []string, err error) {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		ranges = append(ranges, r.Header.Get("Range"))
		handler := handlers[min(len(ranges), len(handlers))-1]
		mu.Unlock()
		handler(w, r)
	}))
	defer server.Close()
	err = f.Fetch(t.Context(), Origin{Address: addressOf(t, server.URL)}, folder, func(done, total int64) {
		if done > total {
			t.Errorf("heard of %d of %d bytes", done, total)
		}
	})
	mu.Lock()
	defer mu.Unlock()
	return ranges, err
}

func TestResuming(t *testing.T) {
	for name, c := range map[string]struct {
		partial  []byte
		handlers []http.HandlerFunc
		ranges   []string
	}{
		"fresh":             {nil, []http.HandlerFunc{serve}, []string{""}},
		"a broken line":     {nil, []http.HandlerFunc{breakOff, serve}, []string{"", "bytes=30-"}},
		"an earlier run":    {contents[:70], []http.HandlerFunc{serve}, []string{"bytes=70-"}},
		"nothing is left":   {contents, []http.HandlerFunc{serve}, []string{"bytes=100-"}},
		"no ranges":         {contents[:70], []http.HandlerFunc{ignoreRange}, []string{"bytes=70-"}},
		"a damaged partial": {[]byte("xyz"), []http.HandlerFunc{serve}, []string{"bytes=3-", ""}},
	} {
		for _, f := range []File{published, {Name: "set.bin", Sum: fmt.Sprintf("%x", md5.Sum(contents))}} {
			folder := t.TempDir()
			if err := os.WriteFile(filepath.Join(folder, ".set.bin.part"), c.partial, 0o644); err != nil {
				t.Fatal(err)
			}
			ranges, err := fetch(t, f, folder, c.handlers...)
			got, _ := os.ReadFile(filepath.Join(folder, "set.bin"))
			if err != nil || !bytes.Equal(got, contents) || !slices.Equal(ranges, c.ranges) {
				t.Errorf("%s: asked for %q, and got %q and the error %v", name, ranges, got, err)
			}
		}
	}
}

func TestFailureLeavesNoFileAndCanBeMended(t *testing.T) {
	defer func(before time.Duration) { patience = before }(patience)
	for want, handler := range map[string]http.HandlerFunc{
		"404 Not Found":      http.NotFound,
		"checksum is":        func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 100)) },
		"not the published":  func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(slices.Concat(contents, contents)) },
		"broke off after 30": breakOff,
		"sent nothing":       func(w http.ResponseWriter, r *http.Request) { breakOff(w, r); <-r.Context().Done() },
	} {
		if want == "sent nothing" {
			patience = 50 * time.Millisecond
		}
		folder := t.TempDir()
		if _, err := fetch(t, published, folder, handler); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
		if _, err := os.Stat(filepath.Join(folder, "set.bin")); err == nil {
			t.Errorf("%s: the file is there", want)
		}
		patience = time.Minute
		if _, err := fetch(t, published, folder, serve); err != nil {
			t.Errorf("after %s: %v", want, err)
		}
	}
}

func TestOnlyOneOfSeveralDownloads(t *testing.T) {
	folder, requests := t.TempDir(), make([]int, 3)
	var all sync.WaitGroup
	for i := range requests {
		all.Go(func() {
			ranges, err := fetch(t, published, folder, serve)
			if requests[i] = len(ranges); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if slices.Sort(requests); !slices.Equal(requests, []int{0, 0, 1}) {
		t.Errorf("they made %v requests", requests)
	}
}
