package onnximport

import (
	"bytes"
	"strings"
	"testing"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/onnx"
	"pith/backend/internal/onnx/onnxtest"
)

func TestCompressedModelsComeBack(t *testing.T) {
	for name, float := range map[string]*model.Model{"block": onnxtest.Depthwise(), "tangle": modeltest.Tangle(), "menagerie": modeltest.Menagerie()} {
		q, pixels := quantized(t, float), onnxtest.Images(float, 8).Pixels
		for form, m := range map[string]*model.Model{
			"4-bit": onnxtest.Narrowed(q, 4), "mixed": onnxtest.Narrowed(q, 2, 8, 4, 6),
			"float weights": onnx.FloatWeights(q), "clustered": onnxtest.Clustered(float, 4, 1, 8, 5),
		} {
			t.Run(name+" "+form, func(t *testing.T) {
				back := roundTrip(t, m)
				agree(t, predict(t, back, pixels), predict(t, m, pixels), 1e-4)
				for _, l := range model.ForExport(m).Layers {
					twin := back.Layer(l.Name)
					if l.HasFilters() && (twin == nil || twin.Integer != l.Integer || (twin.Bits == 4) != (l.Width() <= 4) ||
						twin.Shared > l.Shared || (twin.Shared == 0) != (l.Shared == 0)) {
						t.Errorf("%+v came back as %+v", l, twin)
					}
				}
				// The layers of the menagerie are not all read as they were written.
				if name != "menagerie" && !bytes.Equal(export(t, back), export(t, m)) {
					t.Errorf("the second file has %d bytes, and differs from the first, which has %d", len(export(t, back)), len(export(t, m)))
				}
			})
		}
	}
}

func TestGzipIsUnpackedWithinBounds(t *testing.T) {
	m := onnxtest.Depthwise()
	file := export(t, m)
	packed := onnx.Gzip(file)
	back, err := Read(packed, Options{})
	check(t, err)
	if !bytes.Equal(export(t, back.Model), file) {
		t.Error("the packed file gave another model")
	}
	_, err = unpack(packed, int64(len(file)))
	check(t, err)
	if _, err := unpack(packed, int64(len(file)-1)); err == nil || !strings.Contains(err.Error(), "unpacks to more than") {
		t.Errorf("a file over the limit gave the error %v", err)
	}
	flipped := bytes.Clone(packed)
	flipped[len(flipped)/2] ^= 1
	for _, bad := range [][]byte{packed[:2], packed[:len(packed)-1], flipped, onnx.Gzip(packed)} {
		if _, err := Read(bad, Options{}); err == nil || !strings.Contains(err.Error(), "truncated or damaged") {
			t.Errorf("got the error %v", err)
		}
	}
}
