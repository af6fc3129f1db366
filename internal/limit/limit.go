// Package limit holds the bounds on what comes from outside, and words the refusal of what passes one. It is compiled
// into the page too. docs/limits.md states them all, beside those that a single format sets for itself.
package limit

import (
	"errors"
	"os"
	"strconv"
	"strings"
)

// A notebook.
const (
	NotebookBytes  = 16 << 20
	NotebookLines  = 200_000
	NotebookBlocks = 5000
	// DeletedBytes and DeletedBlocks bound what an open notebook keeps so that deletions can be undone.
	DeletedBytes  = 64 << 20
	DeletedBlocks = 50_000

	// CodeBytes and CodeDepth bound a cell's source and its syntax tree, which a chain such as a + b + c deepens too.
	CodeBytes = 1 << 20
	CodeDepth = 5000
	// CodeDigits bounds a number, which takes quadratic time to read.
	CodeDigits = 20_000
	// AdvisedBytes is the largest cell that gets completion, and advice on Python's habits.
	AdvisedBytes = 64 << 10

	// ProseDepth counts the quotations, lists and items around a line, and ProseContainers those in a whole text.
	ProseDepth      = 32
	ProseContainers = 100_000
	// ParagraphMarks and ProseMarks count the characters that may open or close emphasis, code, a link or a tag.
	ParagraphMarks = 2000
	ProseMarks     = 100_000
	ProseCells     = 100_000
)

// A page's socket, and what the holder of one token or link may ask of the server.
const (
	MessageBytes = 48 << 20
	// MessageValues counts the values in a message's JSON, which take far more memory than text.
	MessageValues = 50_000
	NameBytes     = 1 << 10
	ParamBytes    = 64 << 10
	Params        = 1000
	FormBytes     = 1 << 20

	Connections       = 1000
	RequestsPerSecond = 500
	RequestBurst      = 10_000
	// A message counts once more for each MessageUnit of its bytes.
	MessagesPerSecond = 2000
	MessageBurst      = 20_000
	MessageUnit       = 16 << 10
)

// What the server holds for one student of a class: open notebooks, and the bytes of their text and outputs.
const (
	StudentNotebooks = 50
	StudentHeldBytes = 256 << 20
)

// Files, and what is in them.
const (
	UploadBytes = 250_000_000_000
	// UnpackedBytes and Entries are more than twice what ImageNet needs.
	UnpackedBytes = 500_000_000_000
	Entries       = 3_000_000
	PathDepth     = 64
	PathBytes     = 4 << 10

	// FileBytes bounds a file that a cell reads whole, such as a model's.
	FileBytes = 16 << 30
	// RecordBytes bounds a manifest, or another record of the store, that comes in a bundle.
	RecordBytes = 2 << 30
	// TextBytes bounds a row of a table or of JSON, a file of class names, and a calibration table.
	TextBytes = 64 << 20
	Images    = 50_000_000
	// DataDepth bounds the nesting of JSON and of Arrow's columns.
	DataDepth = 64
)

// What a cell shows in the page.
const (
	// CaptionBytes bounds an error, a note, a check's message and a caption.
	CaptionBytes = 64 << 10
	TableBytes   = 256 << 20
	// StudentTableBytes takes its place for a worker with a limit on its memory.
	StudentTableBytes = 32 << 20
)

// ErrPassed is the cause of every error that Passed returns.
var ErrPassed = errors.New("a limit was passed")

type passed string

func (p passed) Error() string { return string(p) }
func (passed) Unwrap() error   { return ErrPassed }

// Passed returns the error "the notebook is over the limit of 16 MiB; keep data in files beside it".
func Passed(what, most, advice string) error {
	return passed(what + " is over the limit of " + most + "; " + advice)
}

// Bytes writes a limit in the largest unit that divides it.
func Bytes(n int64) string {
	for _, unit := range []struct {
		size int64
		name string
	}{{1 << 30, "GiB"}, {1e9, "GB"}, {1 << 20, "MiB"}, {1e6, "MB"}, {1 << 10, "KiB"}} {
		if n%unit.size == 0 {
			return Count(n/unit.size, unit.name)
		}
	}
	return Count(n, "bytes")
}

// Count writes a limit such as "5,000 blocks".
func Count(n int64, unit string) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits + " " + unit
}

// ReadFile reads a file, unless it has more than most bytes. kind says what it should be, such as "a notebook".
func ReadFile(path string, most int64, kind string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > most {
		return nil, Passed(info.Name(), Bytes(most)+" for "+kind, "check that it is the right file")
	}
	return os.ReadFile(path)
}

// Caption cuts a text to CaptionBytes, and says so.
func Caption(text string) string {
	if len(text) <= CaptionBytes {
		return text
	}
	return strings.ToValidUTF8(text[:CaptionBytes], "") + "… (cut at the limit of " + Bytes(CaptionBytes) + ")"
}

// Path refuses the slash-separated name of an archive's entry if it is too long, or too many folders down.
func Path(name string) error {
	if len(name) > PathBytes || strings.Count(name, "/") > PathDepth {
		return Passed("the path of an entry", Bytes(PathBytes)+" or "+Count(PathDepth, "folders"), "pack the files with shorter paths")
	}
	return nil
}
