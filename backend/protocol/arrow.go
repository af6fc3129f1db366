package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow/go/v14/arrow"
	"github.com/apache/arrow/go/v14/arrow/array"
	"github.com/apache/arrow/go/v14/arrow/ipc"
	"github.com/apache/arrow/go/v14/arrow/memory"

	"pith/internal/arrowcheck"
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

// record returns the table as one Arrow record, with float64, UTF-8 and binary columns. It lays their buffers out itself,
// because Arrow's builders would make the page much larger.
func (t *Table) record() (arrow.Record, error) {
	fields, columns := make([]arrow.Field, len(t.Columns)), make([]arrow.Array, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = arrow.Field{
			Name:     c.Name,
			Type:     c.Format.arrowType(),
			Metadata: arrow.NewMetadata([]string{formatKey}, []string{string(c.Format)}),
		}
		// The first buffer would mark nulls, and there are none.
		n, buffers := len(c.Numbers), []*memory.Buffer{nil, memory.NewBufferBytes(arrow.Float64Traits.CastToBytes(c.Numbers))}
		if fields[i].Type.ID() != arrow.FLOAT64 {
			ends, letters := make([]int32, 1, len(c.Texts)+1), []byte{}
			for _, text := range c.Texts {
				if letters = append(letters, text...); len(letters) > math.MaxInt32 {
					return nil, fmt.Errorf("column %q has more than the 2 GB of text that Arrow allows", c.Name)
				}
				ends = append(ends, int32(len(letters)))
			}
			n, buffers = len(c.Texts), []*memory.Buffer{nil, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(ends)), memory.NewBufferBytes(letters)}
		}
		if n != t.Rows() {
			return nil, fmt.Errorf("column %q has %d values in a table of %d rows", c.Name, n, t.Rows())
		}
		columns[i] = array.MakeFromData(array.NewData(fields[i].Type, n, buffers, nil, 0, 0))
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), columns, int64(t.Rows())), nil
}

// Arrow returns the table as one complete Arrow IPC stream.
func (t *Table) Arrow() ([]byte, error) {
	record, err := t.record()
	if err != nil {
		return nil, err
	}
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema()))
	err = errors.Join(writer.Write(record), writer.Close())
	return stream.Bytes(), err
}

// ReadArrow reads a stream that Table.Arrow wrote. It may be from a stranger's bundle, so the table is never much larger than it.
func ReadArrow(stream []byte) (t *Table, err error) {
	damaged := errors.New("a table is damaged")
	defer func() {
		if recover() != nil { // Arrow's arrays trust their lengths.
			t, err = nil, damaged
		}
	}()
	if !arrowcheck.Plain(stream) {
		return nil, damaged
	}
	reader, err := ipc.NewReader(bytes.NewReader(stream), ipc.WithAllocator(arrowcheck.Memory(len(stream))))
	if err != nil {
		return nil, err
	}
	defer reader.Release()

	t = &Table{}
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
	room := len(stream) // Columns could share their bytes, and texts theirs.
	for reader.Next() {
		for i, values := range reader.Record().Columns() {
			c := &t.Columns[i]
			if room -= 4 * values.Len(); room < 0 || int64(values.Len()) != reader.Record().NumRows() {
				return nil, damaged
			}
			switch values := values.(type) {
			case *array.Float64:
				c.Numbers = append(c.Numbers, values.Float64Values()...)
			case *array.Binary:
				for row := range values.Len() {
					if room -= len(values.Value(row)); room < 0 {
						return nil, damaged
					}
					c.Texts = append(c.Texts, string(values.Value(row)))
				}
			case *array.String:
				for row := range values.Len() {
					if room -= len(values.Value(row)); room < 0 {
						return nil, damaged
					}
					c.Texts = append(c.Texts, strings.Clone(values.Value(row)))
				}
			}
		}
	}
	return t, reader.Err()
}

// ArrowFile returns the table in Arrow's file format, which is what other programs expect of the extension.
func (t *Table) ArrowFile() ([]byte, error) {
	record, err := t.record()
	if err != nil {
		return nil, err
	}
	var file appendOnly
	writer, err := ipc.NewFileWriter(&file, ipc.WithSchema(record.Schema()))
	if err == nil {
		err = errors.Join(writer.Write(record), writer.Close())
	}
	return file.Bytes(), err
}

// appendOnly is a buffer for Arrow's file writer, which seeks only to learn where it is.
type appendOnly struct{ bytes.Buffer }

func (b *appendOnly) Seek(int64, int) (int64, error) { return int64(b.Len()), nil }
