package gallery

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"pith/backend/protocol"
)

// The columns of a KindConfusion output, beside protocol.PictureColumn and FileColumn.
//
// Each row stands for some images of the class actual that were taken for the class guess, so a cell's count is the
// sum over its rows, and a cell that has none is empty. A row with a picture stands for that one image. The table
// starts with a row of no images for each class, which gives its name.
const (
	actualColumn     = "actual"
	guessColumn      = "guess"
	imagesColumn     = "images"
	classColumn      = "class"
	confidenceColumn = "confidence"
)

const (
	// mostClasses is the largest matrix that can be read. Beyond it the confused pairs are listed.
	mostClasses = 20
	// A cell keeps up to picturesOfCell pictures. A list gives at least picturesOfPair to the pairs that get any.
	picturesOfCell, picturesOfPair = 12, 4
)

// matrix is a confusion matrix.
type matrix struct {
	classes []string
	// cells are those that have images: the mistakes, commonest first, and then the diagonal.
	cells []*cell
	// mistakes is the number of cells off the diagonal.
	mistakes int
	// totals counts each class's images, and used lists the classes that have images or were guessed.
	totals, used []int
}

// cell is the images of one class that were taken for another, or for the same.
type cell struct {
	actual, guess, count int
	pictures             []picture
	// members are the places of its images among the answers, while a table is made.
	members []int
}

func (c *cell) right() bool { return c.actual == c.guess }

// newMatrix puts cells in order, and sums them up.
func newMatrix(classes []string, cells map[[2]int]*cell) *matrix {
	m := &matrix{classes: classes, totals: make([]int, len(classes))}
	used := make([]bool, len(classes))
	var diagonal []*cell
	for _, c := range cells {
		m.totals[c.actual] += c.count
		if used[c.actual], used[c.guess] = true, true; c.right() {
			diagonal = append(diagonal, c)
		} else {
			m.cells = append(m.cells, c)
		}
	}
	commonestFirst := func(a, b *cell) int { return cmp.Or(cmp.Compare(b.count, a.count), a.actual-b.actual, a.guess-b.guess) }
	slices.SortFunc(m.cells, commonestFirst)
	slices.SortFunc(diagonal, commonestFirst)
	m.mistakes, m.cells = len(m.cells), append(m.cells, diagonal...)
	for class := range classes {
		if used[class] {
			m.used = append(m.used, class)
		}
	}
	return m
}

func cellAt(cells map[[2]int]*cell, actual, guess int) *cell {
	at := [2]int{actual, guess}
	if cells[at] == nil {
		cells[at] = &cell{actual: actual, guess: guess}
	}
	return cells[at]
}

func (m *matrix) listed() bool { return len(m.used) > mostClasses }

// Answer is what a model made of one image. Its Confidence in the Guess is in percent.
type Answer struct {
	Actual, Guess int
	Confidence    float64
}

// ConfusionTable returns the table of a KindConfusion output. It counts every answer, and keeps pictures of up to room
// of them, which fetch gives as PNG files with the names of their own files. The cells take turns, the commonest
// mistake first. Each takes its most confident mistakes, and one on the diagonal its least confident answers.
func ConfusionTable(classes []string, answers []Answer, room int, fetch func(images []int) (pngs, files []string, err error)) (*protocol.Table, error) {
	cells := map[[2]int]*cell{}
	for i, a := range answers {
		c := cellAt(cells, a.Actual, a.Guess)
		c.count, c.members = c.count+1, append(c.members, i)
	}
	m := newMatrix(classes, cells)
	pictured := m.cells
	if m.listed() {
		pictured = m.cells[:min(m.mistakes, max(room/picturesOfPair, 1))]
	}
	for _, c := range pictured {
		slices.SortStableFunc(c.members, func(i, j int) int {
			if c.right() {
				i, j = j, i
			}
			return cmp.Compare(answers[j].Confidence, answers[i].Confidence)
		})
	}
	var chosen []int
	for turn := range picturesOfCell {
		for _, c := range pictured {
			if turn < len(c.members) && len(chosen) < room {
				chosen, c.count = append(chosen, c.members[turn]), c.count-1
			}
		}
	}
	pngs, files, err := fetch(chosen)
	if err != nil {
		return nil, err
	}

	t := &protocol.Table{Columns: []protocol.Column{
		{Name: actualColumn, Format: protocol.FormatCount}, {Name: guessColumn, Format: protocol.FormatCount},
		{Name: imagesColumn, Format: protocol.FormatCount}, {Name: confidenceColumn, Format: protocol.FormatFixed},
		{Name: classColumn, Format: protocol.FormatText}, {Name: protocol.PictureColumn, Format: protocol.FormatPNG},
		{Name: FileColumn, Format: protocol.FormatText},
	}}
	add := func(a Answer, images int, class, png, file string) {
		for i, number := range []float64{float64(a.Actual), float64(a.Guess), float64(images), a.Confidence} {
			t.Columns[i].Numbers = append(t.Columns[i].Numbers, number)
		}
		for i, text := range []string{class, png, file} {
			t.Columns[4+i].Texts = append(t.Columns[4+i].Texts, text)
		}
	}
	for class, name := range classes {
		add(Answer{class, class, math.NaN()}, 0, name, "", "")
	}
	for i, image := range chosen {
		add(answers[image], 1, "", pngs[i], files[i])
	}
	for _, c := range m.cells {
		if c.count > 0 {
			add(Answer{c.actual, c.guess, math.NaN()}, c.count, "", "", "")
		}
	}
	return t, nil
}

// readMatrix reads what ConfusionTable wrote, and passes over the rows that make no sense.
func readMatrix(t *protocol.Table) *matrix {
	const mostImages = 1 << 31
	actual, guess, images, confidence := numbers(t, actualColumn), numbers(t, guessColumn), numbers(t, imagesColumn), numbers(t, confidenceColumn)
	class, png, file := texts(t, classColumn), texts(t, protocol.PictureColumn), texts(t, FileColumn)
	var classes []string
	for row := 0; row < t.Rows() && images(row) == 0; row++ {
		classes = append(classes, cmp.Or(class(row), strconv.Itoa(row)))
	}
	isClass := func(x float64) bool { return x >= 0 && x < float64(len(classes)) }
	cells := map[[2]int]*cell{}
	for row := len(classes); row < t.Rows(); row++ {
		if !isClass(actual(row)) || !isClass(guess(row)) || !(images(row) >= 1 && images(row) < mostImages) {
			continue
		}
		c := cellAt(cells, int(actual(row)), int(guess(row)))
		c.count += int(images(row))
		if p := newPicture(png(row)); p.width > 0 && len(c.pictures) < picturesOfCell {
			p.label, p.file = Percent(confidence(row)), file(row)
			c.pictures = append(c.pictures, p)
		}
	}
	return newMatrix(classes, cells)
}
