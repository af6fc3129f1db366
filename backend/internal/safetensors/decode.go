package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"pith/backend/internal/model"
	"pith/kernels"
)

// maxHeader is the format's own bound on the header.
const maxHeader = 100_000_000

// Decode reads a file. Every float type becomes float32, I8 stays int8, and the other integers become int32, which
// their values must fit. The tensors share no memory with the file. The caller adds the file's name to an error.
func Decode(file []byte) (tensors map[string]*model.Tensor, metadata map[string]string, err error) {
	h, err := parse(file)
	if err != nil {
		return nil, nil, err
	}
	if tensors, err = h.tensors(); err != nil {
		return nil, nil, err
	}
	return tensors, h.metadata, nil
}

// parsed is a file whose header has been split into its parts.
type parsed struct {
	metadata map[string]string
	entries  map[string]json.RawMessage
	body     []byte
}

// lookalikes names the files that people mistake for safetensors, by how they start.
var lookalikes = []struct{ start, what string }{
	{"PK\x03\x04", "it is a zip archive, such as PyTorch's .pth; save its state dict with safetensors.torch.save_file"},
	{"\x80", "it is a Python pickle, such as PyTorch's .pth; save its state dict with safetensors.torch.save_file"},
	{"version https://git-lfs", "it is a Git LFS pointer; fetch the real file with git lfs pull"},
}

func parse(file []byte) (*parsed, error) {
	switch {
	case len(file) == 0:
		return nil, errors.New("the file is empty")
	case len(file) <= lengthSize:
		return nil, fmt.Errorf("the file is truncated, or is not a safetensors file: it has only %d bytes", len(file))
	}
	length, rest := binary.LittleEndian.Uint64(file), file[lengthSize:]
	if length > maxHeader || rest[0] != '{' {
		what := "it does not start with a header"
		for _, other := range lookalikes {
			if bytes.HasPrefix(file, []byte(other.start)) {
				what = other.what
			}
		}
		return nil, fmt.Errorf("this is not a safetensors file: %s", what)
	}
	if length > uint64(len(rest)) {
		return nil, fmt.Errorf("the file is truncated: it holds %d of its header's %d bytes", len(rest), length)
	}
	p := &parsed{body: rest[length:]}
	if err := json.Unmarshal(rest[:length], &p.entries); err != nil {
		return nil, fmt.Errorf("the file's header is damaged: %w", err)
	}
	if text, ok := p.entries[metadataKey]; ok {
		if err := json.Unmarshal(text, &p.metadata); err != nil {
			return nil, fmt.Errorf("the file's metadata is not a map of strings: %w", err)
		}
		delete(p.entries, metadataKey)
	}
	return p, nil
}

func (p *parsed) tensors() (map[string]*model.Tensor, error) {
	names := slices.Sorted(maps.Keys(p.entries))
	entries := make(map[string]entry, len(names))
	for _, name := range names {
		var e entry
		if err := json.Unmarshal(p.entries[name], &e); err != nil {
			return nil, fmt.Errorf("tensor %s has a damaged description: %w", name, err)
		}
		if err := e.check(len(p.body)); err != nil {
			return nil, fmt.Errorf("tensor %s %w", name, err)
		}
		entries[name] = e
	}
	// With no overlaps, the memory that the tensors take is bounded by the size of the file.
	slices.SortStableFunc(names, func(a, b string) int { return slices.Compare(entries[a].Offsets, entries[b].Offsets) })
	tensors, end := make(map[string]*model.Tensor, len(names)), 0
	for _, name := range names {
		e := entries[name]
		if e.Offsets[0] != end {
			return nil, fmt.Errorf("tensor %s starts at byte %d, but the one before it ends at %d", name, e.Offsets[0], end)
		}
		end = e.Offsets[1]
		t := &model.Tensor{Shape: e.Shape}
		if err := readers[e.Type].read(t, p.body[e.Offsets[0]:end]); err != nil {
			return nil, fmt.Errorf("tensor %s %w", name, err)
		}
		tensors[name] = t
	}
	if end != len(p.body) {
		return nil, fmt.Errorf("the file goes on for %d bytes after its last tensor", len(p.body)-end)
	}
	return tensors, nil
}

func (e entry) check(bodySize int) error {
	reader, known := readers[e.Type]
	switch {
	case !known:
		return fmt.Errorf("has the type %s, which Pith cannot read; save it as F32", cmp.Or(e.Type, `""`))
	case e.Shape == nil:
		return errors.New("has no shape")
	case len(e.Offsets) != 2 || e.Offsets[0] < 0 || e.Offsets[1] < e.Offsets[0]:
		return fmt.Errorf("has the offsets %v, which are not a range of bytes", e.Offsets)
	case e.Offsets[1] > bodySize:
		return fmt.Errorf("ends at byte %d of %d: the file is truncated", e.Offsets[1], bodySize)
	case !holds(e.Shape, reader.size, e.Offsets[1]-e.Offsets[0]):
		return fmt.Errorf("has %d bytes, which do not make %s of the shape %v", e.Offsets[1]-e.Offsets[0], e.Type, e.Shape)
	}
	return nil
}

// reader fills a tensor from elements of one type.
type reader struct {
	size int
	read func(t *model.Tensor, raw []byte) error
}

var le = binary.LittleEndian

var readers = map[string]reader{
	"F64":  floats(8, func(b []byte) float32 { return float32(math.Float64frombits(le.Uint64(b))) }),
	"F16":  floats(2, func(b []byte) float32 { return kernels.FromF16(le.Uint16(b)) }),
	"BF16": floats(2, func(b []byte) float32 { return kernels.FromBF16(le.Uint16(b)) }),
	"I64":  integers(8, func(b []byte) int64 { return int64(le.Uint64(b)) }),
	"I32":  integers(4, func(b []byte) int64 { return int64(int32(le.Uint32(b))) }),
	"I16":  integers(2, func(b []byte) int64 { return int64(int16(le.Uint16(b))) }),
	"U8":   integers(1, func(b []byte) int64 { return int64(b[0]) }),
	"BOOL": integers(1, func(b []byte) int64 { return int64(b[0]) }),
	"F32": {4, func(t *model.Tensor, raw []byte) error {
		t.F32 = make([]float32, len(raw)/4)
		copy(t.Bytes(), raw)
		return nil
	}},
	"I8": {1, func(t *model.Tensor, raw []byte) error {
		t.I8 = make([]int8, len(raw))
		copy(t.Bytes(), raw)
		return nil
	}},
}

func floats(size int, value func([]byte) float32) reader {
	return reader{size, func(t *model.Tensor, raw []byte) error {
		t.F32 = make([]float32, len(raw)/size)
		for i := range t.F32 {
			t.F32[i] = value(raw[i*size:])
		}
		return nil
	}}
}

func integers(size int, value func([]byte) int64) reader {
	return reader{size, func(t *model.Tensor, raw []byte) error {
		t.I32 = make([]int32, len(raw)/size)
		for i := range t.I32 {
			v := value(raw[i*size:])
			if v < math.MinInt32 || v > math.MaxInt32 {
				return fmt.Errorf("holds %d, which does not fit in 32 bits", v)
			}
			t.I32[i] = int32(v)
		}
		return nil
	}}
}
