package gallery

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// The measures of a grid, in pixels. The style sheet lays the tiles out, and these only have to be near to it.
const (
	gridWidth, pageHeight = 840, 640
	tileGap, lineHeight   = 4, 16
	// The box of a picture with a few pixels, of a small one, and of a photograph or one with words to make room for.
	tinySide, smallSide, largeSide = 45, 64, 96
	// shortText is how many letters fit below a small picture.
	shortText = 9
	// detailLines bounds the lines that a detail is split into.
	detailLines = 3
	// Groups of up to shortGroup pictures stand side by side.
	shortGroup = 8
	// rowsOfList is the length of a page of things that have no pictures.
	rowsOfList = 12
)

// groups calls visit for each run of pictures from first to end that share a heading.
func groups(pictures []picture, first, end int, visit func(first, end int)) {
	for i := first + 1; i <= end; i++ {
		if i == end || pictures[i].group != pictures[first].group {
			visit(first, i)
			first = i
		}
	}
}

// wordy reports whether the picture has more words than fit below a small one.
func (p picture) wordy() bool {
	return utf8.RuneCountInString(p.label) > shortText || utf8.RuneCountInString(p.detail) > shortText
}

// tileSize returns the size at which the picture is drawn in a grid.
func (p picture) tileSize(wordy bool) (width, height int) {
	longest := max(p.width, p.height)
	switch {
	case p.photograph:
		return p.within(largeSide, largeSide)
	case p.strip():
		return p.within(min(gridWidth, 12*p.width), min(max(largeSide, p.height), pageHeight/2))
	case longest > largeSide:
		return p.within(min(gridWidth, p.width), min(pageHeight/2, p.height))
	case wordy || longest > smallSide:
		return p.within(largeSide, largeSide)
	case longest <= tinySide/4 && p.label == "" && p.detail == "":
		return p.within(tinySide, tinySide)
	}
	return p.within(smallSide, smallSide)
}

// paginate returns the first picture of each page. A page takes about a screen, and never divides a short group.
func (v *View) paginate() []int {
	pictures, starts := v.pictures, []int{0}
	if v.listed {
		for first := rowsOfList; first < len(pictures); first += rowsOfList {
			starts = append(starts, first)
		}
		return starts
	}
	used := 0
	groups(pictures, 0, len(pictures), func(first, end int) {
		for i := first; i < end; i++ {
			// A few pictures more are better than a page for them alone.
			if used >= gridWidth*pageHeight && (i == first || min(i-first, end-i) > shortGroup) && len(pictures)-i > (i-starts[len(starts)-1])/8 {
				starts, used = append(starts, i), 0
			}
			width, height := pictures[i].tileSize(v.wordy)
			used += (max(width, tinySide) + tileGap) * (height + tileGap + lineHeight)
		}
	})
	return starts
}

// PageOf returns the page of a grid that holds a picture, or -1 if the pictures are a cell's.
func (v *View) PageOf(index int) int {
	next, _ := slices.BinarySearch(v.starts, index+1)
	return next - 1
}

func (v *View) span(page int) (first, end int) {
	if page+1 < len(v.starts) {
		return v.starts[page], v.starts[page+1]
	}
	return v.starts[page], len(v.pictures)
}

func (v *View) grid(m *markup) {
	m.add(`<div class="gallery-page">`)
	v.gridPage(m, 0)
	m.add(`</div>`)
	for page := 1; page < len(v.starts) && !v.live; page++ {
		first, end := v.span(page)
		m.add(`<details class="gallery-more"><summary>%s–%s of %s</summary>`, count(first+1), count(end), count(len(v.pictures)))
		v.gridPage(m, page)
		m.add(`</details>`)
	}
}

