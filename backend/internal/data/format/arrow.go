package format

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/apache/arrow/go/v14/arrow"
	"github.com/apache/arrow/go/v14/arrow/array"
	"github.com/apache/arrow/go/v14/arrow/ipc"

	"pith/internal/arrowcheck"
)

// isArrow passes over the files in which Hugging Face's library caches its own steps.
func isArrow(name string) bool { return endsIn(".arrow")(name) && !strings.HasPrefix(name, "cache-") }

func readArrow(f *Folder, only string) (*Source, error) {
	return f.readColumns(only, isArrow, openArrow)
}

// openArrow reads Arrow's stream format. Its file format is the same between 8 leading bytes and a footer.
func openArrow(r *io.SectionReader) (*columnFile, error) {
	start := make([]byte, min(r.Size(), 16<<20))
	if _, err := r.ReadAt(start, 0); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(start, []byte("ARROW1")) {
		start, r = start[8:], io.NewSectionReader(r, 8, r.Size()-8)
	}
	if !arrowcheck.Schema(start) {
		return nil, errors.New("it does not start with a schema")
	}
	reader, err := ipc.NewReaderFromMessageReader(ipc.NewMessageReader(r, ipc.WithAllocator(bounded)), ipc.WithAllocator(bounded))
	if err != nil {
		return nil, err
	}
	columns := &columnFile{}
	columns.features, _ = reader.Schema().Metadata().GetValue(huggingFaceKey)
	for _, field := range reader.Schema().Fields() {
		kind := field.Type
		if parts, ok := kind.(*arrow.StructType); ok {
			if inner, ok := parts.FieldByName("bytes"); ok {
				kind = inner.Type
			}
		}
		switch id := kind.ID(); {
		case id == arrow.BINARY || id == arrow.LARGE_BINARY:
			columns.pictures = append(columns.pictures, field.Name)
		case arrow.IsInteger(id) || id == arrow.STRING || id == arrow.LARGE_STRING || id == arrow.DICTIONARY:
			columns.labels = append(columns.labels, field.Name)
		}
	}
	columns.each = func(pictures, labels string, visit func([]byte, string, float64) error) error {
		for reader.Next() {
			column := func(name string) arrow.Array { return reader.Record().Column(reader.Schema().FieldIndices(name)[0]) }
			pictures, labels := column(pictures), column(labels)
			done, _ := r.Seek(0, io.SeekCurrent) // asking cannot fail
			for i := range labels.Len() {
				label := ""
				if labels.IsValid(i) {
					label = strings.Clone(labels.ValueStr(i))
				}
				if err := visit(arrowBytes(pictures, i), label, float64(done)/float64(r.Size())); err != nil {
					return err
				}
			}
		}
		if reader.Err() != nil {
			return damaged(reader.Err())
		}
		return nil
	}
	return columns, nil
}

func arrowBytes(column arrow.Array, i int) []byte {
	if column.IsNull(i) {
		return nil
	}
	if parts, ok := column.(*array.Struct); ok {
		field, _ := parts.DataType().(*arrow.StructType).FieldIdx("bytes")
		return arrowBytes(parts.Field(field), i)
	}
	return column.(interface{ Value(int) []byte }).Value(i)
}
