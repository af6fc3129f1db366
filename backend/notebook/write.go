package notebook

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// String returns the text of the file. An unedited notebook comes back byte for byte, and an edited one keeps its
// front matter, line endings, fences and spacing.
//
// Reading the text gives the same cells, whatever the blocks hold. Neighbouring prose comes back as one block.
func (n *Notebook) String() string {
	if n.layouts != nil && slices.Equal(n.Blocks, n.read) {
		return n.text
	}
	lines := n.header()
	prose := len(lines) // where the prose since the last cell starts
	endProse := func() { lines = append(lines[:prose], keepProse(lines[prose:])...) }
	var above Block
	for _, b := range n.Blocks {
		l, wasRead := n.layouts[b.ID]
		gap := l.gap
		if !wasRead || l.after != above.ID {
			gap = []string{""}
		}
		if b.Kind == Cell {
			endProse()
			if open, _ := swallower(lines[prose:]); open != nil && len(gap) == 0 {
				gap = []string{""}
			}
			lines = append(append(lines, gap...), fenced(b.Source, l)...)
			prose = len(lines)
		} else {
			own := strings.Split(b.Source, "\n")
			start, end := trimBlank(own, 0, len(own))
			if start == end {
				continue
			}
			lines = append(append(lines, gap...), keepProse(own[start:end])...)
		}
		above = b
	}
	endProse()

	newline := "\n"
	if first, _, _ := strings.Cut(n.text, "\n"); strings.HasSuffix(first, "\r") {
		newline = "\r\n"
	}
	text := strings.Join(lines, newline) + newline
	if strings.HasPrefix(n.text, byteOrderMark) {
		return byteOrderMark + text
	}
	return text
}

// header returns the front matter, with the format's version added if it has none.
func (n *Notebook) header() []string {
	lines := slices.Clone(n.frontMatter)
	if len(lines) == 0 {
		lines = []string{"---", "---"}
	}
	if !n.versioned {
		lines = slices.Insert(lines, len(lines)-1, "pith: "+strconv.Itoa(Version))
	}
	return lines
}

// fenced returns a cell's lines, in a fence that is longer than any among them.
func fenced(source string, l layout) []string {
	var lines []string
	if source != "" {
		lines = strings.Split(source, "\n")
	}
	fence := cmp.Or(l.fence, "```")
	for _, line := range lines {
		if closes(line, fence) {
			fence = strings.TrimSpace(line) + fence[:1]
		}
	}
	return slices.Concat([]string{fence + cmp.Or(l.info, language)}, lines, []string{fence})
}