func (v *View) gridPage(m *markup, page int) {
	page = min(max(page, 0), len(v.starts)-1)
	first, end := v.span(page)
	if v.live {
		pager(m, page, first, end, len(v.pictures))
	}
	if first == end {
		m.add(`<p class="gallery-remark">There are no pictures.</p>`)
		return
	} else if v.listed {
		m.add(`<dl class="gallery-list">`)
		for _, p := range v.pictures[first:end] {
			m.add(`<dt>%s</dt><dd>%s</dd>`, p.label, p.detail)
		}
		m.add(`</dl>`)
		return
	}
	m.add(`<div class="gallery-groups gallery-across-%d%s" data-arrows="wrap">`, v.across(first, end), when(v.wordy, " gallery-wordy"))
	groups(v.pictures, first, end, func(from, to int) {
		m.add(`<div class="gallery-group">`)
		if heading := v.pictures[from].group; heading != "" {
			m.add(`<div class="gallery-heading" title="%s">%[1]s</div>`, heading)
		}
		m.add(`<div class="gallery-tiles">`)
		for i := from; i < to; i++ {
			if p := v.pictures[i]; p.guesses != nil {
				v.card(m, p, i, i == first)
			} else {
				width, height := p.tileSize(v.wordy)
				v.tile(m, p, i, width, height, i == first)
			}
		}
		m.add(`</div></div>`)
	})
	m.add(`</div>`)
}

// across returns how many of a page's groups fit side by side, from 1 to 4.
func (v *View) across(first, end int) int {
	const groupGap = 20
	across := 4
	groups(v.pictures, first, end, func(from, to int) {
		width := groupGap - tileGap
		for _, p := range v.pictures[from:to] {
			own, _ := p.tileSize(v.wordy)
			if width += own + tileGap; v.wordy {
				width += max(largeSide-own, 0) + 2*tileGap
			}
		}
		if across = min(across, (gridWidth+groupGap)/width); to-from > shortGroup || v.pictures[from].group == "" || v.pictures[from].guesses != nil {
			across = 1
		}
	})
	return max(across, 1)
}

// tile writes a picture with its words below it. What follows a tab in a line of its detail is a figure, which is set
// to the right and never cut. Of the tiles that the arrow keys join, the Tab key stops only at one.
func (v *View) tile(m *markup, p picture, index, width, height int, stop bool) {
	if v.live {
		m.add(`<button class="gallery-tile" data-picture="%d" aria-label="%s" title="%[2]s" tabindex="%s">`, index, p.name(index), tabIndex(stop))
		p.image(m, width, height, "")
	} else {
		m.add(`<div class="gallery-tile" title="%s">`, p.name(index))
		p.image(m, width, height, p.name(index))
	}
	if p.label != "" {
		m.add(`<span class="gallery-label">%s</span>`, p.label)
	}
	for _, line := range strings.SplitN(p.detail, "\n", detailLines) {
		if words, figure, ok := strings.Cut(line, "\t"); ok {
			m.add(`<span class="gallery-detail gallery-figure"><span>%s</span><span>%s</span></span>`, words, figure)
		} else if line != "" {
			m.add(`<span class="gallery-detail">%s</span>`, line)
		}
	}
	if p.file != "" && p.label != "" {
		m.add(`<span class="gallery-file"><bdi>%s</bdi></span>`, path.Base(p.file))
	}
	m.add(when(v.live, `</button>`) + when(!v.live, `</div>`))
}

func tabIndex(stop bool) string {
	if stop {
		return "0"
	}
	return "-1"
}

// card writes a picture beside a model's guesses, each with a bar for its confidence.
func (v *View) card(m *markup, p picture, index int, stop bool) {
	m.add(`<div class="gallery-card">`)
	width, height := p.within(largeSide, largeSide)
	v.tile(m, picture{png: p.png, width: p.width, height: p.height, photograph: p.photograph, detail: p.detail, file: p.file}, index, width, height, stop)
	m.add(`<ol class="gallery-guesses">`)
	for _, g := range p.guesses {
		m.add(`<li><span title="%s">%[1]s</span><b>%s</b><svg aria-hidden="true"><rect width="%[2]s" height="100%%"/></svg></li>`, g.class, Percent(g.confidence))
	}
	m.add(`</ol></div>`)
}
