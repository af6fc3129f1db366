// Package hubtest serves repositories as the Hugging Face Hub does, for tests.
package hubtest

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// Files holds the files of a commit by name.
type Files map[string][]byte

// Hub is a hub, and a second server from which it sends every file but JSON, as the real one does with large files.
type Hub struct {
	// Cache is the folder that HF_HUB_CACHE names.
	Cache string

	mutex sync.Mutex
	// heads gives each repository's latest commit.
	heads    map[string]string
	commits  map[string]Files
	requests []Request
	spoil    func(content []byte) []byte
	storage  string
}

// Request is one that a server got.
type Request struct {
	Storage              bool
	Authorization, Range string
}

// Start starts an empty hub, and points the environment at it and at an empty cache.
func Start(t *testing.T) *Hub {
	h := &Hub{Cache: t.TempDir(), heads: map[string]string{}, commits: map[string]Files{}}
	front, back := http.NewServeMux(), http.NewServeMux()
	files := http.NewServeMux()
	files.HandleFunc("/{owner}/{name}/resolve/{commit}/{file...}", h.serve(false, h.resolve))
	front.Handle("/", files)
	front.HandleFunc("/api/models/{owner}/{name}/revision/{commit}", h.serve(false, h.list))
	back.HandleFunc("/{owner}/{name}/resolve/{commit}/{file...}", h.serve(true, h.send))
	hub, storage := httptest.NewServer(front), httptest.NewServer(back)
	t.Cleanup(hub.Close)
	t.Cleanup(storage.Close)
	h.storage = storage.URL
	for name, value := range map[string]string{"HF_ENDPOINT": hub.URL, "HF_HUB_CACHE": h.Cache, "HF_TOKEN": "", "HF_HUB_OFFLINE": ""} {
		t.Setenv(name, value)
	}
	return h
}

// Push makes some files the latest commit of a repository, and returns that commit.
func (h *Hub) Push(repository string, files Files) string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	commit := fmt.Sprintf("%040x", len(h.commits)+1)
	h.heads[repository], h.commits[commit] = commit, files
	return commit
}

// Spoil has the storage send what a function makes of each file. A shorter result breaks the connection off there.
func (h *Hub) Spoil(spoil func(content []byte) []byte) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.spoil = spoil
}

// Requests returns those since its last call.
func (h *Hub) Requests() (requests []Request) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	requests, h.requests = h.requests, nil
	return requests
}

func (h *Hub) serve(storage bool, answer func(w http.ResponseWriter, r *http.Request, commit string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.requests = append(h.requests, Request{storage, r.Header.Get("Authorization"), r.Header.Get("Range")})
		commit := r.PathValue("commit")
		if commit == "main" {
			commit = h.heads[r.PathValue("owner")+"/"+r.PathValue("name")]
		}
		if h.commits[commit] == nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("X-Repo-Commit", commit)
		answer(w, r, commit)
	}
}

func (h *Hub) list(w http.ResponseWriter, _ *http.Request, commit string) {
	var siblings []map[string]string
	for name := range h.commits[commit] {
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"sha": commit, "siblings": siblings}) // the client sees any fault
}

func (h *Hub) resolve(w http.ResponseWriter, r *http.Request, commit string) {
	content := h.commits[commit][r.PathValue("file")]
	if strings.HasSuffix(r.URL.Path, ".json") {
		w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content))))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		return
	}
	w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	w.Header().Set("X-Linked-Size", fmt.Sprint(len(content)))
	http.Redirect(w, r, h.storage+r.URL.EscapedPath(), http.StatusFound)
}

func (h *Hub) send(w http.ResponseWriter, r *http.Request, commit string) {
	content := h.commits[commit][r.PathValue("file")]
	if h.spoil == nil {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		return
	}
	w.Header().Set("Content-Length", fmt.Sprint(len(content)))
	_, _ = w.Write(h.spoil(bytes.Clone(content))) // the client sees any fault
}
