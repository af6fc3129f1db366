package gallery

import (
	"fmt"
	"hash/fnv"
	"math"
)

const (
	// shades is the number of strengths of colour that the style sheet has for mistakes.
	shades = 5
	// A matrix of up to fewClasses has room for names across its columns, and one of more than manyClasses leaves little
	// room for the pictures beside it.
	fewClasses, manyClasses = 4, 12
	// roomySide is the box of a cell's picture, where there is room.
	roomySide = 86
	// pairsOfPage is how many confused pairs are listed at once, and mostPairs how many without a script.
	pairsOfPage, mostPairs = 12, 300
)

// title says what a cell holds.
func (m *matrix) title(c *cell) string {
	if c.right() {
		return m.classes[c.actual] + ", recognised"
	}
	return m.classes[c.actual] + " taken for " + m.classes[c.guess]
}

// shade returns the class of a cell's colour. Mistakes are measured against the commonest of them and not against the
// diagonal, beside which they would all be faint.
func (m *matrix) shade(c *cell) string {
	if c.right() {
		return "confusion-right"
	}
	return fmt.Sprint("confusion-", int(math.Ceil(shades*math.Sqrt(float64(c.count)/float64(m.cells[0].count)))))
}

// family returns a name for the details elements of this matrix, of which a browser then keeps one open.
func (m *matrix) family() string {
	h := fnv.New64a()
	for _, c := range m.cells {
		fmt.Fprint(h, c.actual, c.guess, c.count)
		for _, p := range c.pictures {
			fmt.Fprint(h, p.label)
		}
	}
	return fmt.Sprintf("confusion-%x", h.Sum64())
}

func (v *View) confusion(m *markup) {
	x := v.matrix
	switch {
	case len(x.cells) == 0:
		m.add(`<p class="gallery-remark">There are no images.</p>`)
		return
	case x.listed() && x.mistakes == 0:
		m.add(`<p class="gallery-remark">The model made no mistakes.</p>`)
		return
	}
	m.add(`<div class="confusion-frame"><div class="confusion-view%s%s">`,
		when(len(x.used) <= fewClasses, " confusion-few"), when(len(x.used) > manyClasses && !x.listed(), " confusion-many"))
	if x.listed() {
		m.add(`<div class="gallery-page">`)
		v.pairs(m, 0)
		m.add(`</div>`)
	} else {
		v.table(m)
	}
	if v.live {
		m.add(`<div class="confusion-images" aria-live="polite">%s</div>`, trusted(v.Open(0)))
	}
	m.add(`</div></div>`)
}

// table writes the matrix, without the classes that play no part in it.
func (v *View) table(m *markup) {
	x, family := v.matrix, v.matrix.family()
	places := map[[2]int]int{}
	for i, c := range x.cells {
		places[[2]int{c.actual, c.guess}] = i
	}
	m.add(`<div class="confusion-matrix"><table data-arrows="stop"><thead><tr><th class="confusion-axes"><span>Taken for →</span><span>True class ↓</span></th>`)
	for _, guess := range x.used {
		m.add(`<th scope="col" title="%s"><span>%[1]s</span></th>`, x.classes[guess])
	}
	m.add(`</tr></thead><tbody>`)
	for _, actual := range x.used {
		if x.totals[actual] == 0 {
			continue
		}
		m.add(`<tr><th scope="row" title="%s"><span>%[1]s</span></th>`, x.classes[actual])
		for _, guess := range x.used {
			m.add(`<td>`)
			if i, ok := places[[2]int{actual, guess}]; ok {
				v.opener(m, i, x.cells[i], i == 0, family, func() { m.add(`%s`, count(x.cells[i].count)) })
			} else if v.live { // so that the arrow keys keep to their row and column
				empty := len(x.cells) + actual*len(x.classes) + guess
				v.opener(m, empty, &cell{actual: actual, guess: guess}, false, family, func() {})
			} else {
				m.add(`<span class="confusion-cell confusion-empty"></span>`)
			}
			m.add(`</td>`)
		}
		m.add(`</tr>`)
	}
	m.add(`</tbody></table><div class="confusion-key"><i class="confusion-right"></i><span>Right</span>`)
	if x.mistakes > 0 {
		for shade := range shades {
			m.add(`<i class="confusion-%d"></i>`, shade+1)
		}
		m.add(`<span>Mistakes, up to %s</span>`, count(x.cells[0].count))
	}
	m.add(`</div></div>`)
}

