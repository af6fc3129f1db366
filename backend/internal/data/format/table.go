package format

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"pith/backend/internal/data/picture"
)

var (
	isCSV     = endsIn(".csv", ".tsv", ".csv.gz", ".tsv.gz")
	isList    = endsIn(".txt", ".lst", ".list")
	tableName = regexp.MustCompile(`(?i)^(labels|metadata|annotations)\.[ct]sv$`)
)

func isTable(name string) bool { return isCSV(name) || isList(name) }

func claimsTable(name string) bool { return namesPart(isTable)(name) || tableName.MatchString(name) }

// readLoneTable reads a folder's only table, whatever it is called.
func readLoneTable(f *Folder, _ int) (*Source, error) {
	tables := those(f.Files, isCSV)
	if len(tables) == 0 {
		tables = those(f.Files, isList)
	}
	if len(tables) != 1 || claimsTable(tables[0]) {
		return nil, nil
	}
	s, err := readTables(f, tables[0])
	if errors.Is(err, errNoFormat) || errors.Is(err, errEmpty) { // it was never meant as data
		return nil, nil
	}
	return s, err
}

func readTables(f *Folder, only string) (*Source, error) {
	groups := f.claimed(only, claimsTable)
	files := slices.Concat(groups[:noPart]...)
	read := f.one(func(name string) (*Part, error) {
		t, err := f.openTable(name)
		if err != nil {
			return nil, err
		}
		return t.read(noPart)
	})
	if len(files) == 1 {
		t, err := f.openTable(files[0])
		if err != nil {
			return nil, err
		}
		read = func([]string) (*Part, error) { return t.read(noPart) }
		if t.role != absent {
			if groups, err = t.roles(); err != nil {
				return nil, err
			}
			read = func(words []string) (*Part, error) {
				p, err := t.read(partOf(words[0]))
				if err == nil {
					p.Name += " (" + words[0] + ")"
				}
				return p, err
			}
		}
	}
	s, err := f.readParts(groups, read)
	if err != nil {
		return nil, err
	}
	f.findClassNames(s, files)
	return s, nil
}

// roles returns a word for each part that the table's lines are dealt to.
func (t *table) roles() (groups [noPart + 1][]string, err error) {
	err = t.each(func(l line) error {
		if r := t.roleOf(l); r != noPart {
			groups[r] = []string{[]string{"train", "val", "test"}[r]}
		}
		return nil
	})
	if words := slices.Concat(groups[:]...); len(words) == 1 { // a file of one part is read as any other
		groups = [noPart + 1][]string{training: words}
	}
	return groups, fileError(t.file.Name, err)
}

// findClassNames names numbered labels from a file beside the tables, if it has a line for each.
func (f *Folder) findClassNames(s *Source, tables []string) {
	for _, name := range []string{"classes.txt", "labels.txt", "label_list.txt"} {
		if name = f.Find(name); name == "" || slices.Contains(tables, name) || s.Parts()[0].Named {
			continue
		}
		names, err := f.readClassNames(name)
		switch {
		case err != nil:
			s.note("the classes are numbered, because %v", err)
		case len(names) != s.labelCount():
			s.note("the classes are numbered, because %s has %d names for %d labels", f.Show(name), len(names), s.labelCount())
		default:
			s.nameClasses(names)
			s.note("the names of the classes are from %s", f.Show(name))
		}
		return
	}
}

// each visits the lines of data. The caller adds the file's name to an error.
func (t *table) each(visit func(line) error) error {
	err := t.folder.disk.streamUnzipped(t.file, func(r io.Reader) error {
		return eachLine(asText(r), t.delimiter, func(l line) error {
			if l.number < t.start || slices.Equal(l.cells, t.header.cells) { // tables that were joined repeat it
				return nil
			}
			return visit(l)
		})
	})
	return cmp.Or(errors.Unwrap(err), err)
}

// read returns the lines of one role, or all of them for noPart.
func (t *table) read(wanted role) (*Part, error) {
	visit := func(c *collector, add func(name, label string, l line) error) error {
		if !isLabelName(t.header.cell(t.label)) && (t.width > 2 || t.header.cells != nil) {
			c.note("the labels of %s are taken from column %s", t.file.Name, t.name(t.label))
		}
		var census labelCensus
		err := t.each(func(l line) error {
			if err := c.full(); err != nil {
				return err
			}
			name := fmt.Sprintf("%s, line %d", t.file.Name, l.number)
			if r := t.roleOf(l); wanted != noPart && r != wanted {
				if r == noPart && wanted == training {
					c.skip(name, fmt.Sprintf("its %s is not train, val or test", t.name(t.role)))
				}
				return nil
			}
			switch text := l.cell(t.label) + l.cell(t.path); {
			case !isText(text):
				return fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", l.number)
			case strings.Contains(text, "\n"):
				return fmt.Errorf("line %d has a quote that runs on to the next line; close it", l.number)
			case len(l.cells) > max(t.width, len(t.header.cells)):
				c.skip(name, fmt.Sprintf("it has %d cells, but the table has %d columns", len(l.cells), max(t.width, len(t.header.cells))))
				return nil
			}
			label, problems := labelText(l.cell(t.label)), len(c.Problems)
			err := add(name, label, l)
			if len(c.Problems) == problems {
				census.add(label, l.number)
			}
			return err
		})
		return fileError(t.file.Name, cmp.Or(err, census.check()))
	}
	if t.path != absent {
		return t.readPaths(visit)
	}
	return t.folder.collectPart(fmt.Sprint("table", wanted), []string{filepath.Base(t.file.Name)}, func(c *collector, _ File) error {
		return visit(c, t.addPixels(c))
	})
}

