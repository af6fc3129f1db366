package server

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/syntax"

	"pith/backend/internal/data"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/zoo"
	"pith/backend/notebook"
)

// maxONNXBytes is the most that a protobuf message can hold.
const maxONNXBytes = math.MaxInt32

func acceptNotebook(u *upload) error {
	text, err := readText(u.draft)
	if err != nil {
		return err
	}
	parsed, err := notebook.Parse(text)
	if err == nil && len(parsed.Cells()) == 0 {
		u.notes = append(u.notes, "It has no cells. A cell is a fence marked starlark.")
	}
	return err
}

// lookalikes names the files that people mistake for models, by how they start.
var lookalikes = []struct{ start, what string }{
	{"PK\x03\x04", "it is a zip archive, such as PyTorch's .pth; export the model to ONNX or safetensors"},
	{"version https://git-lfs", "it is a Git LFS pointer; fetch the real file with git lfs pull"},
	{"<!doctype", "it is a web page; download the file itself, and not the page that shows it"},
	{"<html", "it is a web page; download the file itself, and not the page that shows it"},
}

// readModel calls read with a model's file. If that fails, and the file is something else, the error says what.
func readModel(name string, read func(file *bufio.Reader, size int64) error) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	reader := bufio.NewReader(file)
	head, _ := reader.Peek(64) // A shorter file gives what it has.
	start := strings.ToLower(strings.TrimSpace(string(head)))
	if err = read(reader, info.Size()); err != nil {
		for _, other := range lookalikes {
			if strings.HasPrefix(start, strings.ToLower(other.start)) {
				return errors.New(other.what)
			}
		}
	}
	return err
}

// acceptONNX checks that the file is a whole protobuf message with a graph and its operator sets. It skips the
// fields' contents, and so takes no memory; load_model judges those.
func acceptONNX(u *upload) error {
	return readModel(u.draft, func(file *bufio.Reader, _ int64) error {
		const graphField, opsetField, varint, delimited = 7, 8, 0, 2
		damaged := errors.New("the file is truncated or damaged, or is not an ONNX file")
		if start, _ := file.Peek(2); string(start) == "\x1f\x8b" {
			unpacked, err := gzip.NewReader(file)
			if err != nil {
				return damaged
			}
			file = bufio.NewReader(io.LimitReader(unpacked, maxONNXBytes))
		}
		var hasGraph, hasOpset bool
		for {
			tag, err := binary.ReadUvarint(file)
			if errors.Is(err, io.EOF) && hasGraph && hasOpset {
				return nil
			}
			value, cut := binary.ReadUvarint(file)
			if err == nil && tag&7 == delimited {
				_, err = file.Discard(int(min(value, maxONNXBytes)))
			}
			if err != nil || cut != nil || tag>>3 == 0 || tag&7 != varint && tag&7 != delimited {
				return damaged
			}
			hasGraph, hasOpset = hasGraph || tag>>3 == graphField, hasOpset || tag>>3 == opsetField
		}
	})
}

func acceptSafetensors(u *upload) error {
	_, err := holdsGraph(u.draft)
	return err
}

// holdsGraph checks a safetensors file's header against its size, and reports whether Pith wrote a model there.
func holdsGraph(name string) (ours bool, err error) {
	err = readModel(name, func(file *bufio.Reader, size int64) error {
		const lengthSize, maxHeader = 8, 100_000_000
		var length uint64
		damaged := errors.New("the file is truncated or damaged, or is not a safetensors file")
		if binary.Read(file, binary.LittleEndian, &length) != nil || length > maxHeader {
			return damaged
		}
		// One tensor at a time, since a map of them all would take many times the size of the header.
		header := json.NewDecoder(io.LimitReader(file, int64(length)))
		if open, _ := header.Token(); open != json.Delim('{') || !header.More() {
			return damaged
		}
		var end int64
		for header.More() {
			var tensor struct {
				Offsets [2]int64 `json:"data_offsets"`
				Format  string   `json:"pith.format"` // in the metadata
			}
			if _, err := header.Token(); err != nil || header.Decode(&tensor) != nil {
				return damaged
			}
			end, ours = max(end, tensor.Offsets[1]), ours || tensor.Format != ""
			if format, _ := strconv.Atoi(tensor.Format); format > safetensors.Format {
				return fmt.Errorf("the file has format %d, and this Pith reads up to %d: %w", format, safetensors.Format, safetensors.ErrNewer)
			}
		}
		if _, err := header.Token(); err != nil {
			return damaged
		}
		if want := lengthSize + int64(length) + end; size != want {
			return fmt.Errorf("the file is truncated or damaged: its header describes %d bytes, and it has %d", want, size)
		}
		return nil
	})
	return ours, err
}

// cellThatLoads returns the line with which a notebook at the top of the served folder loads a model or a data folder,
// and what to know about it. It returns nothing for any other file.
func (s *Server) cellThatLoads(file string) (cell string, notes []string) {
	source := file
	if relative, err := filepath.Rel(realRoot(s.notebooks), file); err == nil {
		source = relative
	}
	source = filepath.ToSlash(source)
	// These would be taken for a named set, the home folder or the Hub.
	if slices.Contains(data.Names(), source) || strings.HasPrefix(source, "~") || strings.HasPrefix(source, "hf:") {
		source = "./" + source
	}
	source = syntax.Quote(source, false)

	kind, _, _ := uploadKindOf(file)
	switch info, err := os.Stat(file); {
	case err != nil:
		return "", nil
	case info.IsDir():
		return "data = load_data(" + source + ")", nil
	case !isModel(file):
		return "", nil
	case kind.ending == ".safetensors":
		if ours, err := holdsGraph(file); err == nil && !ours {
			return fmt.Sprintf("model = load_model(%s, arch=%q)", source, likelyArch(filepath.Base(file))),
				[]string{"The file holds weights without a graph, so check that arch names their architecture."}
		}
	}
	return "model = load_model(" + source + ")", nil
}

// isModel reports whether load_model reads files of this name.
func isModel(name string) bool {
	kind, _, _ := uploadKindOf(name)
	return kind != nil && kind.saved != "" && kind.saved != notebook.Extension
}

// likelyArch returns the longest name of an architecture that a file's name holds, or else a common one.
func likelyArch(file string) string {
	best := ""
	for _, name := range zoo.Names() {
		if strings.Contains(plain(file), plain(name)) && len(name) > len(best) {
			best = name
		}
	}
	return cmp.Or(best, "resnet18")
}

// plain drops the case and the punctuation of a name.
func plain(name string) string {
	return strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name))
}
