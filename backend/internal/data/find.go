package data

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/data/format"
	"pith/backend/internal/download"
	"pith/backend/internal/system"
)

// open reads a named set, or else a path.
func (l *loader) open(name string) (*format.Source, error) {
	if s := findSet(name); s != nil {
		return l.openSet(s)
	}
	_, _, err := l.disk.Stat(name)
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(name, "/.") {
		return nil, fmt.Errorf("%q is neither a file nor a set that Pith knows (%s)%s", name, setNames(), suggestSet(name))
	}
	return openPath(l.disk, name)
}

// openPath reads a path, and names the classes of a set that it knows by its labels.
func openPath(disk *format.Disk, name string) (*format.Source, error) {
	found, err := disk.Open(name)
	if err != nil {
		return nil, err
	}
	if known := setWithLabels(found.Checksum); known != nil {
		found.Set = known.name
		known.nameClasses(found)
	}
	return found, nil
}

func (s *set) nameClasses(found *format.Source) {
	for _, part := range found.Parts() {
		if !part.Named && len(part.Classes) == len(s.classes) {
			part.Classes = s.classes
		}
	}
}

// openSet reads a set from the first place that has it: the program, the request's folders, the cache, the system's
// folder, or the web.
func (l *loader) openSet(s *set) (*format.Source, error) {
	if s.embedded != "" {
		return s.openEmbedded(l.disk)
	}
	for _, root := range l.Folders {
		for _, place := range l.placesOf(s, root) {
			found, err := openPath(l.disk, place)
			// A folder of notebooks may be named after the set, and may hold plots.
			if format.NotData(err) || err == nil && found.Parts()[0].Pictures != nil && len(found.Parts()[0].Classes) != s.outputs {
				continue
			}
			if err != nil {
				return nil, err
			}
			return s.accept(found, place)
		}
	}
	own := *l.disk
	own.Resolve = nil // these are the places that Pith chooses itself
	downloads, cacheErr := l.downloads(s)
	for _, place := range []string{downloads, s.system} {
		if place == "" {
			continue
		}
		// What is absent, unfinished or damaged here is mended by the download.
		if found, err := openPath(&own, place); err == nil && len(found.Parts()) > 1 {
			return s.accept(found, place)
		}
	}
	if err := cmp.Or(l.watch.Context.Err(), cacheErr); err != nil {
		return nil, err
	}
	if err := l.download(s, downloads); err != nil {
		return nil, err
	}
	found, err := openPath(&own, downloads)
	if err != nil {
		return nil, err
	}
	return s.accept(found, downloads)
}

func (s *set) openEmbedded(disk *format.Disk) (*format.Source, error) {
	files, err := fs.Sub(fashionMini, s.embedded)
	if err != nil {
		return nil, err
	}
	found, err := disk.OpenFS(s.name, files)
	if err == nil {
		s.nameClasses(found)
	}
	return found, err
}

// placesOf lists the paths that seem to hold the set: those in root that are named after it, and root itself.
func (l *loader) placesOf(s *set, root string) []string {
	f, err := l.disk.List(root)
	if err != nil {
		return nil
	}
	var places []string
	for _, name := range slices.Concat(f.Subfolders, f.Files) {
		if s.goesBy(name) {
			places = append(places, f.Show(name))
		}
	}
	isOwn := func(sum string) bool { return slices.Contains(s.labels, sum) }
	if s.goesBy(filepath.Base(root)) || f.Find(s.mark) != "" || s.labels != nil && slices.ContainsFunc(f.IDXChecksums(), isOwn) {
		places = append(places, root)
	}
	return places
}

// accept checks what a place holds against what the set should be, and says where it is from.
func (s *set) accept(found *format.Source, place string) (*format.Source, error) {
	if found.Set != "" && found.Set != s.name {
		return nil, fmt.Errorf("%s is named after %s, but holds %s; rename it", place, s.name, found.Set)
	}
	s.nameClasses(found)
	note := fmt.Sprintf("%s is read from %s", s.name, place)
	if train, test := found.Train.Count(), cmp.Or(found.Test, found.Val).Count(); train != s.train || test != s.test {
		note += fmt.Sprintf(", which has %d training and %d test images where the published set has %d and %d", train, test, s.train, s.test)
	}
	found.Notes = append(found.Notes, note)
	return found, nil
}

// downloads returns the folder that a set is downloaded to.
func (l *loader) downloads(s *set) (string, error) {
	if l.Cache != "" {
		return filepath.Join(l.Cache, s.name), nil
	}
	user, err := system.CacheFolder()
	if err != nil {
		return "", fmt.Errorf("%s has no cache folder to be downloaded to: %w", s.name, err)
	}
	return filepath.Join(user, "pith", "data", s.name), nil
}

// download fetches each of the set's files that the folder lacks, or holds with another checksum.
func (l *loader) download(s *set, folder string) error {
	for _, file := range s.files {
		if file.Check(filepath.Join(folder, file.Name)) == nil {
			continue
		}
		from, err := s.origin()
		address := file.Name
		if err == nil {
			address = from.Address.JoinPath(file.Name).Redacted()
		}
		if l.Offline {
			err = errors.New("downloads are turned off")
		} else if err == nil {
			err = file.Fetch(l.watch.Context, from, folder, func(done, total int64) {
				if l.Progress != nil {
					l.Progress("downloading "+file.Name, done, total)
				}
			})
		}
		if err != nil {
			return cmp.Or(l.watch.Context.Err(), fmt.Errorf(
				"%s is not on this machine, and %s could not be downloaded: %w; put the set's files in a folder named %[1]s inside a --data folder",
				s.name, address, err))
		}
	}
	return nil
}

// origin returns the set's publisher, or its folder on the operator's mirror.
func (s *set) origin() (download.Origin, error) {
	const variable = "PITH_DATA_MIRROR"
	from, err := download.OriginOf(variable, s.address)
	if err == nil && os.Getenv(variable) != "" {
		from.Address = from.Address.JoinPath(s.name)
	}
	return from, err
}
