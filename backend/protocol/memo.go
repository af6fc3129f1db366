package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"pith/backend/notebook"
)

// Memo is what the next server must know, besides the file, to go on with the pages of this one. It holds no text.
type Memo struct {
	Blocks []BlockMemo `json:"blocks"`
	Pages  []PageCount `json:"pages,omitempty"`
	// Earlier is the memo that holds instead, while the file still has the text whose checksum is Replaces.
	Earlier  *Memo  `json:"earlier,omitempty"`
	Replaces string `json:"replaces,omitempty"`
}

// Before returns a memo that is right both before and after the file is saved, and so can be stored first. Until then,
// the file has a text that goes with an earlier memo.
func (m Memo) Before(text string, earlier Memo) Memo {
	m.Earlier, m.Replaces = &earlier, sum(text)
	return m
}

// For returns the memo that goes with the file's text.
func (m Memo) For(text string) Memo {
	if m.Earlier != nil && m.Replaces == sum(text) {
		return *m.Earlier
	}
	return m
}

func sum(text string) string {
	hash := sha256.Sum256([]byte(text))
	return hex.EncodeToString(hash[:8])
}

// BlockMemo is the ID of the block that has a checksum.
type BlockMemo struct {
	ID  string `json:"id"`
	Sum string `json:"sum"`
	// Blanks are the empty lines at the end of prose, which the file does not keep and somebody may just have typed.
	Blanks string `json:"blanks,omitempty"`
}

// PageCount is the Serial of the last edit that was made for a page.
type PageCount struct {
	Page   string `json:"page"`
	Serial int    `json:"serial"`
}

// checksum leaves out the blanks around a block, since the file does not keep those of prose.
func checksum(b notebook.Block) string { return sum(string(b.Kind) + strings.TrimSpace(b.Source)) }

func trimEnd(text string) string { return strings.TrimRight(text, " \t\n") }

// Memo returns the memo of the notebook as it stands.
func (o *Original) Memo() Memo {
	m := Memo{Pages: slices.Clone(o.pages)}
	for _, b := range o.Blocks {
		block := BlockMemo{ID: b.ID, Sum: checksum(b)}
		if end := b.Source[len(trimEnd(b.Source)):]; b.Kind == notebook.Prose && strings.Contains(end, "\n") {
			block.Blanks = strings.Clone(end)
		}
		m.Blocks = append(m.Blocks, block)
	}
	return m
}

// NewOriginal opens a notebook that was read from its file. The blocks that are as the memo knew them get their IDs back.
func NewOriginal(read *notebook.Notebook, memo Memo) *Original {
	known, used := map[string][]BlockMemo{}, map[string]bool{"": true, PictureCell: true}
	for _, b := range memo.Blocks {
		if !used[b.ID] {
			known[b.Sum], used[b.ID] = append(known[b.Sum], b), true
		}
	}
	ids := make([]string, len(read.Blocks))
	for i, b := range read.Blocks {
		if sum := checksum(b); len(known[sum]) > 0 {
			if blanks := known[sum][0].Blanks; blanks != "" && trimEnd(blanks) == "" {
				read.Blocks[i].Source = trimEnd(b.Source) + blanks
			}
			ids[i], known[sum] = known[sum][0].ID, known[sum][1:]
		} else {
			ids[i] = NewID()
		}
	}
	read.Rename(ids)
	return &Original{Notebook: *read, pages: memo.Pages}
}
