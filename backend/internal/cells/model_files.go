package cells

import (
	"fmt"
	"slices"

	"pith/backend/internal/model"
	"pith/backend/internal/onnx"
	"pith/backend/internal/quantize"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/tflite"
)

// modelFormat is a kind of file that export writes a model as.
type modelFormat struct {
	encode func(*model.Model) ([]byte, error)
	// frozen says that the format is for inference, and has no quantizers.
	frozen bool
	// floats says that it can hold a quantized model with float weights.
	floats bool
}

// modelFormats holds the formats by extension.
var modelFormats = map[string]modelFormat{
	".safetensors": {encode: safetensors.EncodeModel},
	".cache":       {encode: quantize.WriteTable, frozen: true},
	".tflite":      {encode: tflite.Export, frozen: true},
	".onnx":        {encode: onnx.Export, frozen: true, floats: true},
	".onnx.gz": {frozen: true, floats: true, encode: func(m *model.Model) ([]byte, error) {
		file, err := onnx.Export(m)
		return onnx.Gzip(file), err
	}},
}

// file returns a model's file, and notes on what was chosen. A fake-quantized model keeps float weights where it can.
func (f modelFormat) file(m *model.Model, floatWeights bool) (content []byte, notes []string, err error) {
	if f.frozen && m.FakeQuantized() {
		if m, notes, err = quantize.FreezeWithNotes(m); err != nil {
			return nil, nil, fmt.Errorf("a fake-quantized model is frozen for this format, but %w", err)
		}
		note := "the fake-quantized model is written frozen"
		if f.floats && !floatWeights {
			floatWeights, note = true, note+", with float weights; export freeze(model) for integer ones, which take less room"
		}
		notes = append(notes, note)
	}
	if floatWeights {
		m = onnx.FloatWeights(m)
	}
	content, err = f.encode(m)
	return content, notes, err
}

// fileSize returns the size of the file that export writes. A range takes the same room whatever it is, so one that was
// never observed is given a stand-in, and such a model can be compared with others before it is trained.
func fileSize(m *model.Model, extension string) (int, error) {
	m = m.Clone()
	for i, name := range m.Unobserved() {
		state := *m.Weights[name+model.RangeState]
		state.F32 = slices.Clone(state.F32)
		state.F32[model.RangeScale], state.F32[model.RangeSteps] = 1+float32(i)/1024, 1 // a file holds equal ranges only once
		m.Weights[name+model.RangeState] = &state
	}
	content, _, err := modelFormats[extension].file(m, false)
	return len(content), err
}
