// Package workspace finds the folder that a notebook's results belong to, and keeps cells inside it.
//
// A path is judged by where it really leads: every link in it is followed first. Cells write only inside the
// workspace, read only there and in the data folders, and never touch a name that starts with a dot.
package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/system"
	"pith/internal/limit"
)

// Marker is the folder that marks a workspace, and holds its store.
const Marker = ".pith"

// Find returns the absolute path of the workspace for a folder: chosen if that is set, or else the Enclosing one, or
// else the folder itself.
func Find(chosen, folder string) (string, error) {
	if chosen != "" {
		return Folder(chosen)
	}
	folder, err := Folder(folder)
	if err != nil {
		return "", err
	}
	return cmp.Or(Enclosing(folder), folder), nil
}

// Enclosing returns the nearest folder, from this one outwards, that has a Marker and is not the home folder, or else
// nothing. It starts where the folder really is, so that every way to a notebook leads to the same store.
func Enclosing(folder string) string {
	at, err := Resolve(folder)
	if err != nil {
		return ""
	}
	home, _ := os.UserHomeDir()
	homeInfo, _ := os.Stat(home)
	for ; ; at = filepath.Dir(at) {
		marker, err := os.Stat(filepath.Join(at, Marker))
		if info, _ := os.Stat(at); err == nil && marker.IsDir() && !os.SameFile(info, homeInfo) {
			return at
		}
		if at == filepath.Dir(at) {
			return ""
		}
	}
}

// Folder returns the absolute path of a folder that must exist.
func Folder(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no folder %s", path)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is a file, not a folder", path)
	}
	return filepath.Abs(path)
}

// Guard decides which files the cells of one notebook may touch.
type Guard struct {
	// roots holds the workspace and then the data folders. Like start, they are free of links.
	roots []string
	start string
}

// NewGuard returns the guard of a workspace. Relative paths begin in the folder start.
func NewGuard(workspace, start string, data []string) (*Guard, error) {
	folders := append([]string{start, workspace}, data...)
	for i, folder := range folders {
		var err error
		if folders[i], err = Resolve(folder); err != nil {
			return nil, err
		}
	}
	return &Guard{start: folders[0], roots: folders[1:]}, nil
}

// Readable returns where a path really leads, if a cell may read there. The file need not exist.
func (g *Guard) Readable(path string) (string, error) {
	return g.confine(path, g.roots, "and the data folders; move it there, or start Pith with --data FOLDER")
}

// Writable returns where a path really leads, if a cell may write there.
func (g *Guard) Writable(path string) (string, error) {
	return g.confine(path, g.roots[:1], "and cells write only inside it")
}

// Folders returns the places to look for data: where relative paths begin, the workspace, and the data folders.
func (g *Guard) Folders() []string { return slices.Compact(append([]string{g.start}, g.roots...)) }

// Name returns the slash-separated path from the workspace of a path that Writable returned.
func (g *Guard) Name(resolved string) string {
	name, _ := within(g.roots[0], resolved)
	return name
}

func (g *Guard) confine(path string, roots []string, advice string) (string, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return "", fmt.Errorf("%q is not a path", path)
	}
	written := g.absolute(path)
	if err := system.CheckNames(written); err != nil {
		return "", fmt.Errorf("%s cannot be used: %w", path, err)
	}
	refusal := fmt.Errorf("%s is outside the workspace (%s) %s", path, g.roots[0], advice)
	if !mayLookAt(written, roots) {
		return "", refusal
	}
	resolved, err := Resolve(written)
	if err != nil && !slices.ContainsFunc(roots, func(root string) bool { _, inside := within(root, written); return inside }) {
		return "", refusal // The cause would tell which files there are in somebody else's folder.
	} else if err != nil {
		return "", err
	}
	if resolved != written {
		refusal = fmt.Errorf("%s leads to %s, which is outside the workspace (%s) %s", path, resolved, g.roots[0], advice)
	}
	for _, root := range roots {
		name, inside := within(root, resolved)
		if !inside {
			continue
		}
		if asWritten, _ := within(root, written); hidden(name) || hidden(asWritten) {
			refusal = fmt.Errorf("%s is hidden: cells never touch a file or folder whose name starts with a dot", path)
			continue
		}
		if info, err := os.Stat(resolved); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return "", fmt.Errorf("%s is neither a file nor a folder", path)
		}
		return resolved, nil
	}
	return "", refusal
}

// absolute returns the place that a cell's path names, before any link is followed.
func (g *Guard) absolute(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/")) {
		return filepath.Join(home, path[1:]) // A folder named ~ is never what was meant, and is a hazard to remove.
	}
	switch {
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	case os.IsPathSeparator(path[0]): // On Windows, this is the top of the notebook's drive.
		return filepath.Clean(filepath.VolumeName(g.start) + path)
	}
	return filepath.Join(g.start, path)
}

// mayLookAt rules out a Windows path such as \\host\share or \\.\pipe, unless a root is there too. Merely looking for
// the file would send the user's credentials to that host, or open that device.
func mayLookAt(path string, roots []string) bool {
	volume := filepath.VolumeName(path)
	return len(volume) <= len("C:") || slices.ContainsFunc(roots, func(root string) bool { return strings.EqualFold(filepath.VolumeName(root), volume) })
}

// within returns the slash-separated path from root, if path is root or lies below it.
func within(root, path string) (string, bool) {
	name, err := filepath.Rel(root, path)
	if err != nil || !filepath.IsLocal(name) {
		return "", false
	}
	return filepath.ToSlash(name), true
}

func hidden(name string) bool { return name != "." && strings.Contains("/"+name, "/.") }

// Resolve returns the absolute path with every link followed. Its last parts need not exist, but a link must lead
// to something that does.
func Resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := system.RealPath(path)
	if err == nil {
		return resolved, nil
	}
	if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) { // A whole drive may be missing.
		return "", fmt.Errorf("%s cannot be reached: %w", path, err)
	}
	if _, err := os.Lstat(path); err == nil {
		return "", fmt.Errorf("%s is a link that leads nowhere", path)
	}
	parent, err := Resolve(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

// ReadFile reads the file that resolve, which is a Guard's Readable or like it, finds for a cell's path.
func ReadFile(resolve func(string) (string, error), path string) ([]byte, error) {
	resolved, err := resolve(path)
	if err != nil {
		return nil, err
	}
	content, err := limit.ReadFile(resolved, limit.FileBytes, "a file that is read whole")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file %s (relative paths start at the notebook)", path)
	}
	return content, err
}

// IsFolder reports whether a path leads to a folder.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
