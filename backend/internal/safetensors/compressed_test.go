package safetensors

import (
	"testing"

	"pith/backend/internal/model"
)

// compressedFixture returns what testdata/format1-compressed.safetensors holds: every field and tensor that compression
// gives a model which can still be trained. Like the other fixtures, it may never change.
func compressedFixture() *model.Model {
	from := func(names ...string) []string { return names }
	m := fill(&model.Model{
		Arch:  "fixture",
		Input: model.Input{Shape: model.Shape{C: 4, H: 2, W: 2}, Resize: "crop", Color: "rgb", Mean: []float32{0, 0, 0, 0}, Std: []float32{1, 1, 1, 1}},
		Layers: []model.Layer{
			{Name: "in", Kind: model.Quantizer, Inputs: from("input"), Rule: model.MovingAbsMax, Bits: 6},
			{Name: "conv", Kind: model.Conv, Inputs: from("in"), Channels: 2, Window: model.Square(1, 1, 0), Groups: 1,
				Rule: model.ChannelAbsMax, Bits: 4, Masked: true, Shared: 2},
			{Name: "flat", Kind: model.Flatten, Inputs: from("conv"), Reach: &model.Grid{Scale: 0.25, Zero: 3}},
			{Name: "out", Kind: model.Quantizer, Inputs: from("flat"), Rule: model.AbsMax, Watch: true},
		},
	})
	m.Weights["conv.weight"].F32 = []float32{0.5, 0, -1, 0, 0, 0, 0.25, 0.5}
	m.Weights["conv.weight_mask"].I8 = []int8{1, 0, 1, 0, 0, 0, 1, 1}
	return m
}

func TestCompressedModelStillOpens(t *testing.T) {
	got, err := DecodeModel(readFixture(t, "format1-compressed"))
	check(t, err)
	equal(t, got, compressedFixture())
}

func TestCompressionSurvivesTheTrip(t *testing.T) {
	windowed := compressedFixture()
	windowed.Layers[0].Rule, windowed.Weights["in"+model.RangeWindow] = model.RangeAbsMax, model.Floats(model.RangeWindowLen)
	windowed.Weights["in"+model.RangeWindow].F32[7] = 1.5

	integer := fixtures()["format1-int8"]
	fc := integer.Layer("fc")
	fc.Bits, fc.Masked, fc.Reach = 3, true, &model.Grid{Scale: 0.5, Zero: -9}
	weights := integer.Weights["fc.weight"]
	mask := &model.Tensor{Shape: weights.Shape, I8: make([]int8, weights.Len())}
	for i := range mask.I8 {
		mask.I8[i] = int8(i % 2)
		weights.I8[i] = weights.I8[i] % 4 * mask.I8[i]
	}
	integer.Weights["fc.weight_mask"] = mask

	for _, want := range []*model.Model{compressedFixture(), windowed, integer} {
		file, err := EncodeModel(want)
		check(t, err)
		got, err := DecodeModel(file)
		check(t, err)
		equal(t, got, want)
	}
}
