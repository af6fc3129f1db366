package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"pith/backend/internal/download"
	"pith/backend/internal/system"
)

const (
	// linkedTag and linkedSize describe a large file in the answer that redirects to it.
	linkedTag, linkedSize = "X-Linked-Etag", "X-Linked-Size"
	// maxSize bounds a file, which is read into memory.
	maxSize = 4 << 30
)

var validTag = regexp.MustCompile(`^[\w-]{1,128}$`)

// readChecked reads a file, and compares it with its tag if that is a checksum: SHA-256 for a large file, and Git's
// hash for a small one.
func readChecked(path, tag string) ([]byte, error) {
	content, err := os.ReadFile(path)
	want, notHex := hex.DecodeString(tag)
	if err != nil || notHex != nil || len(want) != sha1.Size && len(want) != sha256.Size {
		return content, err
	}
	h := sha256.New()
	if len(want) == sha1.Size {
		h = sha1.New()
		fmt.Fprintf(h, "blob %d\x00", len(content))
	}
	if h.Write(content); string(h.Sum(nil)) != string(want) {
		return nil, fmt.Errorf("its checksum is %x, not the hub's %s", h.Sum(nil), tag)
	}
	return content, nil
}

// transfer is a file on its way into the cache.
type transfer struct {
	*client
	file, address, tag string
	// size is negative if the hub does not state it.
	size int64
}

// download puts a file into the cache, and returns it.
func (r *Repository) download(ctx context.Context, file string) ([]byte, error) {
	t := transfer{client: r.client, file: file, address: r.Name + "/resolve/" + r.Commit + "/" + (&url.URL{Path: file}).EscapedPath()}
	if err := t.describe(ctx); err != nil {
		return nil, err
	}
	blob, link := filepath.Join(r.folder, "blobs", t.tag), r.path(file)
	lock := flock.New(filepath.Join(filepath.Dir(r.folder), ".locks", filepath.Base(r.folder), t.tag+".lock"))
	for _, path := range []string{blob, link, lock.Path()} {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return nil, err
		}
	}
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, err
	}
	content, err := readChecked(blob, t.tag) // another process may have fetched it, or another commit have it too
	if err != nil {
		if content, err = t.fetch(ctx, blob); err != nil {
			return nil, err
		}
	}
	target, err := filepath.Rel(filepath.Dir(link), blob)
	if err != nil {
		return nil, err
	}
	return content, system.Link(target, link)
}

// describe asks for the file's tag and size.
func (t *transfer) describe(ctx context.Context) error {
	response, err := t.ask(ctx, http.MethodHead, t.address, 0)
	if err != nil {
		return err
	}
	response.Body.Close()
	t.tag = strings.Trim(strings.TrimPrefix(cmp.Or(response.Header.Get(linkedTag), response.Header.Get("Etag")), "W/"), `"`)
	if !validTag.MatchString(t.tag) { // a mirror may give none, and the address names the content as well
		t.tag = fmt.Sprintf("address-%x", sha256.Sum256([]byte(t.address)))
	}
	if t.size, err = strconv.ParseInt(response.Header.Get(linkedSize), 10, 64); err != nil {
		if t.size = response.ContentLength; response.StatusCode != http.StatusOK {
			t.size = -1
		}
	}
	if t.size > maxSize {
		return fmt.Errorf("it takes %d MiB, and Pith reads files of up to %d", t.size>>20, maxSize>>20)
	}
	return nil
}

// fetch continues whatever an earlier attempt left. Only a whole file with the right checksum becomes the blob.
func (t *transfer) fetch(ctx context.Context, blob string) ([]byte, error) {
	admit := func(size int64) error {
		if t.Admit == nil || size < 0 {
			return nil
		}
		return t.Admit(t.tag, size)
	}
	if err := admit(t.size); err != nil {
		return nil, err
	}
	partial, have := blob+".incomplete", int64(0)
	if info, err := os.Stat(partial); err == nil && info.Size() < t.size {
		have = info.Size()
	}
	response, err := t.ask(ctx, http.MethodGet, t.address, have)
	if err != nil {
		return nil, err
	}
	err = download.Extend(partial, have, cmp.Or(max(t.size, 0), maxSize), response, func(have int64) {
		if t.Progress != nil {
			t.Progress(t.file, have, max(t.size, have))
		}
	})
	if err != nil {
		return nil, err
	}
	content, err := readChecked(partial, t.tag)
	if size := int64(len(content)); err == nil && (t.size >= 0 && size != t.size || size > maxSize) {
		err = errors.New("its size is not the one that the hub stated")
	} else if err == nil && t.size < 0 {
		err = admit(size)
	}
	if err == nil {
		return content, os.Rename(partial, blob)
	}
	if removal := os.Remove(partial); removal != nil || have == 0 {
		return nil, errors.Join(err, removal)
	}
	return t.fetch(ctx, blob) // the fault may lie in the earlier attempt's bytes
}
