package format

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"pith/backend/internal/data/picture"
)

// table is a text file with an image on each line, as a path or as pixels. Its layout is told from its first lines.
type table struct {
	folder    *Folder
	file      File
	delimiter rune
	// header has no cells if there is none. sample holds the first lines of data, and start is where they may begin.
	header line
	sample []line
	start  int
	// width counts the columns. label, path and role are among them, or absent.
	width, label, path, role int
	// pixels are the columns of pixels, or the one that holds them all.
	pixels []int
}

const absent = -1

func (f *Folder) openTable(name string) (*table, error) {
	file, err := f.file(name)
	if err != nil {
		return nil, err
	}
	t := &table{folder: f, file: file}
	heads := map[rune][]line{}
	for _, delimiter := range delimiters {
		if heads[delimiter], err = t.head(delimiter); err != nil {
			return nil, err
		}
	}
	// Paths are known by their endings. Only if none has one are the cells looked for on disk.
	for _, isPath := range []func(string) bool{picture.HasExtension, t.namesFile} {
		if t.findData(heads, isPath) {
			return t, fileError(file.Name, t.findColumns(isPath))
		}
	}
	if lines := heads[' ']; len(lines) > 0 && len(those(lines[len(lines)-1].cells, picture.HasExtension)) > 0 {
		return nil, fmt.Errorf("%s: %w; write a label after each path", file.Name, errUnlabelled)
	}
	if slices.ContainsFunc(heads[' '], func(l line) bool { return len(those(l.cells, isText)) < len(l.cells) }) {
		return nil, fmt.Errorf("%s: %w: it is not UTF-8 text; save it as UTF-8", file.Name, errNoFormat)
	}
	return nil, fmt.Errorf("%s: %w: no line near its start holds a label and either a picture's path or pixels", file.Name, errNoFormat)
}

// head returns the first lines, as a delimiter splits them.
func (t *table) head(delimiter rune) (lines []line, err error) {
	enough := errors.New("enough")
	quiet := *t.folder.disk
	quiet.Progress = nil
	err = quiet.streamUnzipped(t.file, func(r io.Reader) error {
		return eachLine(io.LimitReader(asText(r), 16<<20), delimiter, func(l line) error {
			if lines = append(lines, line{l.number, slices.Clone(l.cells)}); len(lines) == 60 {
				return enough
			}
			return nil
		})
	})
	if errors.Is(err, enough) {
		err = nil
	}
	return lines, err
}

// findData chooses the delimiter that gives most lines that look like data, and finds the header above them.
func (t *table) findData(heads map[rune][]line, isPath func(string) bool) bool {
	notData := func(l line) bool {
		holdsImage := countNumbers(l.cells) >= minPixels || slices.ContainsFunc(l.cells, isPacked) ||
			slices.ContainsFunc(l.cells[:min(len(l.cells), 32)], isPath)
		return len(l.cells) < 2 || !holdsImage || countsColumns(l.cells)
	}
	for _, delimiter := range delimiters {
		if sample := slices.DeleteFunc(slices.Clone(heads[delimiter]), notData); len(sample) > len(t.sample) {
			t.delimiter, t.sample = delimiter, sample
		}
	}
	if t.sample == nil {
		return false
	}
	t.width = commonest(t.sample, func(l line) int { return len(l.cells) })
	// A title may hold a date or a file's name, but it is not as wide as the table.
	for len(t.sample) > 1 && len(t.sample[0].cells) < t.width/2 {
		t.sample = t.sample[1:]
	}
	t.start = t.sample[0].number
	labelled := func(l line) bool { return slices.ContainsFunc(l.cells, isLabelName) }
	for _, l := range heads[t.delimiter] {
		fits := len(l.cells) >= max(t.width-1, 2) && (!labelled(t.header) || labelled(l))
		if l.number < t.sample[0].number && (fits || labelled(l) && len(l.cells) >= 2) {
			t.header, t.start = l, l.number+1
		}
	}
	return true
}

// countsColumns reports whether cells are a header that numbers its columns, as pandas writes one.
func countsColumns(cells []string) bool {
	numbers := those(cells, isNumber)
	if len(numbers) < minPixels || len(numbers) <= 16 && cells[0] != "" && !slices.ContainsFunc(cells, isLabelName) {
		return false
	}
	first, _ := parseNumber(numbers[0])
	for i, cell := range numbers {
		if n, _ := parseNumber(cell); n != first+float64(i) || first > 1 {
			return false
		}
	}
	return true
}

// mostly reports whether most cells of a column pass a test.
func (t *table) mostly(column int, test func(string) bool) bool {
	return 2*len(those(t.column(column), test)) > len(t.sample)
}

func (t *table) column(column int) (cells []string) {
	for _, l := range t.sample {
		cells = append(cells, l.cell(column))
	}
	return cells
}

// columns returns those that pass a test.
func (t *table) columns(test func(column int) bool) (columns []int) {
	for column := range max(t.width, len(t.header.cells)) {
		if test(column) {
			columns = append(columns, column)
		}
	}
	return columns
}

var roleName = regexp.MustCompile(`^(split|set|subset|dataset|usage|partition|phase|isvalid)$`)

// roleOf returns the part that a line is for, in a table that says so.
func (t *table) roleOf(l line) role {
	word := plainName(l.cell(t.role))
	return partOf(cmp.Or(map[string]string{"true": "val", "false": "train"}[word], word))
}

