package protocol

import (
	"bytes"
	"testing"

	"github.com/apache/arrow/go/v14/arrow/array"
	"github.com/apache/arrow/go/v14/arrow/ipc"
	"github.com/apache/arrow/go/v14/arrow/memory"
	"pgregory.net/rapid"
)

func TestArrowFilesHoldWhatArrowsBuildersWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(0, 20).Draw(t, "rows")
		numbers, texts := rapid.SliceOfN(rapid.Float64(), n, n).Draw(t, "numbers"), rapid.SliceOfN(rapid.String(), n, n).Draw(t, "texts")
		file, err := (&Table{Columns: []Column{{Numbers: numbers}, {Format: FormatText, Texts: texts}, {Format: FormatPNG, Texts: texts}}}).ArrowFile()
		if err != nil {
			t.Fatal(err)
		}
		reader, err := ipc.NewFileReader(bytes.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		want := array.NewRecordBuilder(memory.DefaultAllocator, reader.Schema())
		want.Field(0).(*array.Float64Builder).AppendValues(numbers, nil)
		want.Field(1).(*array.StringBuilder).AppendValues(texts, nil)
		want.Field(2).(*array.BinaryBuilder).AppendStringValues(texts, nil)
		if got, err := reader.Record(0); err != nil || !array.RecordEqual(got, want.NewRecord()) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
	if _, err := (&Table{Columns: []Column{{Numbers: []float64{1}}, {Format: FormatText}}}).ArrowFile(); err == nil {
		t.Error("columns of different lengths are written")
	}
}
