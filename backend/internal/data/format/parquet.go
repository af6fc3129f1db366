package format

import (
	"io"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v14/parquet"
	"github.com/apache/arrow/go/v14/parquet/file"
	"github.com/apache/arrow/go/v14/parquet/schema"
)

var isParquet = endsIn(".parquet")

func readParquet(f *Folder, only string) (*Source, error) {
	return f.readColumns(only, isParquet, openParquet)
}

// openParquet reads the leaves of the schema directly. Going through Arrow's records would link gRPC into the program.
func openParquet(r *io.SectionReader) (*columnFile, error) {
	properties := parquet.NewReaderProperties(bounded)
	properties.BufferedStreamEnabled = true // a page at a time, however large the groups of rows are
	reader, err := file.NewParquetReader(r, file.WithReadProps(properties))
	if err != nil {
		return nil, err
	}
	columns, leaves := &columnFile{}, map[string]int{}
	if features := reader.MetaData().KeyValueMetadata().FindValue(huggingFaceKey); features != nil {
		columns.features = *features
	}
	for i := range reader.MetaData().Schema.NumColumns() {
		leaf := reader.MetaData().Schema.Column(i)
		name, kind := strings.TrimSuffix(leaf.Path(), ".bytes"), leaf.PhysicalType()
		isText := leaf.ConvertedType() == schema.ConvertedTypes.UTF8
		switch {
		case leaf.MaxRepetitionLevel() > 0:
		case kind == parquet.Types.ByteArray && !isText:
			columns.pictures, leaves[name] = append(columns.pictures, name), i
		case len(leaf.ColumnPath()) == 1 && (isText || kind == parquet.Types.Int32 || kind == parquet.Types.Int64):
			columns.labels, leaves[name] = append(columns.labels, name), i
		}
	}
	columns.each = func(pictures, labels string, visit func([]byte, string, float64) error) error {
		done := 0.0
		for g := range reader.NumRowGroups() {
			group := reader.RowGroup(g)
			nextPicture, nextLabel := parquetValues(group, leaves[pictures]), parquetValues(group, leaves[labels])
			for range group.NumRows() {
				picture, err := nextPicture()
				if err != nil {
					return damaged(err)
				}
				label, err := nextLabel()
				if err != nil {
					return damaged(err)
				}
				done++
				if err := visit(picture, string(label), done/float64(reader.NumRows())); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return columns, nil
}

// parquetValues returns a function that gives a column's next value, with integers as text and nil for a null.
func parquetValues(group *file.RowGroupReader, leaf int) func() ([]byte, error) {
	column, err := group.Column(leaf)
	switch c := column.(type) {
	case *file.ByteArrayColumnChunkReader:
		return nextValue(c.ReadBatch, parquet.ByteArray.Bytes)
	case *file.Int32ColumnChunkReader:
		return nextValue(c.ReadBatch, decimal[int32])
	case *file.Int64ColumnChunkReader:
		return nextValue(c.ReadBatch, decimal[int64])
	}
	return func() ([]byte, error) { return nil, err }
}

func decimal[T int32 | int64](n T) []byte { return strconv.AppendInt(nil, int64(n), 10) }

// nextValue reads one value at a time, because the bytes of a page do not outlive it.
func nextValue[T any](read func(int64, []T, []int16, []int16) (int64, int, error), asBytes func(T) []byte) func() ([]byte, error) {
	value, level := make([]T, 1), make([]int16, 1)
	return func() ([]byte, error) {
		rows, values, err := read(1, value, level, nil)
		if err == nil && rows == 0 {
			err = io.ErrUnexpectedEOF
		}
		if err != nil || values == 0 {
			return nil, err
		}
		return asBytes(value[0]), nil
	}
}
