// Package safetensors reads and writes Hugging Face's safetensors format, and keeps whole models in it.
//
// A file is a little-endian uint64 that gives the length of a JSON header, that header, and then the tensors' bytes.
// The header gives each tensor's type, shape and range of bytes, and may hold a map of strings called __metadata__.
// Nothing in a file is code, and no size in it is trusted: the ranges must cover the bytes exactly.
//
// A Pith model is such a file with PyTorch's tensor names and layouts, and its graph as JSON in the metadata.
package safetensors

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"pith/backend/internal/model"
	"pith/kernels"
)

const (
	metadataKey = "__metadata__"
	// lengthSize is the size of the header's length. The tensors start at a multiple of it too.
	lengthSize = 8
)

// entry describes one tensor in the header. Its offsets count from the end of the header.
type entry struct {
	Type    string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Offsets []int  `json:"data_offsets"`
}

var typeNames = map[kernels.DType]string{kernels.F32: "F32", kernels.I8: "I8", kernels.I32: "I32"}

// Encode returns a file that holds the tensors and the metadata, which may be nil. The same input gives the same
// bytes: tensors are ordered by name, with the wider types first so that each is aligned.
func Encode(tensors map[string]*model.Tensor, metadata map[string]string) ([]byte, error) {
	names := slices.Sorted(maps.Keys(tensors))
	for _, name := range names {
		t := tensors[name]
		if name == metadataKey || !utf8.ValidString(name) {
			return nil, fmt.Errorf("a tensor cannot be called %q", name)
		}
		if t == nil || !holds(t.Shape, t.Type().Size(), len(t.Bytes())) {
			return nil, fmt.Errorf("tensor %s does not hold the values of its shape", name)
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(tensors[b].Type().Size(), tensors[a].Type().Size()) })

	header := map[string]any{}
	if len(metadata) > 0 {
		header[metadataKey] = metadata
	}
	size := 0
	for _, name := range names {
		t := tensors[name]
		end := size + len(t.Bytes())
		header[name] = entry{Type: typeNames[t.Type()], Shape: append([]int{}, t.Shape...), Offsets: []int{size, end}}
		size = end
	}
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	text = append(text, strings.Repeat(" ", -len(text)&(lengthSize-1))...)

	file := make([]byte, 0, lengthSize+len(text)+size)
	file = append(binary.LittleEndian.AppendUint64(file, uint64(len(text))), text...)
	for _, name := range names {
		file = append(file, tensors[name].Bytes()...)
	}
	return file, nil
}

// holds reports whether an array of that shape and element size takes exactly that many bytes. It cannot overflow.
func holds(shape []int, element, bytes int) bool {
	if slices.ContainsFunc(shape, func(side int) bool { return side < 0 }) {
		return false
	}
	if slices.Contains(shape, 0) {
		return bytes == 0
	}
	size := element
	for _, side := range shape {
		if side > bytes/size {
			return false
		}
		size *= side
	}
	return size == bytes
}
