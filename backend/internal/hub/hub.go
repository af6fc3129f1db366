// Package hub reads files from repositories on the Hugging Face Hub.
//
// It shares the cache of Hugging Face's own clients, in which a repository's folder holds
//
//	blobs/CHECKSUM           the files
//	snapshots/COMMIT/NAME    links to them
//	refs/REVISION            the commit that a branch or tag had when it was last seen
//
// Those clients move refs as a repository changes. So that a notebook keeps its model, Pith records the commit and the
// list of files at first use in .pith/REVISION.json, and after that asks the hub only for files that it lacks.
package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"pith/backend/internal/system"
)

// Options say how to reach the hub. The environment says the rest.
type Options struct {
	// Offline uses only the cache, as HF_HUB_OFFLINE does.
	Offline bool
	// Progress, if set, hears of the bytes of a file so far.
	Progress func(file string, done, total int64)
	// Admit, if set, may refuse a file that the cache lacks. It is asked before the transfer, or after if no size is stated.
	Admit func(name string, size int64) error
}

// Repository is one commit of a repository.
type Repository struct {
	Name, Commit string
	// Files lists its files by their slash-separated paths.
	Files []string

	folder string
	client *client
}

var (
	validName   = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)
	validCommit = regexp.MustCompile(`^[0-9a-f]{40,64}$`)
)

// listing is what the hub says of a revision, and what a pin holds.
type listing struct {
	Commit   string `json:"sha"`
	Siblings []struct {
		Name string `json:"rfilename"`
	} `json:"siblings"`
}

// Open returns the repository OWNER/NAME at a branch, tag or commit, which is main if it is empty.
func Open(ctx context.Context, name, revision string, o Options) (*Repository, error) {
	revision = cmp.Or(revision, "main")
	if !validName.MatchString(name) || strings.Contains(name, "--") || strings.Contains(name, "..") {
		return nil, fmt.Errorf("%q is not the name of a repository, such as timm/resnet18.a1_in1k", name)
	} else if !filepath.IsLocal(revision) || filepath.ToSlash(filepath.Clean(revision)) != revision || revision == "." {
		return nil, fmt.Errorf("%q is not the name of a branch, a tag or a commit", revision)
	}
	cache, err := cacheFolder()
	if err != nil {
		return nil, err
	}
	r := &Repository{Name: name, folder: filepath.Join(cache, "models--"+strings.ReplaceAll(name, "/", "--"))}
	if r.client, err = newClient(o); err != nil {
		return nil, err
	}
	pin, ref := filepath.Join(r.folder, ".pith", url.PathEscape(revision)+".json"), filepath.Join(r.folder, "refs", revision)
	if text, err := os.ReadFile(pin); err == nil && r.list(text) == nil {
		return r, nil
	}

	text, err := r.client.text(ctx, "api/models/"+name+"/revision/"+url.PathEscape(revision))
	if err != nil {
		if ctx.Err() == nil && r.listCache(ref, revision) {
			return r, nil
		}
		return nil, err
	}
	if err := r.list(text); err != nil {
		return nil, err
	}
	if _, err := os.Stat(ref); err != nil && revision != r.Commit {
		if err := writeFile(ref, []byte(r.Commit)); err != nil {
			return nil, err
		}
	}
	return r, writeFile(pin, text)
}

func (r *Repository) list(text []byte) error {
	var l listing
	if json.Unmarshal(text, &l) != nil || !validCommit.MatchString(l.Commit) {
		return fmt.Errorf("%s does not answer as a model hub does; check HF_ENDPOINT", r.client.origin.Address.Redacted())
	}
	r.Commit = l.Commit
	for _, file := range l.Siblings {
		if _, err := filepath.Localize(file.Name); err == nil {
			r.Files = append(r.Files, file.Name)
		}
	}
	return nil
}

// listCache takes the commit and the files from what another client has cached, and reports whether there are any.
func (r *Repository) listCache(ref, revision string) bool {
	commit, _ := os.ReadFile(ref) // a commit has no ref
	if r.Commit = cmp.Or(strings.TrimSpace(string(commit)), revision); !validCommit.MatchString(r.Commit) {
		return false
	}
	err := fs.WalkDir(os.DirFS(r.path(".")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			r.Files = append(r.Files, name)
		}
		return err
	})
	return err == nil && len(r.Files) > 0
}

func (r *Repository) path(file string) string {
	return filepath.Join(r.folder, "snapshots", r.Commit, file)
}

// Read returns one of the Files, which it downloads if the cache lacks it or holds it damaged.
func (r *Repository) Read(ctx context.Context, file string) ([]byte, error) {
	if !slices.Contains(r.Files, file) {
		return nil, fmt.Errorf("the repository has no file %s", file)
	}
	target, _ := os.Readlink(r.path(file)) // a copy in place of a link states no checksum
	if content, err := readChecked(r.path(file), filepath.Base(target)); err == nil {
		return content, nil
	}
	content, err := r.download(ctx, file)
	if err != nil {
		return nil, fmt.Errorf("cannot fetch %s: %w", file, err)
	}
	return content, nil
}

// cacheFolder follows the same variables as Hugging Face's clients, in the same order.
func cacheFolder() (string, error) {
	home, homeless := os.UserHomeDir()
	for _, choice := range [][2]string{{"HF_HUB_CACHE"}, {"HUGGINGFACE_HUB_CACHE"}, {"HF_HOME", "hub"}, {"XDG_CACHE_HOME", "huggingface/hub"}} {
		if folder := os.Getenv(choice[0]); folder != "" {
			if rest, inHome := strings.CutPrefix(folder, "~/"); inHome {
				folder = filepath.Join(home, rest)
			}
			return filepath.Join(folder, choice[1]), nil
		}
	}
	if homeless != nil {
		return "", errors.New("there is no folder for the hub's cache; set HF_HOME")
	}
	return filepath.Join(home, ".cache", "huggingface", "hub"), nil
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fmt.Errorf("%w; set HF_HOME to a folder that can be written", err)
	}
	return system.Replace(path, content, 0o644)
}
