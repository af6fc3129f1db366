package onnximport

import (
	"cmp"
	"encoding/binary"
	"math"
	"path"
	"path/filepath"
	"strconv"

	"pith/kernels"
)

// tensorProto is a TensorProto.
type tensorProto struct{ message }

func (t tensorProto) name() string { return t.text(8) }

// The values of TensorProto.DataType that Pith reads.
const (
	typeFloat, typeUint8, typeInt8, typeInt16, typeInt32, typeInt64 = 1, 2, 3, 5, 6, 7
	typeBool, typeFloat16, typeDouble, typeBFloat16                 = 9, 10, 11, 16
	typeUint4, typeInt4                                             = 21, 22
)

var le = binary.LittleEndian

// dataTypes says how to read an element of each type from its little-endian bytes. One of 4 bits is read from the
// low half of a byte.
var dataTypes = map[int]struct {
	size  int
	whole bool
	read  func([]byte) float64
}{
	typeFloat:    {4, false, func(b []byte) float64 { return float64(math.Float32frombits(le.Uint32(b))) }},
	typeDouble:   {8, false, func(b []byte) float64 { return math.Float64frombits(le.Uint64(b)) }},
	typeFloat16:  {2, false, func(b []byte) float64 { return float64(kernels.FromF16(le.Uint16(b))) }},
	typeBFloat16: {2, false, func(b []byte) float64 { return float64(kernels.FromBF16(le.Uint16(b))) }},
	typeBool:     {1, true, func(b []byte) float64 { return float64(b[0]) }},
	typeUint8:    {1, true, func(b []byte) float64 { return float64(b[0]) }},
	typeInt8:     {1, true, func(b []byte) float64 { return float64(int8(b[0])) }},
	typeUint4:    {1, true, func(b []byte) float64 { return float64(b[0] & 0xf) }},
	typeInt4:     {1, true, func(b []byte) float64 { return float64(int8(b[0]<<4) >> 4) }},
	typeInt16:    {2, true, func(b []byte) float64 { return float64(int16(le.Uint16(b))) }},
	typeInt32:    {4, true, func(b []byte) float64 { return float64(int32(le.Uint32(b))) }},
	typeInt64:    {8, true, func(b []byte) float64 { return float64(int64(le.Uint64(b))) }},
}

// decode returns a tensor as a constant that reads the file's own bytes.
func (b *builder) decode(t tensorProto) *value {
	const dims, dataType, floatData, int32Data, int64Data, rawData, doubleData, externalData, dataLocation = 1, 2, 4, 5, 7, 9, 10, 13, 14
	v := &value{dims: t.ints(dims), dataType: t.int(dataType)}
	element, known := dataTypes[v.dataType]
	need(known, "the tensor %q has ONNX's data type %d, which Pith cannot read", t.name(), v.dataType)
	size := v.count() * element.size
	if fourBit(v.dataType) {
		size = (size + 1) / 2
	}
	var raw []byte
	switch {
	case t.int(dataLocation) == 1:
		raw = b.external(t.name(), t.pairs(externalData), size)
	case t.has(rawData):
		raw = t.last(rawData).bytes
	case t.has(floatData) || t.has(doubleData):
		raw = append(t.fixed(floatData), t.fixed(doubleData)...)
	default: // whole numbers, pairs of 4-bit ones, or the bits of 16-bit floats
		for _, number := range append(t.ints(int32Data), t.ints(int64Data)...) {
			raw = le.AppendUint64(raw, uint64(number))[:len(raw)+element.size]
		}
	}
	need(len(raw) == size, "the tensor %q has %d bytes, but its shape %v needs %d", t.name(), len(raw), v.dims, size)
	if fourBit(v.dataType) {
		pairs := raw
		raw = make([]byte, v.count())
		for i := range raw {
			raw[i] = pairs[i/2] >> (i % 2 * 4)
		}
	}
	v.at = func(i int) float64 { return element.read(raw[i*element.size:]) }
	return v
}

func fourBit(dataType int) bool { return dataType == typeUint4 || dataType == typeInt4 }

// external returns the bytes of a tensor that lies in another file.
func (b *builder) external(tensor string, where map[string]string, size int) []byte {
	name := path.Clean(where["location"])
	need(filepath.IsLocal(name), "the tensor %q lies in %q, but external data must be in the model's folder", tensor, where["location"])
	need(b.ReadBeside != nil, "the tensor %q lies in another file, %s", tensor, name)
	file, read := b.beside[name]
	if !read {
		var err error
		file, err = b.ReadBeside(name)
		need(err == nil, "the model keeps its weights in %s, which must lie beside it: %w", name, err)
		b.beside[name] = file
		b.budget += valuesPerByte * len(file)
	}
	offset, err := strconv.Atoi(cmp.Or(where["offset"], "0"))
	need(err == nil && offset >= 0 && cmp.Or(where["length"], strconv.Itoa(size)) == strconv.Itoa(size),
		"the tensor %q takes %d bytes, and cannot have the offset %q and the length %q", tensor, size, where["offset"], where["length"])
	need(offset <= len(file)-size, "%s is truncated: it ends before the tensor %q does", name, tensor)
	return file[offset : offset+size]
}
