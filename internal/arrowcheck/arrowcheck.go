// Package arrowcheck looks at Arrow IPC streams before Arrow's reader does. That one allocates whatever a stream asks
// for and recurses as deep as it says, and neither running out of memory nor out of stack can be recovered from.
package arrowcheck

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow/go/v14/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"pith/internal/limit"
)

// The places of fields in the vtables of Message, RecordBatch, Schema, Field, Union and KeyValue.
const (
	messageKind, messageHeader, messageBody, messageMetadata = 6, 8, 10, 12
	batchCompression                                         = 10
	schemaFields, schemaMetadata                             = 6, 8
	fieldName, fieldChildren, fieldMetadata                  = 4, 14, 16
	fieldKind, fieldType, unionCodes                         = 8, 10, 6
	pairKey, pairValue                                       = 4, 6
)

// Schema reports whether a stream starts with a message that has room for the fields and metadata that it counts.
func Schema(stream []byte) (sound bool) {
	defer func() { sound = recover() == nil && sound }() // Flatbuffers are read without checks.
	root, _ := message(stream)
	// Writers may share a string between fields, but not without end.
	w := walk{room: 4 * len(root.Bytes)}
	return w.fields(header(root), schemaFields, schemaMetadata, 0)
}

// Plain reports whether a stream is a sound schema and then uncompressed batches, each of which is all there.
func Plain(stream []byte) (sound bool) {
	const recordBatch = 3
	defer func() { sound = recover() == nil && sound }()
	sound = Schema(stream)
	for first := true; sound && len(stream) > 0; first = false {
		root, rest := message(stream)
		if len(root.Bytes) == 0 { // the mark of the end
			break
		}
		batch := header(root)
		sound = root.Offset(messageMetadata) == 0 && (first || root.GetByteSlot(messageKind, 0) == recordBatch && batch.Offset(batchCompression) == 0)
		stream = rest[root.GetInt64Slot(messageBody, 0):]
	}
	return sound
}

// message returns a stream's first message, and what follows it.
func message(stream []byte) (root flatbuffers.Table, rest []byte) {
	stream = bytes.TrimPrefix(stream, []byte("\xff\xff\xff\xff"))
	size := int(binary.LittleEndian.Uint32(stream))
	rest = stream[4+size:]
	if root.Bytes = stream[4 : 4+size : 4+size]; size > 0 {
		root.Pos = flatbuffers.GetUOffsetT(root.Bytes)
	}
	return root, rest
}

func header(root flatbuffers.Table) (t flatbuffers.Table) {
	root.Union(&t, flatbuffers.UOffsetT(root.Offset(messageHeader)))
	return t
}

// walk charges what a schema refers to against its size.
type walk struct{ room int }

func (w *walk) fields(t flatbuffers.Table, fields, metadata flatbuffers.VOffsetT, depth int) bool {
	return depth <= limit.DataDepth &&
		w.each(t, metadata, func(pair flatbuffers.Table) bool { return w.text(pair, pairKey) && w.text(pair, pairValue) }) &&
		w.each(t, fields, func(field flatbuffers.Table) bool {
			return w.text(field, fieldName) && w.codes(field) && w.fields(field, fieldChildren, fieldMetadata, depth+1)
		})
}

func (w *walk) each(t flatbuffers.Table, place flatbuffers.VOffsetT, visit func(flatbuffers.Table) bool) bool {
	at := flatbuffers.UOffsetT(t.Offset(place))
	if at == 0 {
		return true
	}
	w.room -= 16 * t.VectorLen(at)
	for i := range t.VectorLen(at) {
		if w.room < 0 || !visit(flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(t.Vector(at) + flatbuffers.UOffsetT(4*i))}) {
			return false
		}
	}
	return true
}

// codes charges the list that a field has if it is a union.
func (w *walk) codes(field flatbuffers.Table) bool {
	const union = 14
	if field.GetByteSlot(fieldKind, 0) != union {
		return true
	}
	var kind flatbuffers.Table
	field.Union(&kind, flatbuffers.UOffsetT(field.Offset(fieldType)))
	return w.text(kind, unionCodes)
}

func (w *walk) text(t flatbuffers.Table, place flatbuffers.VOffsetT) bool {
	if at := flatbuffers.UOffsetT(t.Offset(place)); at != 0 {
		w.room -= t.VectorLen(at)
	}
	return w.room >= 0
}

// Memory returns an allocator for reading a Plain stream of some size. It panics once more is asked for than such a
// stream needs, and Arrow's reader turns that into an error.
func Memory(size int) memory.Allocator { return &budget{left: 1<<12 + 8*size} }

type budget struct {
	memory.GoAllocator
	left int
}

func (b *budget) Allocate(size int) []byte { return b.Reallocate(size, nil) }

func (b *budget) Reallocate(size int, old []byte) []byte {
	if size < 0 || size > b.left {
		panic("a buffer is larger than its stream")
	}
	b.left -= size
	return b.GoAllocator.Reallocate(size, old)
}
