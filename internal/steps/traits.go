package steps

import (
	"slices"
	"strings"

	"pith/internal/assist"
)

// traits is what the calls that made a model say about it.
type traits struct {
	trained, integer, fake, masked bool
	// history says that it came straight from train.
	history bool
	// data is the cell text of the data that it was made for, and original names the trained model that it is a
	// compressed form of. Either may be unknown.
	data, original string
}

var compressors = []string{"prune", "sparsify", "cluster", "quantize", "fake_quantize", "compress"}

func (w *writer) traits(v assist.Value) traits { return w.trace(v, w.scope.Calls) }

// trace follows a model back, also through the files that the calls export.
func (w *writer) trace(v assist.Value, calls []assist.Value) traits {
	// A model from elsewhere has presumably been trained.
	t := traits{trained: v.Maker != "build_model"}
	parent, derived := first(v.Inputs, "model")
	if v.Maker == "load_model" {
		parent, calls, derived = source(v, calls)
	}
	if derived {
		t = w.trace(parent, calls)
	}
	data, hasData := first(v.Inputs, "data")
	if hasData {
		t.data = data.Text
	}
	if slices.Contains(compressors, v.Maker) && t.trained && t.original == "" && w.stillNames(parent) {
		t.original = parent.Text
	}
	t.history = v.Maker == "train"
	switch v.Maker {
	case "train":
		t.trained = true
	case "sparsify":
		t.masked = true
	case "fake_quantize":
		t.fake = true
	case "quantize", "freeze", "compress":
		t.integer, t.fake = true, false
	case "load_model":
		t.trained = t.trained && !hasData // Data is given for a new head.
		t.masked = t.masked && strings.HasSuffix(v.Inputs[0].Text, `.safetensors"`)
	}
	if !derived { // Then only a run can tell.
		t.fake = t.fake || strings.Contains(v.Summary, " fake-quantized")
		t.integer = t.integer || !t.fake && (strings.Contains(v.Summary, " int8") || strings.Contains(v.Summary, "-bit"))
	}
	return t
}

func first(values []assist.Value, valueType string) (assist.Value, bool) {
	if i := slices.IndexFunc(values, func(v assist.Value) bool { return v.Type == valueType }); i >= 0 {
		return values[i], true
	}
	return assist.Value{}, false
}

// stillNames reports whether a model has a name that no later line has given to another value.
func (w *writer) stillNames(model assist.Value) bool {
	_, ok := w.latest(func(v assist.Value) bool {
		return v.Text == model.Text && v.Maker == model.Maker && len(v.Inputs) == len(model.Inputs) &&
			(len(v.Inputs) == 0 || &v.Inputs[0] == &model.Inputs[0])
	})
	return ok
}

// source returns the model that one of the calls exports to the file which load_model read, and the calls before that.
func source(loaded assist.Value, calls []assist.Value) (model assist.Value, earlier []assist.Value, found bool) {
	for i, call := range slices.Backward(calls) {
		if model, path := exported(call); len(loaded.Inputs) > 0 && path == loaded.Inputs[0].Text {
			return model, calls[:i], true
		}
	}
	return assist.Value{}, nil, false
}

// exported returns the model that a call exports and the text of its path, if that is what the call does.
func exported(call assist.Value) (model assist.Value, path string) {
	if call.Maker == "export" && len(call.Inputs) >= 2 && call.Inputs[0].Type == "model" && call.Inputs[1].Type == "string" {
		return call.Inputs[0], call.Inputs[1].Text
	}
	return model, ""
}
