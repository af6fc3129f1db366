// Package notebook reads, edits and writes NAME.pith.md files. It is compiled into the page too.
//
// A notebook is a CommonMark document. Each fence marked "starlark" is a cell, and what lies between the cells is
// prose. Parse cuts the text into those blocks and remembers how each was laid out, so that String changes only the
// lines that an Edit touched. The server and every page hold a copy and keep in step by making the same Changes,
// which Transform fits to each other when they were made at the same time.
package notebook

import (
	"slices"
	"strings"
)

// Extension ends the name of every notebook file.
const Extension = ".pith.md"

// Stem returns a notebook's name or path without the Extension.
func Stem(name string) string { return strings.TrimSuffix(name, Extension) }

// Version is the newest file format that this package reads, and the one it writes.
const Version = 1

// Kind says whether a block is prose or a cell.
type Kind string

// The kinds of block.
const (
	Prose Kind = "prose"
	Cell  Kind = "cell"
)

// Block is a cell, or a stretch of Markdown.
type Block struct {
	// ID names the block while the notebook is open. It is not in the file, so a copied cell cannot share one.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Source separates its lines with "\n", whatever the file uses. A cell's leaves out the fence.
	Source string `json:"source"`
}

// Notebook is a list of blocks. The zero value is an empty notebook.
type Notebook struct {
	Blocks []Block
	// Deleted holds the blocks that were deleted, by ID.
	Deleted map[string]Deleted
	file
}

// file describes the text that was read.
type file struct {
	text string
	// lines leaves out the byte-order mark. The first top of them are the front matter, and those from tail on are blank.
	lines     []line
	top, tail int
	read      []Block
	layouts   map[string]layout
	unclosed  []Warning
}

// line is a line of a file, and what ends it. The last one may have no end.
type line struct{ text, end string }

// layout is how a block stood in the file.
type layout struct {
	// gap is the blank lines above it, and body the lines of source.
	gap, body []line
	source    string
	first     int    // the number of the first line of source, from 1
	after     string // the ID of the block above it
	// A cell has an opening line that holds its fence, and a closing line unless it was left open.
	fence            string
	opening, closing line
}

// Warning is something in a file that was read, but perhaps not as its author meant.
type Warning struct {
	Line int
	Text string
}

// Warnings lists the fences that the file left open.
func (n *Notebook) Warnings() []Warning { return n.unclosed }

// Cells returns the cells in order.
func (n *Notebook) Cells() []Block {
	return slices.DeleteFunc(slices.Clone(n.Blocks), func(b Block) bool { return b.Kind != Cell })
}

// Index returns a block's position in Blocks, or -1.
func (n *Notebook) Index(id string) int {
	return slices.IndexFunc(n.Blocks, func(b Block) bool { return b.ID == id })
}

// Line returns the line, counted from 1, on which a block's source began in the file as it was read.
// It is 0 for a block that was added since.
func (n *Notebook) Line(id string) int { return n.layouts[id].first }

// Rename gives the blocks new IDs, in order. It lets a file that is read again keep the IDs that its blocks had.
func (n *Notebook) Rename(ids []string) {
	renamed := map[string]string{}
	for i := range n.Blocks {
		renamed[n.Blocks[i].ID] = ids[i]
		n.Blocks[i].ID = ids[i]
	}
	for i := range n.read {
		n.read[i].ID = renamed[n.read[i].ID]
	}
	layouts := map[string]layout{}
	for id, l := range n.layouts {
		l.after = renamed[l.after]
		layouts[renamed[id]] = l
	}
	n.layouts = layouts
}
