package data

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pith/backend/internal/model"
)

var cifarShape = model.Shape{C: 3, H: 32, W: 32}

// cifar describes one of CIFAR's binary layouts. A file is a bare run of records, each some label bytes and then the
// red, green and blue planes of an image.
type cifar struct {
	// title is for messages, and set is the named set that has this layout.
	title, set string
	// labelBytes counts the bytes ahead of the image. The last of them is the label.
	labelBytes, classes int
	// train matches the training files, and captures a file's number if it has one.
	train                   *regexp.Regexp
	firstTrain, test, names string
}

var (
	cifar10 = cifar{
		title: "CIFAR-10", set: "cifar10", labelBytes: 1, classes: 10, train: regexp.MustCompile(`(?i)^data_batch_(\d+)\.bin$`),
		firstTrain: "data_batch_1.bin", test: "test_batch.bin", names: "batches.meta.txt",
	}
	cifar100 = cifar{
		title: "CIFAR-100", set: "cifar100", labelBytes: 2, classes: 100, train: regexp.MustCompile(`(?i)^train()\.bin$`),
		firstTrain: "train.bin", test: "test.bin", names: "fine_label_names.txt",
	}
	pickledCIFAR = regexp.MustCompile(`^(data_batch_\d|test_batch|batches\.meta|meta)$`)
)

func (c cifar) claims(name string) bool {
	return c.train.MatchString(name) || strings.EqualFold(name, c.test)
}

func (c cifar) recordSize() int { return c.labelBytes + cifarShape.Len() }

func isBinary(name string) bool { return strings.EqualFold(filepath.Ext(name), ".bin") }

// readEitherCIFAR reads files whose names, such as train.bin, do not say which layout they have. The size of the
// first one does. Where that fits both or neither, the file of class names decides, and then the name.
func readEitherCIFAR(f *folder, only string) (*source, error) {
	first := cmp.Or(only, f.find(cifar100.firstTrain), f.find(cifar100.test))
	contents, err := f.read(first)
	if err != nil {
		return nil, err
	}
	ten, hundred := len(contents)%cifar10.recordSize() == 0, len(contents)%cifar100.recordSize() == 0
	if ten == hundred {
		ten = f.find(cifar100.names) == "" && (f.find(cifar10.names) != "" || !cifar100.claims(first))
	}
	c := cifar100
	if ten {
		c = cifar10
		c.train, c.firstTrain, c.test = cifar100.train, cifar100.firstTrain, cifar100.test
	}
	return c.read(f, only)
}

// find returns the folder's spelling of a file's name, or nothing if it has no such file.
func (f *folder) find(name string) string {
	if i := slices.IndexFunc(f.files, func(file string) bool { return strings.EqualFold(file, name) }); i >= 0 {
		return f.files[i]
	}
	return ""
}

func (c cifar) read(f *folder, only string) (*source, error) {
	s := &source{set: c.set, classes: numbers(c.classes), noTrain: fmt.Errorf("%s is missing", f.show(c.firstTrain))}
	train, test := []string{only}, ""
	if only == "" {
		train, test = c.batches(f, s), f.find(c.test)
	}
	limit := fmt.Sprintf("%s has %d classes; is it in another format?", c.title, c.classes)
	names := f.find(c.names)
	var err error
	if names == "" {
		s.notes = append(s.notes, fmt.Sprintf("%s is missing, so the classes are numbered", f.show(c.names)))
	} else {
		if s.classes, err = readClassNames(f, names); err != nil {
			return nil, err
		}
		limit = fmt.Sprintf("%s names only %d classes, one on each line", names, len(s.classes))
	}
	for _, file := range train {
		if s.train, err = c.appendFile(s.train, f, file, len(s.classes), limit); err != nil {
			return nil, err
		}
	}
	if test != "" {
		if s.test, err = c.appendFile(nil, f, test, len(s.classes), limit); err != nil {
			return nil, err
		}
	}
	// A stray line, such as a title, would give every class its neighbour's name.
	if used := max(s.train.labelCount(), s.test.labelCount()); len(s.classes) != c.classes && len(s.classes) != used {
		return nil, fmt.Errorf("%s names %d classes, starting with %q, but the labels count %d; it must hold one name on each line and nothing else",
			f.show(names), len(s.classes), s.classes[0], used)
	}
	return s, nil
}

// batches lists the training files in the order of their numbers, and tells s of gaps and of strays.
func (c cifar) batches(f *folder, s *source) []string {
	var files []string
	for _, file := range f.files {
		if c.train.MatchString(file) {
			files = append(files, file)
		} else if isBinary(file) && !c.claims(file) {
			s.problems = append(s.problems, fmt.Sprintf("%s: skipped: it is not named like %s or %s", f.show(file), c.firstTrain, c.test))
		}
	}
	number := func(file string) int {
		n, _ := strconv.Atoi(c.train.FindStringSubmatch(file)[1]) // a file with no number is the only one
		return n
	}
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(number(a), number(b)) })
	next := 1
	for _, file := range files {
		if number(file) > next {
			s.notes = append(s.notes, fmt.Sprintf("%s has no batch %d, so training goes without it", f.path, next))
		}
		next = number(file) + 1
	}
	return files
}

// appendFile adds a file's records to images, which may be nil. limit explains why labels stay below classes.
func (c cifar) appendFile(images *Images, f *folder, name string, classes int, limit string) (*Images, error) {
	contents, err := f.read(name)
	if err != nil {
		return nil, err
	}
	size := c.recordSize()
	count := len(contents) / size
	if len(contents) == 0 {
		return nil, fileError(f.show(name), errEmpty)
	}
	if rest := len(contents) % size; rest != 0 {
		return nil, fmt.Errorf("%s: the file is truncated, or is not %s binary: record %d has %d of its %d bytes; get it again",
			f.show(name), c.title, count+1, rest, size)
	}
	if err := fitsMemory(images.Count()+count, cifarShape); err != nil {
		return nil, fileError(f.show(name), err)
	}
	if images == nil {
		images = &Images{Shape: cifarShape}
	}
	images.Pixels = slices.Grow(images.Pixels, count*cifarShape.Len())
	area := cifarShape.H * cifarShape.W
	for i := range count {
		record := contents[i*size : (i+1)*size]
		label, planes := record[c.labelBytes-1], record[c.labelBytes:]
		if int(label) >= classes {
			return nil, fmt.Errorf("%s: record %d has the label %d, but %s", f.show(name), i+1, label, limit)
		}
		images.Labels = append(images.Labels, int32(label))
		for p := range area {
			images.Pixels = append(images.Pixels, planes[p], planes[area+p], planes[2*area+p])
		}
	}
	return images, nil
}
