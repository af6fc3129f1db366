// Package format reads labelled images in the ways that people store them.
//
// A path becomes a Folder, which is a list of files on disk, in an archive or in the program itself. The first row of
// the table of formats that claims one of those files reads it. If none does, the subfolders are taken as parts
// (train, val, test), or as classes, or are looked into.
//
// Readers stream. They hand each image to a collector, which keeps raw pixels in a blob, so that a large set goes to
// the cache and is parsed only once. Encoded pictures are not decoded here: a Part says only where each one lies.
package format

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// format is a way of storing labelled images.
type format struct {
	// example tells users what its files are called.
	example string
	// claims reports whether a folder with a file of this name is in the format.
	claims func(name string) bool
	// claimsAlone, if set, accepts further names for a file that the user points at.
	claimsAlone func(name string) bool
	// read reads the whole folder, or just the file called only, as a training part.
	read func(f *Folder, only string) (*Source, error)
	// common marks a format whose names other files have too. It gives way to the rest.
	common bool
}

var formats = []format{
	{example: "IDX (train-images-idx3-ubyte.gz)", claims: idxName.MatchString, read: readIDX},
	{example: "CIFAR-10 binary (data_batch_1.bin)", claims: cifar10.claims, read: cifar10.read},
	{example: "CIFAR-100 binary (train.bin)", claims: cifar100.claims, claimsAlone: endsIn(".bin"), read: readEitherCIFAR},
	{example: "SVHN (train_32x32.mat)", claims: namesPart(isMAT), claimsAlone: isMAT, read: readMAT},
	{example: "OFRecord (part-00000)", claims: ofrecordName.MatchString, claimsAlone: endsIn(".ofrecord"), read: readOFRecord},
	{example: "Parquet (train.parquet)", claims: isParquet, read: readParquet},
	{example: "Arrow (data-00000-of-00001.arrow)", claims: isArrow, read: readArrow},
	{example: "Dubhe's JSON (train.json)", claims: dubheName.MatchString, claimsAlone: endsIn(".json"), read: readJSON, common: true},
	{example: "tables of pixels or paths (train.csv, train_list.txt)", claims: claimsTable, claimsAlone: isTable, read: readTables, common: true},
}

// endsIn returns a test of names for any of the endings, in either case.
func endsIn(endings ...string) func(name string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(endings, func(end string) bool { return strings.HasSuffix(strings.ToLower(name), end) })
	}
}

// those returns the names that pass a test.
func those(names []string, wanted func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !wanted(name) })
}

var (
	// errNoFormat marks a file or folder that holds none of the formats.
	errNoFormat = errors.New("no data that Pith can read")
	// errUnlabelled marks images without labels, such as the test part of a contest.
	errUnlabelled = errors.New("the images have no labels")
)

// NotData reports whether an error means that there are no labelled images, and not that they are faulty.
func NotData(err error) bool { return errors.Is(err, errNoFormat) || errors.Is(err, errUnlabelled) }

// maxDepth is how many folders down from a path its data may lie.
const maxDepth = 3

// Open reads a file or a folder.
func (d *Disk) Open(name string) (*Source, error) { return settled(d.open(name)) }

func (d *Disk) open(name string) (*Source, error) {
	_, info, err := d.Stat(name)
	if err != nil {
		return nil, err
	}
	if info.IsDir() || isArchive(name) {
		open := d.unpack
		if info.IsDir() {
			open = d.List
		}
		f, err := open(name)
		if err != nil {
			return nil, err
		}
		return f.read(maxDepth)
	}
	file := filepath.Base(name)
	for _, format := range formats {
		if format.claims(file) || format.claimsAlone != nil && format.claimsAlone(file) {
			f, err := d.List(filepath.Dir(name))
			if err != nil {
				return nil, err
			}
			return format.read(f, file)
		}
	}
	return nil, noFormat(name, []string{file})
}

// read reads a folder in the first way that fits it.
func (f *Folder) read(depth int) (*Source, error) {
	var nearest error
	for _, way := range []func(*Folder, int) (*Source, error){readFiles, readPartFolders, readClassFolders, readLoneTable, readInside} {
		s, err := way(f, depth)
		switch {
		case err != nil && !NotData(err):
			return nil, err
		case s != nil && nearest != nil:
			s.note("passed over %v", nearest)
			return s, nil
		case s != nil:
			return s, nil
		case nearest == nil:
			nearest = err
		}
	}
	if nearest == nil {
		nearest = noFormat(f.Path, f.Files)
	}
	return nil, nearest
}

// readFiles reads a folder by the table of formats. Like the other ways, it returns nothing if it does not apply.
func readFiles(f *Folder, _ int) (s *Source, err error) {
	found := slices.DeleteFunc(slices.Clone(formats), func(format format) bool { return !slices.ContainsFunc(f.Files, format.claims) })
	if len(found) > 1 && !found[1].common {
		return nil, fmt.Errorf("%s holds both %s and %s; name a file, or give each set its own folder", f.Path, found[0].example, found[1].example)
	}
	for _, format := range found {
		if s, err = format.read(f, ""); !NotData(err) {
			break
		}
	}
	return s, err
}

// readInside tries the only archive in a folder, or else its only subfolder, as in torchvision's MNIST/raw.
func readInside(f *Folder, depth int) (*Source, error) {
	if archives := those(f.Files, isArchive); len(archives) == 1 && f.tree == f.disk {
		return f.disk.open(f.Show(archives[0]))
	}
	if f.holdsPictures() {
		return nil, fmt.Errorf("%s: %w; put each class in a folder of its own, or name a table of paths and labels", f.Path, errUnlabelled)
	}
	subfolders := f.Subfolders
	if len(subfolders) > 1 {
		subfolders = those(subfolders, func(name string) bool { return name == "data" || name == "raw" || f.walk(name).pictures })
	}
	if len(subfolders) != 1 || depth == 0 {
		return nil, nil
	}
	inner, err := f.tree.List(f.Show(subfolders[0]))
	if err != nil {
		return nil, err
	}
	s, err := inner.read(depth - 1)
	if errors.Is(err, errUnlabelled) && inner.holdsPictures() && partOf(subfolders[0]) == noPart {
		return f.asClasses(map[string]contents{subfolders[0]: f.walk(subfolders[0])})
	}
	return s, err
}

func noFormat(path string, files []string) error {
	for _, hint := range []struct {
		applies func(string) bool
		words   string
	}{
		{pickledCIFAR.MatchString, "this is CIFAR's Python version; get its binary version"},
		{endsIn(".zip"), "unpack the .zip file first"},
		{endsIn(".xlsx", ".xls", ".ods"), "save the spreadsheet as CSV"},
	} {
		if slices.ContainsFunc(files, hint.applies) {
			return fmt.Errorf("%s: %w: %s", path, errNoFormat, hint.words)
		}
	}
	examples := []string{"a folder of pictures for each class"}
	for _, format := range formats {
		examples = append(examples, format.example)
	}
	return fmt.Errorf("%s: %w; it reads %s, also inside a .tar.gz", path, errNoFormat, strings.Join(examples, ", "))
}
