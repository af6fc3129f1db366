package format

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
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

// readEitherCIFAR reads files whose names, such as train.bin, do not say which layout they have. The size of the
// first one does. Where that fits both or neither, the file of class names decides, and then the name.
func readEitherCIFAR(f *Folder, only string) (*Source, error) {
	first := cmp.Or(only, f.Find(cifar100.firstTrain), f.Find(cifar100.test))
	file, err := f.file(first)
	if err != nil {
		return nil, err
	}
	ten, hundred := int(file.Size)%cifar10.recordSize() == 0, int(file.Size)%cifar100.recordSize() == 0
	if ten == hundred {
		ten = f.Find(cifar100.names) == "" && (f.Find(cifar10.names) != "" || !cifar100.claims(first))
	}
	c := cifar100
	if ten {
		c = cifar10
		c.train, c.firstTrain, c.test = cifar100.train, cifar100.firstTrain, cifar100.test
	}
	return c.read(f, only)
}

func (c cifar) read(f *Folder, only string) (*Source, error) {
	classes, limit := Numbers(c.classes), fmt.Sprintf("%s has %d classes; is it in another format?", c.title, c.classes)
	names := f.Find(c.names)
	if names != "" {
		var err error
		if classes, err = f.readClassNames(names); err != nil {
			return nil, err
		}
		limit = fmt.Sprintf("%s names only %d classes, one on each line", names, len(classes))
	}
	groups := f.claimed(only, c.claims)
	// data_batch_1.bin does not say that it is for training.
	groups[training], groups[noPart] = slices.Concat(groups[training], groups[noPart]), nil
	s, err := f.readParts(groups, func(files []string) (*Part, error) {
		return f.collectPart(fmt.Sprint(c.title, len(classes)), files, func(into *collector, file File) error {
			return f.disk.stream(file, func(r *bufio.Reader) error { return c.readRecords(into, r, int(file.Size), len(classes), limit) })
		})
	})
	if err != nil {
		return nil, err
	}
	s.Set, s.NoTrain = c.set, fmt.Errorf("%s is missing", f.Show(c.firstTrain))
	if names == "" {
		s.note("%s is missing, so the classes are numbered", f.Show(c.names))
	}
	if only == "" {
		c.review(f, groups[training], s)
	}
	// A stray line, such as a title, would give every class its neighbour's name.
	if used := s.labelCount(); len(classes) != c.classes && len(classes) != used {
		return nil, fmt.Errorf("%s names %d classes, starting with %q, but the labels count %d; it must hold one name on each line and nothing else",
			f.Show(names), len(classes), classes[0], used)
	}
	s.nameClasses(classes)
	return s, nil
}

// review tells s of gaps among the training files, and of strays.
func (c cifar) review(f *Folder, batches []string, s *Source) {
	for _, file := range those(f.Files, endsIn(".bin")) {
		if !c.claims(file) {
			s.Problems = append(s.Problems, Skipped(f.Show(file), fmt.Sprintf("it is not named like %s or %s", c.firstTrain, c.test)))
		}
	}
	next := 1
	for _, file := range batches {
		number, _ := strconv.Atoi(c.train.FindStringSubmatch(file)[1]) // a file with no number is the only one
		if number > next {
			s.note("%s has no batch %d, so training goes without it", f.Path, next)
		}
		next = number + 1
	}
}

// readRecords reads a file of that many bytes. limit explains why labels stay below classes.
func (c cifar) readRecords(into *collector, r io.Reader, bytes, classes int, limit string) error {
	size, area := c.recordSize(), cifarShape.H*cifarShape.W
	if rest := bytes % size; rest != 0 {
		return fmt.Errorf("the file is truncated, or is not %s binary: record %d has %d of its %d bytes; get it again", c.title, bytes/size+1, rest, size)
	}
	into.Shape = cifarShape
	record, pixels := make([]byte, size), make([]byte, cifarShape.Len())
	for i := range bytes / size {
		if _, err := io.ReadFull(r, record); err != nil {
			return err
		}
		label, planes := int(record[c.labelBytes-1]), record[c.labelBytes:]
		if label >= classes {
			return fmt.Errorf("record %d has the label %d, but %s", i+1, label, limit)
		}
		for p := range area {
			pixels[3*p], pixels[3*p+1], pixels[3*p+2] = planes[p], planes[area+p], planes[2*area+p]
		}
		into.addNumber(label)
		if _, err := into.writer.Write(pixels); err != nil {
			return err
		}
	}
	return nil
}