// pairs writes a page of the mistakes, commonest first. Without a script there is only one, which is longer.
func (v *View) pairs(m *markup, page int) {
	x, family := v.matrix, ""
	page = max(min(page, (x.mistakes-1)/pairsOfPage), 0)
	first, end := page*pairsOfPage, min((page+1)*pairsOfPage, x.mistakes)
	if !v.live {
		end, family = min(mostPairs, x.mistakes), x.family()
	}
	m.add(`<div class="confusion-head"><strong>Most confused pairs</strong>`)
	if v.live {
		pager(m, page, first, end, x.mistakes)
	} else if end < x.mistakes {
		m.add(`<span class="gallery-pager">The first %s of %s</span>`, count(end), count(x.mistakes))
	}
	m.add(`</div><div class="confusion-pairs" data-arrows="stop">`)
	for i := first; i < end; i++ {
		c := x.cells[i]
		v.opener(m, i, c, i == first, family, func() {
			m.add(`<span>%s</span><span>→</span><span>%s</span><b class="%s">%s</b><span>of %s</span>`,
				x.classes[c.actual], x.classes[c.guess], x.shade(c), count(c.count), count(x.totals[c.actual]))
		})
	}
	m.add(`</div>`)
}

// opener writes the control that opens a cell: a button, or else a details element that holds its pictures.
func (v *View) opener(m *markup, index int, c *cell, open bool, family string, face func()) {
	class, name := "confusion-pair", v.matrix.title(c)+": "+Counted(c.count, "image")
	if c.count == 0 {
		class = "confusion-cell confusion-empty"
	} else if !v.matrix.listed() {
		class = "confusion-cell " + v.matrix.shade(c)
	}
	if v.live {
		m.add(`<button class="%s" data-cell="%d" aria-label="%s" title="%[3]s" tabindex="%s"%s>`, class, index, name, tabIndex(open), when(open, ` aria-current="true"`))
		face()
		m.add(`</button>`)
		return
	}
	m.add(`<details name="%s"%s><summary class="%s" aria-label="%s" title="%[4]s">`, family, when(open, " open"), class, name)
	face()
	m.add(`</summary><div class="confusion-images">%s</div></details>`, trusted(v.Open(index)))
}

// Open makes a cell's pictures those that Large shows, and returns the contents of the element .confusion-images.
func (v *View) Open(index int) string {
	x := v.matrix
	if x == nil || index < 0 || index >= len(x.cells)+len(x.classes)*len(x.classes) {
		return ""
	}
	// The numbers after those of the cells with images go through the whole matrix, row by row.
	empty := index - len(x.cells)
	c := &cell{actual: empty / len(x.classes), guess: empty % len(x.classes)}
	if empty < 0 {
		c = x.cells[index]
	}
	var m markup
	m.add(`<strong title="%s">%[1]s</strong><p class="gallery-remark">%s</p><div class="gallery-tiles" data-arrows="wrap">`, x.title(c), c.summary())
	side := roomySide
	if v.pictures = nil; len(x.used) > manyClasses {
		side = smallSide
	}
	for i, p := range c.pictures {
		width, height := p.within(side, side)
		v.tile(&m, p, i, width, height, i == 0)
		p.group, p.label = x.title(c), p.label+" sure of "+x.classes[c.guess]
		v.pictures = append(v.pictures, p)
	}
	m.add(`</div>`)
	return m.String()
}

// summary says how many of a cell's images are shown, and which.
func (c *cell) summary() string {
	order := "most"
	if c.right() {
		order = "least"
	}
	switch {
	case c.count == 0:
		return "No images"
	case len(c.pictures) == 0:
		return Counted(c.count, "image") + ". Pictures are kept only for commoner mistakes."
	case c.count == 1:
		return "1 image, with the model's confidence"
	}
	return fmt.Sprintf("%d of %s, the %s confident first", len(c.pictures), Counted(c.count, "image"), order)
}
