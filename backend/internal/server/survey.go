package server

import (
	"io/fs"
	"math"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"pith/backend/internal/data/picture"
	"pith/backend/internal/workspace"
	"pith/backend/notebook"
	"pith/internal/readable"
)

// The bounds on looking through a folder, which may be a home folder, or hold a data set of a million files.
const (
	maxEntries = 50_000
	// maxDataEntries are read inside the data folders besides, in case a notebook is there.
	maxDataEntries = 10_000
	// A folder is judged by a glance at so many of its entries, and at so many of its subfolders.
	glanceEntries, glanceFolders = 64, 6
	// maxMeasured bounds the entries whose sizes are added up for one data folder.
	maxMeasured = 200_000
)

var (
	// dataFile matches the files that mark a data set in a format other than folders of pictures.
	dataFile = regexp.MustCompile(`(?i)ubyte(\.gz)?$|[-_.]idx\d(\.gz)?$|_32x32\.mat$|\.(parquet|ofrecord)$|` +
		`^(data_batch_\d\.bin|train\.bin|part-\d+|data-\d+-of-\d+\.arrow|train(_list)?\.(csv|txt|json))$`)
	partFolder = regexp.MustCompile(`(?i)^(train(ing)?|val(id(ation)?)?|test(ing)?)$`)
)

// survey is what a folder holds, as slash-separated paths from it.
type survey struct {
	root string
	// stores lists the folders that have a .pith of their own.
	notebooks, models, data, stores []string
	// complete says that only data folders were left unsearched.
	complete bool
	// read counts the entries that were searched, and glanced those by which folders were judged.
	read, glanced int
}

// surveyFolder searches a folder, the nearest entries first, and follows no link to a folder.
func surveyFolder(root string) *survey {
	s := &survey{root: root}
	s.complete = s.search([]string{"."}, maxEntries, true)
	s.search(s.data, s.read+maxDataEntries, false)
	return s
}

// search reads folders and those inside them until it has read a number of entries in all, and reports whether it got
// to the end. Unless it is inside data already, it sets data folders aside.
func (s *survey) search(folders []string, limit int, outsideData bool) bool {
	for folders = slices.Clone(folders); len(folders) > 0 && s.read < limit; folders = folders[1:] {
		folder := folders[0]
		if outsideData && folder != "." && s.glanced < maxEntries && s.glance(folder).isData(s, 2) {
			s.data = append(s.data, folder)
			continue
		}
		most := limit - s.read
		if folder == "." { // Whatever else is there, the notebooks at the top are found.
			most = math.MaxInt
		}
		entries := someEntries(filepath.Join(s.root, folder), most)
		s.read += len(entries)
		for _, entry := range entries {
			switch name := entry.Name(); {
			case name == workspace.Marker:
				s.stores = append(s.stores, folder)
			case strings.HasPrefix(name, "."):
			case entry.IsDir():
				folders = append(folders, path.Join(folder, name))
			case strings.HasSuffix(name, notebook.Extension):
				s.notebooks = append(s.notebooks, path.Join(folder, name))
			case isModel(name):
				s.models = append(s.models, path.Join(folder, name))
			}
		}
	}
	return s.read < limit
}

// someEntries returns some of a folder's entries, in the disk's order. An unreadable folder has none.
func someEntries(folder string, most int) []fs.DirEntry {
	f, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(most)
	return entries
}

// glimpse is what the first entries of a folder are.
type glimpse struct {
	subfolders          []string
	pictures, others    int
	dataFiles, notebook bool
}

func (s *survey) glance(folder string) (g glimpse) {
	for _, entry := range someEntries(filepath.Join(s.root, folder), glanceEntries) {
		s.glanced++
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "."):
		case entry.IsDir():
			g.subfolders = append(g.subfolders, path.Join(folder, name))
		case picture.HasExtension(name):
			g.pictures++
		default:
			g.others++
			g.dataFiles, g.notebook = g.dataFiles || dataFile.MatchString(name), g.notebook || strings.HasSuffix(name, notebook.Extension)
		}
	}
	return g
}

func (g glimpse) mostlyPictures() bool {
	return !g.notebook && g.pictures > 0 && g.pictures >= g.others
}

// isData reports whether a folder looks like a data set: files in a format for data, many pictures, a folder of
// pictures for each class, or parts such as train that are data themselves.
func (g glimpse) isData(s *survey, depth int) bool {
	const many = 20
	if g.notebook || g.dataFiles || g.mostlyPictures() && g.pictures >= many || depth == 0 {
		return !g.notebook && (g.dataFiles || g.mostlyPictures())
	}
	classes, sample := 0, g.subfolders[:min(len(g.subfolders), glanceFolders)]
	for _, subfolder := range sample {
		inner := s.glance(subfolder)
		if partFolder.MatchString(path.Base(subfolder)) && inner.isData(s, depth-1) {
			return true
		}
		if inner.mostlyPictures() {
			classes++
		}
	}
	return classes >= 2 && 2*classes > len(sample)
}

// serveFolderSize adds up the visible files of a folder of the workspace. The home page asks once it has opened.
func (s *Server) serveFolderSize(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("path")
	root, err := confine(s.files, name)
	if info, _ := os.Stat(root); err != nil || info == nil || !info.IsDir() {
		return notFound(name)
	}
	var bytes int64
	files, left := 0, maxMeasured
	for folders := []string{root}; len(folders) > 0 && left > 0 && r.Context().Err() == nil; folders = folders[1:] {
		for _, entry := range someEntries(folders[0], left) {
			if left--; strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			if entry.IsDir() {
				folders = append(folders, filepath.Join(folders[0], entry.Name()))
			} else if info, err := entry.Info(); err == nil {
				files, bytes = files+1, bytes+info.Size()
			}
		}
	}
	over := ""
	if left <= 0 {
		over = "over "
	}
	sendJSON(w, http.StatusOK, map[string]string{"size": over + readable.Size(bytes), "files": over + counted(files, "file")})
	return nil
}
