package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v14/arrow"
	"github.com/apache/arrow/go/v14/arrow/array"
	"github.com/apache/arrow/go/v14/arrow/ipc"
	"github.com/apache/arrow/go/v14/arrow/memory"
)

// formatKey is the field metadata that holds a column's Format.
const formatKey = "pith.format"

// arrowType returns the type of the values of a column.
func (f Format) arrowType() arrow.DataType {
	switch f {
	case FormatText:
		return arrow.BinaryTypes.String
	case FormatPNG:
		return arrow.BinaryTypes.Binary
	}
	return arrow.PrimitiveTypes.Float64
}

// Arrow returns the table as one complete Arrow IPC stream, with float64, UTF-8 and binary columns.
func (t *Table) Arrow() ([]byte, error) {
	fields := make([]arrow.Field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = arrow.Field{
			Name:     c.Name,
			Type:     c.Format.arrowType(),
			Metadata: arrow.NewMetadata([]string{formatKey}, []string{string(c.Format)}),
		}
	}
	schema := arrow.NewSchema(fields, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	for i, c := range t.Columns {
		switch b := builder.Field(i).(type) {
		case *array.StringBuilder:
			b.AppendValues(c.Texts, nil)
		case *array.BinaryBuilder:
			b.AppendStringValues(c.Texts, nil)
		case *array.Float64Builder:
			b.AppendValues(c.Numbers, nil)
		}
		if n := builder.Field(i).Len(); n != t.Rows() {
			return nil, fmt.Errorf("column %q has %d values in a table of %d rows", c.Name, n, t.Rows())
		}
	}
	record := builder.NewRecord()
	defer record.Release()

	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(schema))
	if err := writer.Write(record); err != nil {
		return nil, err
	}
	err := writer.Close()
	return stream.Bytes(), err
}

// ReadArrow reads a stream that Table.Arrow wrote.
func ReadArrow(stream []byte) (*Table, error) {
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, err
	}
	defer reader.Release()

	t := &Table{}
	for _, field := range reader.Schema().Fields() {
		c := Column{Name: field.Name, Format: FormatGeneral}
		if i := field.Metadata.FindKey(formatKey); i >= 0 {
			c.Format = Format(field.Metadata.Values()[i])
		}
		if field.Type.ID() != c.Format.arrowType().ID() {
			return nil, fmt.Errorf("column %q holds %v, which its format %q does not", field.Name, field.Type, c.Format)
		}
		t.Columns = append(t.Columns, c)
	}
	for reader.Next() {
		for i, values := range reader.Record().Columns() {
			c := &t.Columns[i]
			switch values := values.(type) {
			case *array.Float64:
				c.Numbers = append(c.Numbers, values.Float64Values()...)
			case *array.Binary:
				for row := range values.Len() {
					c.Texts = append(c.Texts, string(values.Value(row)))
				}
			case *array.String:
				for row := range values.Len() {
					c.Texts = append(c.Texts, strings.Clone(values.Value(row)))
				}
			}
		}
	}
	return t, reader.Err()
}

// ArrowFile returns the table in Arrow's file format, which is what other programs expect of the extension.
func (t *Table) ArrowFile() ([]byte, error) {
	stream, err := t.Arrow()
	if err != nil {
		return nil, err
	}
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	var file appendOnly
	writer, err := ipc.NewFileWriter(&file, ipc.WithSchema(reader.Schema()))
	for err == nil && reader.Next() {
		err = writer.Write(reader.Record())
	}
	if err == nil {
		err = errors.Join(reader.Err(), writer.Close())
	}
	return file.Bytes(), err
}

// appendOnly is a buffer for Arrow's file writer, which seeks only to learn where it is.
type appendOnly struct{ bytes.Buffer }

func (b *appendOnly) Seek(int64, int) (int64, error) { return int64(b.Len()), nil }
