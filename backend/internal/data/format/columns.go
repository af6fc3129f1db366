package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v14/arrow/memory"
)

// columnFile is a file of Hugging Face's datasets, in Parquet or in Arrow.
type columnFile struct {
	// pictures are the columns that may hold pictures, as bytes or as a struct with bytes, and labels those of integers
	// or text.
	pictures, labels []string
	// features is the JSON that the library keeps in the file's metadata, if it is there.
	features string
	// each visits the rows, and tells how far it is. A picture is nil, and a label empty, where there is none.
	each func(pictures, labels string, visit func(picture []byte, label string, share float64) error) error
}

// huggingFaceKey names the metadata that describes the columns.
const huggingFaceKey = "huggingface"

var shardName = regexp.MustCompile(`-\d+-of-(\d+)`)

// readColumns reads the files that a format claims. Those of one part are its shards.
func (f *Folder) readColumns(only string, claims func(string) bool, open func(*io.SectionReader) (*columnFile, error)) (*Source, error) {
	return f.readParts(f.claimed(only, claims), func(names []string) (*Part, error) {
		p, err := f.collectPart("columns", names, func(c *collector, file File) error {
			if file.Size == 0 {
				return fileError(file.Name, errEmpty)
			}
			return fileError(file.Name, file.With(func(r *io.SectionReader) (err error) {
				defer func() { // Arrow's readers panic on some damaged files
					if cause := recover(); cause != nil {
						err = damaged(cause)
					}
				}()
				columns, err := open(r)
				if err != nil {
					return damaged(err)
				}
				return f.disk.readColumnFile(c, file, columns)
			}))
		})
		if match := shardName.FindStringSubmatch(names[0]); err == nil && match != nil && only == "" {
			if shards, _ := strconv.Atoi(match[1]); shards != len(names) {
				p.Notes = append(p.Notes, fmt.Sprintf("%s is one of %d files, of which %d are there", f.Show(names[0]), shards, len(names)))
			}
		}
		return p, err
	})
}

func damaged(cause any) error {
	return fmt.Errorf("the file is truncated or damaged (%v); get it again", cause)
}

func (d *Disk) readColumnFile(c *collector, file File, columns *columnFile) error {
	var meta struct {
		Info struct {
			Features map[string]struct{ Names []string }
		}
	}
	_ = json.Unmarshal([]byte(columns.features), &meta) // features of other kinds do not fit, and do not matter
	names := func(column string) []string { return meta.Info.Features[column].Names }
	if columns.pictures == nil {
		return fmt.Errorf("%w: it has no column of pictures", errNoFormat)
	}
	pictures := columns.pictures[max(slices.IndexFunc(columns.pictures, func(name string) bool { return name == "image" || name == "img" }), 0)]
	candidates := those(columns.labels, func(name string) bool { return names(name) != nil })
	if len(candidates) == 0 {
		candidates = those(columns.labels, func(name string) bool { return !isIndexName(name) })
	}
	label, err := chooseLabel(candidates)
	if err != nil {
		return err
	}
	labels := candidates[label]
	if len(columns.pictures) > 1 || len(columns.labels) > 1 {
		c.note("the pictures are taken from the column %q, and the labels from %q", pictures, labels)
	}
	var classes []string
	for _, name := range names(labels) {
		classes = append(classes, className(name))
	}
	if file != c.files[0] && !slices.Equal(classes, c.Classes) {
		return fmt.Errorf("its classes are not those of %s; give each set its own folder", filepath.Base(c.files[0].Name))
	}
	c.Classes = classes
	n := 0
	return columns.each(pictures, labels, func(picture []byte, label string, share float64) error {
		if err := c.full(); err != nil {
			return err
		}
		if n++; n%256 == 0 {
			d.report(file, int64(share*float64(file.Size)))
		}
		name := fmt.Sprintf("%s, row %d", file.Name, n)
		number, err := strconv.Atoi(label)
		switch {
		case label == "" || number == -1 && (classes != nil || columns.features != ""):
			c.skip(name, noLabel)
		case classes != nil && (err != nil || number < 0 || number >= len(classes)):
			c.skip(name, fmt.Sprintf("it has the label %s, but the file names %d classes", label, len(classes)))
		case picture == nil:
			c.skip(name, "it does not hold its picture's bytes")
		default:
			c.addLabel(className(label))
			return cmp.Or(c.addContents(name, bytes.NewReader(picture)), d.Context.Err())
		}
		return d.Context.Err()
	})
}

// labelNames are the names of columns of labels, from the surest.
var labelNames = []string{
	"label", "labels", "finelabel", "class", "classname", "category", "target", "y", "labelname", "classid", "labelid",
	"categoryid", "digit", "emotion", "species", "breed", "diagnosis", "classes",
}

// plainName drops the case and the punctuation of a column's name.
func plainName(name string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "", "#", "").Replace(name))
}

func isLabelName(name string) bool { return slices.Contains(labelNames, plainName(name)) }

func isIndexName(name string) bool {
	return slices.Contains([]string{"", "id", "index", "idx", "row", "no", "imageid", "unnamed:0", "indexlevel0"}, plainName(name))
}

// chooseLabel returns the column that has a label's name, or else the only one.
func chooseLabel(columns []string) (int, error) {
	for _, wanted := range labelNames {
		if i := slices.IndexFunc(columns, func(name string) bool { return plainName(name) == wanted }); i >= 0 {
			return i, nil
		}
	}
	switch len(columns) {
	case 0:
		return 0, fmt.Errorf("%w; add a column called label", errUnlabelled)
	case 1:
		return 0, nil
	}
	return 0, fmt.Errorf("the labels could be in the column %q or %q; name one of them label", columns[0], columns[1])
}

// boundedMemory refuses the huge buffers that a damaged length would ask for.
type boundedMemory struct{ *memory.GoAllocator }

func (m boundedMemory) Allocate(size int) []byte { return m.Reallocate(size, nil) }

func (m boundedMemory) Reallocate(size int, old []byte) []byte {
	if size > 4<<30 {
		panic(fmt.Sprintf("it asks for %d bytes at once", size))
	}
	return m.GoAllocator.Reallocate(size, old)
}

var bounded = boundedMemory{memory.NewGoAllocator()}