// labelCensus catches a slip in a column of numbers, which would turn them all into names and renumber the classes.
type labelCensus struct {
	numbers, names int
	// first is the first name, and line where it is.
	first string
	line  int
}

func (c *labelCensus) add(label string, line int) {
	if isNumber(label) {
		c.numbers++
	} else if c.names++; c.names == 1 {
		c.first, c.line = label, line
	}
}

func (c *labelCensus) check() error {
	if c.names == 0 || c.names > 1+c.numbers/1000 || c.numbers < 5 {
		return nil
	}
	return fmt.Errorf("line %d has the label %q, but nearly all the others are numbers; correct it, or give every class a name", c.line, c.first)
}

// addPixels returns a function that gives each line's pixels to a collector.
func (t *table) addPixels(c *collector) func(name, label string, l line) error {
	var cells []string
	var values []float64
	return func(name, label string, l line) error {
		cells, values = cells[:0], values[:0]
		for _, column := range t.pixels {
			cells = append(cells, l.cell(column))
		}
		if len(cells) == 1 {
			cells = unpackCell(cells[0])
		}
		for _, cell := range cells {
			value, ok := parseNumber(cell)
			if !ok {
				c.skip(name, fmt.Sprintf("it has %.20q where pixel %d belongs", cell, len(values)+1))
				return nil
			}
			values = append(values, value)
		}
		return c.addRow(name, label, values)
	}
}

func (t *table) readPaths(visit func(*collector, func(name, label string, l line) error) error) (*Part, error) {
	var best place
	most := -1
	for _, p := range t.places() {
		if found := len(those(t.column(t.path), func(path string) bool { return t.has(p, path) })); found > most {
			best, most = p, found
		}
		if most == len(t.sample) {
			break
		}
	}
	c := &collector{picks: map[string]int32{}}
	var pictures []File
	err := visit(c, func(name, label string, l line) error {
		path := l.cell(t.path)
		switch file, err := t.find(best, path); {
		case path == "":
			c.skip(name, "it has no path")
		case label == "":
			c.skip(name, noLabel)
		case err != nil:
			c.skip(name, err)
		default:
			pictures = append(pictures, file)
			c.addLabel(label)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	p, err := c.part(t.file.Name)
	if err == nil {
		p.Pictures = pictures
	}
	return p, err
}

// place is a guess at what a table leaves out of its paths: the folder that they start in, and their ending.
type place struct{ folder, ending string }

// places lists the guesses, from the likeliest.
func (t *table) places() (places []place) {
	subfolders, own := t.folder.Subfolders, partOf(filepath.Base(t.file.Name))
	folders := slices.Concat([]string{"."}, those(subfolders, func(name string) bool { return own != noPart && partOf(name) == own }),
		subfolders[:min(len(subfolders), 8)], []string{".."})
	for _, ending := range []string{"", ".jpg", ".png", ".jpeg", ".JPG", ".JPEG"} {
		for _, folder := range folders {
			places = append(places, place{folder, ending})
		}
	}
	return places
}

// find looks for a path as it is written, and then as other systems spell it.
func (t *table) find(p place, path string) (File, error) {
	slashed := strings.ReplaceAll(path, `\`, "/")
	var first error
	for _, spelling := range slices.Compact([]string{slashed, norm.NFC.String(slashed), norm.NFD.String(slashed), path}) {
		if !filepath.IsAbs(spelling) {
			spelling = t.folder.Show(filepath.Join(p.folder, spelling))
		}
		file, err := t.folder.tree.file(spelling + p.ending)
		if !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
		first = cmp.Or(first, err)
	}
	return File{}, first
}

func (t *table) has(p place, path string) bool {
	file, err := t.find(p, path)
	return path != "" && err == nil && (p.ending != "" || picture.HasExtension(path) || file.With(recognize) == nil)
}

// namesFile reports whether a cell leads to a picture under any guess.
func (t *table) namesFile(cell string) bool {
	return len(cell) < 256 && slices.ContainsFunc(t.places(), func(p place) bool { return t.has(p, cell) })
}