func (t *table) findColumns(isPath func(string) bool) error {
	t.label, t.path, t.role = absent, absent, absent
	if len(t.header.cells) == t.width-1 && t.countsRows(0) { // R gives the numbers of its rows no heading
		t.header.cells = slices.Insert(t.header.cells, 0, "")
	}
	for column, name := range t.header.cells {
		if t.role == absent && roleName.MatchString(plainName(name)) {
			if t.role = column; t.roleOf(t.sample[0]) == noPart {
				t.role = absent
			}
		}
	}
	numeric := t.columns(func(c int) bool { return t.mostly(c, isNumber) })
	const manyNumbers = 64 // a table of pixels may name each image's file too
	for column, most := 0, 0; column < t.width && len(numeric) < manyNumbers; column++ {
		if paths := len(slices.Compact(slices.Sorted(slices.Values(those(t.column(column), isPath))))); paths > most {
			t.path, most = column, paths
		}
	}
	if t.path == absent {
		if t.pixels = t.columns(func(c int) bool { return t.mostly(c, isPacked) }); t.pixels == nil {
			return t.findPixels(numeric)
		}
		t.pixels = t.pixels[:1]
	}
	return t.findLabel()
}

// countsRows reports whether a column is the number of each row.
func (t *table) countsRows(column int) bool {
	first, _ := parseNumber(t.sample[0].cell(column))
	for i, cell := range t.column(column) {
		if n, ok := parseNumber(cell); !ok || n != first+float64(i) {
			return false
		}
	}
	return len(t.sample) > 2
}

// findLabel chooses among the columns that have no other use.
func (t *table) findLabel() error {
	free := t.columns(func(c int) bool {
		filled := slices.ContainsFunc(t.column(c), func(cell string) bool { return cell != "" })
		return c != t.path && c != t.role && !slices.Contains(t.pixels, c) && (filled || isLabelName(t.header.cell(c)))
	})
	isIndex := func(c int) bool {
		if t.header.cells != nil && c < len(t.header.cells) {
			return isIndexName(t.header.cell(c))
		}
		return len(free) > 1 && t.countsRows(c)
	}
	free = slices.DeleteFunc(slices.Clone(free), isIndex)
	var names []string
	for _, column := range free {
		names = append(names, t.name(column))
	}
	chosen, err := chooseLabel(names)
	if err == nil {
		t.label = free[chosen]
	}
	return err
}

func (t *table) name(column int) string { return cmp.Or(t.header.cell(column), fmt.Sprint(column+1)) }

// findPixels tells the pixels from the label, and from any other column of numbers.
func (t *table) findPixels(numeric []int) error {
	square := func(columns []int) bool { return squareShape(len(columns)).C != 0 }
	if t.header.cells != nil {
		// Pixels are headed as pixel12, 3x4 or 783.
		t.pixels = slices.DeleteFunc(slices.Clone(numeric), func(c int) bool {
			return !digits.MatchString(t.header.cell(c)) || isIndexName(t.header.cell(c))
		})
		if !square(t.pixels) && slices.ContainsFunc(t.header.cells, isLabelName) {
			t.pixels = slices.DeleteFunc(slices.Clone(numeric), func(c int) bool { return isLabelName(t.header.cell(c)) || isIndexName(t.header.cell(c)) })
		}
		if square(t.pixels) {
			t.sortPixels()
			return t.findLabel()
		}
	}
	if len(numeric) > 2 && !square(numeric) && !square(numeric[1:]) && t.countsRows(numeric[0]) {
		numeric = numeric[1:]
	}
	if t.pixels = numeric; square(numeric) {
		return t.findLabel()
	}
	if len(numeric) < minPixels || !square(numeric[1:]) {
		return fmt.Errorf("%w: its %d columns of numbers are not a label and a square image, in grey or in colour", errNoFormat, len(numeric))
	}
	first, err := t.labelIsFirst(numeric[0], numeric[len(numeric)-1])
	if t.label, t.pixels = numeric[0], numeric[1:]; !first {
		t.label, t.pixels = numeric[len(numeric)-1], numeric[:len(numeric)-1]
	}
	return err
}

// sortPixels puts the columns in the order of their numbers, if their names differ in nothing else. A data frame may
// have sorted them as text: pixel1, pixel10, pixel2.
func (t *table) sortPixels() {
	pattern := func(column int) string { return digits.ReplaceAllString(t.header.cell(column), "\n") }
	first := pattern(t.pixels[0])
	if strings.Count(first, "\n") == 1 && !slices.ContainsFunc(t.pixels, func(c int) bool { return pattern(c) != first }) {
		slices.SortStableFunc(t.pixels, func(a, b int) int { return compareNaturally(t.header.cell(a), t.header.cell(b)) })
	}
}

// labelIsFirst decides between two unnamed columns, of which one holds labels and the other a corner's pixel. Labels
// are a few small numbers, with hardly any unused, and unlike a background they are not nearly all zero. It reads the
// whole table, which may be sorted by class.
func (t *table) labelIsFirst(first, last int) (bool, error) {
	const most = 200
	counts, lines := [2]map[float64]int{{}, {}}, 0
	err := t.each(func(l line) error {
		lines++
		for i, column := range []int{first, last} {
			if n, ok := parseNumber(l.cell(column)); ok && len(l.cells) == t.width && len(counts[i]) <= most {
				counts[i][n]++
			}
		}
		return nil
	})
	likely := func(counts map[float64]int) bool {
		for n := range counts {
			if n != float64(int(n)) || int(n) >= min(most, 2*len(counts)+10) {
				return false
			}
		}
		return len(counts) > 1
	}
	isFirst, isLast := likely(counts[0]), likely(counts[1])
	if isFirst && isLast {
		isFirst, isLast = 100*counts[0][0] < 95*lines, 100*counts[1][0] < 95*lines
	}
	if err == nil && isFirst == isLast {
		err = errors.New("the labels could be in the first column or in the last; add a header that calls one of them label")
	}
	return isFirst, err
}
