package server

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pith/backend/internal/data/picture"
	"pith/backend/internal/unzip"
	"pith/internal/readable"
)

// bundleMark is the file at the top of a bundle.
const bundleMark = "pith-bundle.json"

var errBundle = errors.New("it is a Pith bundle, whose results stay apart from this workspace's")

// acceptZip unpacks a zipped data folder, and makes that the draft. Hidden files stay behind, so no other store's
// results come in this way.
func acceptZip(u *upload) error {
	file, err := os.Open(u.draft)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	z, err := unzip.Open(file, info.Size(), u.limits.unpacked)
	if err != nil {
		return err
	}
	language, _, _ := strings.Cut(strings.ReplaceAll(u.request.Header.Get("Accept-Language"), ";", ","), ",")
	archive, err := unzip.Read(z, u.limits.unpacked, language, func(name string) bool {
		return !strings.Contains("/"+name, "/.") && !strings.Contains("/"+name, "/__MACOSX/")
	})
	if err != nil {
		return err
	}
	dropWrapper(archive, u.stem)
	if u.notes, err = describeArchive(archive, u.name); err != nil {
		return err
	}
	if err := u.admit(unpackedFootprint(archive) - info.Size()); err != nil { // The zip file goes once it is unpacked.
		return err
	}
	u.draft = filepath.Join(filepath.Dir(u.draft), "folder")
	if err := os.Mkdir(u.draft, 0o777); err != nil {
		return err
	}
	return archive.Extract(u.request.Context(), u.draft)
}

// dropWrapper takes away a folder that holds everything, as one that was zipped whole does. One that holds no
// folders, under a name of its own, may be a class, and stays.
func dropWrapper(archive *unzip.Archive, stem string) {
	if len(archive.Files) == 0 {
		return
	}
	top, _, _ := strings.Cut(archive.Files[0].Name, "/")
	outside := func(f unzip.File) bool { return !strings.HasPrefix(f.Name, top+"/") }
	deep := func(f unzip.File) bool { return strings.Count(f.Name, "/") > 1 || path.Base(f.Name) == bundleMark }
	if !slices.ContainsFunc(archive.Files, outside) && (top == stem || slices.ContainsFunc(archive.Files, deep)) {
		for i, f := range archive.Files {
			archive.Files[i].Name = f.Name[len(top)+1:]
		}
	}
}

// describeArchive says what an archive holds, and refuses one that holds no data.
func describeArchive(archive *unzip.Archive, name string) (notes []string, err error) {
	pictures, tables, folders := 0, 0, map[string]bool{}
	for _, f := range archive.Files {
		switch {
		case path.Base(f.Name) == bundleMark:
			return nil, fmt.Errorf("%w; open it with: pith serve %s", errBundle, name)
		case picture.HasExtension(f.Name):
			pictures++
			folders[path.Dir(f.Name)] = true
		case dataFile.MatchString(path.Base(f.Name)) || strings.EqualFold(path.Ext(f.Name), ".csv"):
			tables++
		}
	}
	if pictures+tables == 0 && archive.Links > 0 {
		return nil, errors.New("it holds links and no pictures, and links are not unpacked; zip the files themselves")
	} else if pictures+tables == 0 {
		return nil, errors.New("it holds no pictures, and no other data that Pith reads; zip a folder that has a folder of pictures for each class")
	}
	held := counted(len(archive.Files), "file")
	if pictures > 0 {
		held = counted(pictures, "picture") + " in " + counted(len(folders), "folder")
	}
	notes = []string{fmt.Sprintf("Unpacked %s (%s).", held, readable.Size(archive.Bytes()))}
	if tables == 0 && len(folders) == 1 && folders["."] {
		notes = append(notes, "The pictures have no labels yet: load_data needs a folder for each class, or a table of paths and labels.")
	}
	if archive.Links > 0 {
		notes = append(notes, fmt.Sprintf("Left out %s.", counted(archive.Links, "link")))
	}
	if archive.CodePage != "" {
		notes = append(notes, fmt.Sprintf("Its names are not UTF-8, and were read as %s, going by the browser's language.", archive.CodePage))
	}
	return notes, nil
}
