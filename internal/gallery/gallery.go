// Package gallery draws the outputs that hold pictures: grids of them, and confusion matrices whose cells open them.
//
// Everything is a function from an output to HTML in which all of the output's text is escaped. HTML gives a form that
// needs no script, where details elements open the further pages and a matrix's cells. A View gives the same layout
// with buttons, and the pieces that the page swaps in when one is pressed, so that only the pictures in sight are ever
// in the document. An output may come from anywhere, so nothing here trusts its columns, its numbers or its pictures.
package gallery

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"pith/backend/protocol"
)

// HTML returns the body of a KindPictures or KindConfusion output, for a page that runs no script.
func HTML(o protocol.Output) string {
	v := NewView(o)
	v.live = false
	return v.HTML()
}

// View draws an output for the workbench. Its buttons say what they do by one attribute, whose value is the number
// to pass on: data-page for Page, data-cell for Open, and data-picture for Large.
type View struct {
	live bool
	// pictures are those of the grid, or of the matrix's open cell.
	pictures []picture
	// starts holds the first picture of each of a grid's pages.
	starts []int
	// wordy says that the grid's tiles need room for words, and listed that it has nothing but words, in a list.
	wordy, listed bool
	// matrix is nil for a grid.
	matrix *matrix
}

// NewView returns the view of a KindPictures or KindConfusion output.
func NewView(o protocol.Output) *View {
	if o.Kind == protocol.KindConfusion {
		return &View{live: true, matrix: readMatrix(o.Table)}
	}
	v := &View{live: true, pictures: readPictures(o.Table)}
	v.wordy = slices.ContainsFunc(v.pictures, picture.wordy)
	v.listed = !slices.ContainsFunc(v.pictures, func(p picture) bool { return p.width > 0 })
	v.starts = v.paginate()
	return v
}

// HTML returns the whole view as it starts.
func (v *View) HTML() string {
	var m markup
	if v.matrix != nil {
		v.confusion(&m)
	} else {
		v.grid(&m)
	}
	if v.live {
		m.add(viewer)
	}
	return m.String()
}

// Page returns the contents of the element .gallery-page for a page of the grid, or of the list of confused pairs.
func (v *View) Page(page int) string {
	var m markup
	if v.matrix != nil {
		v.pairs(&m, page)
	} else {
		v.gridPage(&m, page)
	}
	return m.String()
}

// pager writes the buttons that turn a page, and says which of some things it holds.
func pager(m *markup, page, first, end, total int) {
	if end-first == total {
		return
	}
	m.add(`<div class="gallery-pager"><span>%s–%s of %s</span>`, count(first+1), count(end), count(total))
	m.add(`<button class="tool gallery-back" data-page="%d" aria-label="Previous page" title="Previous page"%s>`, page-1, when(first == 0, " disabled"))
	m.add(`<span class="icon icon-up"></span></button>`)
	m.add(`<button class="tool gallery-on" data-page="%d" aria-label="Next page" title="Next page"%s>`, page+1, when(end == total, " disabled"))
	m.add(`<span class="icon icon-up"></span></button></div>`)
}

// markup is HTML in the making.
type markup struct{ strings.Builder }

// trusted is text that add does not escape.
type trusted string

// longestText bounds the bytes of any one name or label.
const longestText = 600

// add writes a format. It escapes every string among the arguments, so that no caller can forget to.
func (m *markup) add(format trusted, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = html.EscapeString(clip(text))
		}
	}
	fmt.Fprintf(m, string(format), args...)
}

func clip(text string) string {
	if len(text) > longestText {
		return strings.ToValidUTF8(text[:longestText], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// when returns the markup, or none.
func when(condition bool, text trusted) trusted {
	if condition {
		return text
	}
	return ""
}

func count(n int) string { return protocol.Count(float64(n)) }

// Counted writes a number of things: "1 image", "1,200 images".
func Counted(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return count(n) + " " + thing + "s"
}

// Percent writes a confidence, which is in percent. One that is missing or impossible is empty.
func Percent(confidence float64) string {
	if !(confidence >= 0 && confidence <= 100) {
		return ""
	}
	return fmt.Sprintf("%.1f%%", confidence)
}

// texts returns a function that gives a column's text in a row, which is empty wherever the table has none.
func texts(t *protocol.Table, name string) func(row int) string {
	column := t.Column(name)
	return func(row int) string {
		if column == nil || row >= len(column.Texts) {
			return ""
		}
		return column.Texts[row]
	}
}

// numbers is texts for numbers, of which a missing one is NaN.
func numbers(t *protocol.Table, name string) func(row int) float64 {
	column := t.Column(name)
	return func(row int) float64 {
		if column == nil || row >= len(column.Numbers) {
			return math.NaN()
		}
		return column.Numbers[row]
	}
}
