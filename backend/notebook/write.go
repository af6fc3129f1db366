package notebook

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"pith/internal/limit"
)

// repair is how much the writer may change that nobody edited. Each allows those before it.
type repair int

const (
	noRepair     repair = iota
	repairProse         // mark the fences in prose as examples, and close what it leaves open
	repairEdited        // bring the cells that were edited or moved to the margin
	repairAll           // bring every cell to the margin
)

// String returns the text of the file. Every line that was not edited comes back byte for byte, unless the text would
// then read as other cells, or with a new open fence. In that case it makes the least repair that helps.
//
// So reading the text gives the same cells, whatever the blocks hold. Neighbouring prose comes back as one block.
func (n *Notebook) String() string {
	if n.layouts != nil && slices.Equal(n.Blocks, n.read) {
		return n.text
	}
	for r := noRepair; ; r++ {
		text, cells := n.write(r)
		again, err := Parse(text)
		if r == repairAll || errors.Is(err, limit.ErrPassed) || err == nil && slices.Equal(again.placed(), cells) && (r > noRepair || len(again.unclosed) <= len(n.unclosed)) {
			return text
		}
	}
}

// placedCell is a cell that takes up some lines of a file, with its fences, starting after so many.
type placedCell struct {
	start, lines int
	source       string
}

// placed returns the cells of a notebook that has just been read.
func (n *Notebook) placed() (cells []placedCell) {
	for _, b := range n.Cells() {
		l := n.layouts[b.ID]
		cells = append(cells, placedCell{l.first - 2, len(l.cell(b.Source, l.closing.text == "", false)), b.Source})
	}
	return cells
}

// write returns a text, and the cells that it is meant to hold.
func (n *Notebook) write(r repair) (text string, cells []placedCell) {
	lines := slices.Clone(n.lines[:n.top])
	header := []line{{text: "---"}, {text: "pith: " + strconv.Itoa(Version)}, {text: "---"}}
	if n.text == "" {
		lines = header
	}
	top := len(lines)
	prose := top // where the prose since the last cell starts
	mend := func(from int) {
		if r >= repairProse {
			for i, kept := range keepProse(texts(lines[from:])) {
				if from+i == len(lines) {
					lines = append(lines, line{})
				}
				lines[from+i].text = kept
			}
		}
	}
	above := ""
	for i, b := range n.Blocks {
		l, wasRead := n.layouts[b.ID]
		gap, inPlace := l.gap, wasRead && l.after == above
		if (l.fence != "") != (b.Kind == Cell) { // It is new, or was of the other kind.
			l = layout{}
		}
		if !inPlace && len(lines) == 0 {
			gap = nil
		} else if !inPlace && len(gap) == 0 {
			gap = []line{{}}
		}
		if b.Kind == Cell {
			if mend(prose); r >= repairProse && len(gap) == 0 {
				if open, _ := swallower(texts(lines[prose:])); open != nil {
					gap = []line{{}}
				}
			}
			// A cell that was left open may stay so while the same follows it.
			open := l.closing.text == "" && r == noRepair && n.followedAsRead(i)
			flush := r == repairAll || r == repairEdited && (!inPlace || b.Source != l.source)
			own := l.cell(b.Source, open, flush)
			cells = append(cells, placedCell{len(lines) + len(gap), len(own), b.Source})
			lines = append(append(lines, gap...), own...)
			prose = len(lines)
		} else {
			own := strings.Split(b.Source, "\n")
			start, end := trimBlank(own, 0, len(own))
			if start == end {
				continue
			}
			lines = append(lines, gap...)
			from := len(lines)
			lines = append(lines, l.revise(own[start:end], "")...)
			mend(from)
		}
		above = b.ID
	}
	mend(prose)
	lines = append(lines, n.lines[n.tail:]...)

	// What was typed at the top must not pass for front matter, or for a byte-order mark.
	if taken, _ := frontMatter(texts(lines)); top == 0 && len(lines) > 0 && (taken > 0 || strings.HasPrefix(lines[0].text, byteOrderMark)) {
		lines = append(header, lines...)
		for i := range cells {
			cells[i].start += len(header)
		}
	}
	return n.join(lines), cells
}

// followedAsRead reports whether the block after a position, or the lack of one, is as it was in the file.
func (n *Notebook) followedAsRead(i int) bool {
	if i+1 < len(n.Blocks) {
		return n.layouts[n.Blocks[i+1].ID].after == n.Blocks[i].ID
	}
	return len(n.read) > 0 && n.read[len(n.read)-1].ID == n.Blocks[i].ID
}

// join returns the text of some lines. A new one ends as the line above it does, and the last as the file's last did.
func (f *file) join(lines []line) string {
	var text strings.Builder
	if strings.HasPrefix(f.text, byteOrderMark) {
		text.WriteString(byteOrderMark)
	}
	end, bare := "\n", false
	if len(f.lines) > 0 {
		end, bare = cmp.Or(f.lines[0].end, end), f.lines[len(f.lines)-1].end == ""
	}
	for i, l := range lines {
		if merges := i > 0 && end == "\r" && l == (line{"", "\n"}); !merges {
			end = cmp.Or(l.end, end)
		}
		if text.WriteString(l.text); !bare || i < len(lines)-1 || l.text == "" {
			text.WriteString(end)
		}
	}
	return text.String()
}

// cell returns a cell's lines, in a fence that none of them closes.
func (l layout) cell(source string, open, flush bool) []line {
	var own []string
	if source != "" {
		own = strings.Split(source, "\n")
	}
	if l.fence == "" {
		l.fence, l.opening.text, open = "```", "```"+language, false
	}
	prefix, info, _ := strings.Cut(l.opening.text, l.fence)
	if flush && prefix != "" {
		prefix, l.body, l.source, l.closing.text = "", nil, "", ""
	}
	indent := strings.Map(func(r rune) rune { // under a list item's marker
		if r == '\t' {
			return r
		}
		return ' '
	}, prefix)

	fence, before := l.fence, map[string]bool{}
	for text := range strings.SplitSeq(l.source, "\n") {
		if closes(text, fence) {
			before[text] = true
		}
	}
	for _, text := range own {
		if closes(text, fence) && (flush || !before[text]) {
			fence = strings.TrimSpace(text) + fence[:1]
		}
	}
	body := l.body
	if source != l.source {
		body = l.revise(own, indent)
	}
	lines := append([]line{{prefix + fence + info, l.opening.end}}, body...)
	if open {
		return lines
	} else if flush || !closes(l.closing.text, fence) {
		l.closing.text = indent + fence
	}
	return append(lines, l.closing)
}

// revise returns the lines of a block's new source. Those that it had before are as they were in the file, one that
// replaces another has that one's ending, and a new one gets an indent.
func (l layout) revise(source []string, indent string) (lines []line) {
	old := l.body
	for _, r := range compare(strings.Split(l.source, "\n")[:len(old)], source) {
		lines, old = append(lines, old[:len(r.kept)]...), old[len(r.kept):]
		for i, text := range r.now {
			revised := line{text: text}
			if text != "" {
				revised.text = indent + text
			}
			if i < len(r.old) {
				revised.end = old[i].end
				if was := margin(r.old[i]); was == margin(text) && was != r.old[i] && text != "" {
					revised.text = margin(old[i].text) + text[len(was):]
				}
			}
			lines = append(lines, revised)
		}
		old = old[len(r.old):]
	}
	return lines
}

// margin returns the blanks with which a line starts.
func margin(text string) string { return text[:len(text)-len(strings.TrimLeft(text, " \t"))] }
