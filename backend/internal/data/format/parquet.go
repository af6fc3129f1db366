package format

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow/go/v14/arrow"
	"github.com/apache/arrow/go/v14/parquet"
	"github.com/apache/arrow/go/v14/parquet/file"
	"github.com/apache/arrow/go/v14/parquet/schema"
)

var isParquet = endsIn(".parquet")

func readParquet(f *Folder, only string) (*Source, error) {
	return f.readColumns(only, isParquet, openParquet)
}

// openParquet reads the leaves of the schema directly. Going through Arrow's tables would link gRPC into the program.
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
			nextPicture, nextLabel := parquetValues(reader, g, leaves[pictures]), parquetValues(reader, g, leaves[labels])
			for range reader.RowGroup(g).NumRows() {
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

// parquetValues returns a function that gives a column's next value, with integers as text and nil for a null. It
// reads records, because the column's own ReadBatch never returns from some damaged pages.
func parquetValues(reader *file.Reader, group, leaf int) func() ([]byte, error) {
	column := reader.MetaData().Schema.Column(leaf)
	pages, err := reader.RowGroup(group).GetColumnPageReader(leaf)
	if err != nil {
		return func() ([]byte, error) { return nil, err }
	}
	levels := file.LevelInfo{NullSlotUsage: 1, DefLevel: column.MaxDefinitionLevel()}
	records := file.NewRecordReader(column, levels, arrow.BinaryTypes.Binary, bounded, reader.BufferPool())
	records.SetPageReader(pages)
	return func() ([]byte, error) {
		records.Reset()
		if n, err := records.ReadRecords(1); err != nil || n != 1 {
			return nil, cmp.Or(err, io.ErrUnexpectedEOF)
		}
		switch {
		case column.PhysicalType() == parquet.Types.ByteArray:
			return arrowBytes(records.(file.BinaryRecordReader).GetBuilderChunks()[0], 0), nil
		case records.NullCount() > 0:
			return nil, nil
		case column.PhysicalType() == parquet.Types.Int32:
			return fmt.Append(nil, int32(le.Uint32(records.Values()))), nil
		}
		return fmt.Append(nil, int64(le.Uint64(records.Values()))), nil
	}
}
