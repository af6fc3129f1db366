package format

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"pith/backend/internal/data/cache"
	"pith/backend/internal/model"
)

// collected is what a reader found in some files, apart from the bytes of its blob. It is what the cache remembers.
type collected struct {
	// Image i has the label Texts[Picks[i]].
	Texts []string
	Picks []int32
	// Classes is set where the files name their numbered labels.
	Classes []string
	// Shape is that of the raw pixels in the blob. Otherwise there are Spans.
	Shape           model.Shape
	Spans           []span
	Notes, Problems []string
}

// span is an encoded picture or an archive's entry.
type span struct {
	Name string
	// File counts the files that were read. It is inBlob for bytes that had to be unpacked.
	File         int
	Offset, Size int64
}

const inBlob = -1

// collector takes images from a reader, one at a time.
type collector struct {
	collected
	files  []File
	key    string
	writer *cache.Writer
	blob   *cache.Blob
	// picks finds a text in Texts.
	picks map[string]int32
	rows  rows
}

// collect has read fill a collector from some files. For large ones it remembers the result, and returns that for as
// long as they are unchanged. how stands for everything else that the result depends on.
func (d *Disk) collect(how string, files []File, read func(*collector) error) (*collector, error) {
	inputs, size := []any{"collected", how}, int64(0)
	for _, f := range files {
		inputs, size = append(inputs, f.Name, f.Stamp()), size+f.Size
	}
	c := &collector{files: files, key: cache.Key(inputs...), picks: map[string]int32{}}
	var known collected
	if blob, ok := d.Cache.Recall(d.Context, c.key, &known); ok {
		c.collected, c.blob = known, blob
		return c, nil
	}
	c.writer = d.Cache.NewWriter()
	defer c.writer.Discard()
	err := read(c)
	if err == nil {
		err = c.flushRows()
	}
	if err == nil {
		c.blob, err = c.writer.Finish(d.Cache.Large(size))
	}
	if err != nil {
		return nil, err
	}
	if d.Cache.Large(max(size, c.blob.Len())) {
		d.Cache.Remember(c.key, c.blob, c.collected)
	}
	return c, nil
}

// collectPart makes one part of the files of those names, which read is given in turn.
func (f *Folder) collectPart(how string, names []string, read func(*collector, File) error) (*Part, error) {
	files := make([]File, len(names))
	for i, name := range names {
		var err error
		if files[i], err = f.file(name); err != nil {
			return nil, err
		}
	}
	c, err := f.disk.collect(how, files, func(c *collector) error {
		for _, file := range files {
			if err := read(c, file); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	p, err := c.part(files[0].Name)
	if err == nil && c.Spans == nil {
		p.Shape, p.Pixels = c.Shape, c.blob
	} else if err == nil {
		p.Pictures = c.pieces()
	}
	return p, err
}

// part returns the labels so far, or an error if there are none.
func (c *collector) part(name string) (*Part, error) {
	switch {
	case len(c.Picks) == 0 && c.Problems == nil:
		return nil, fmt.Errorf("%s holds no images", name)
	case len(c.Picks) == 0 && !slices.ContainsFunc(c.Problems, func(p string) bool { return !endsIn(noLabel)(p) }):
		return nil, fmt.Errorf("%s: %w", name, errUnlabelled)
	case len(c.Picks) == 0:
		return nil, NoneReadable(name, c.Problems)
	}
	p := labelled(c.Texts, c.Picks)
	p.Name, p.Notes, p.Problems = name, c.Notes, c.Problems
	if !p.Named {
		p.Classes = c.Classes
	}
	return p, nil
}

// NoneReadable is the error for a part of which every image was skipped.
func NoneReadable(name string, problems []string) error {
	return fmt.Errorf("%s holds no image that can be read; the first of %d problems is %s", name, len(problems), problems[0])
}

// pieces returns the spans as files.
func (c *collector) pieces() []File {
	files := make([]File, len(c.Spans))
	for i, s := range c.Spans {
		whole := File{place: c.key, blob: c.blob}
		if s.File != inBlob {
			whole = c.files[s.File]
		}
		files[i] = whole.piece(s.Name, s.Offset, s.Size)
	}
	return files
}

const noLabel = "it has no label"

// addLabel gives the next image its label.
func (c *collector) addLabel(text string) {
	pick, ok := c.picks[text]
	if !ok {
		pick = int32(len(c.Texts))
		c.picks[text], c.Texts = pick, append(c.Texts, text)
	}
	c.Picks = append(c.Picks, pick)
}

func (c *collector) addNumber(label int) { c.addLabel(strconv.Itoa(label)) }

// addContents copies a picture or an archive's entry to the blob.
func (c *collector) addContents(name string, r io.Reader) error {
	start := c.writer.Len()
	size, err := io.Copy(c.writer, r)
	c.Spans = append(c.Spans, span{name, inBlob, start, size})
	return err
}

func (c *collector) skip(name string, why any) { c.Problems = append(c.Problems, Skipped(name, why)) }

func (c *collector) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.Notes, text) {
		c.Notes = append(c.Notes, text)
	}
}
