package search

import (
	"fmt"
	"strings"
)

// Recipe is one way to compress a model. Its steps run in the order of its fields, and the zero Recipe has none.
type Recipe struct {
	// Ratio is the share of channels to prune. KeepMACs, in its place, is the share of the work to keep.
	Ratio    float64 `json:"ratio,omitempty"`
	KeepMACs float64 `json:"keep_macs,omitempty"`
	// Tuning follows pruning.
	Tuning Training `json:"tuning,omitzero"`
	// Bits is the width of the weights, or, if it has a fraction, the average of a mix of 4 and 8. Zero leaves them float.
	Bits float64 `json:"bits,omitempty"`
	// Shared reaches that width by clustering, and not by quantizing.
	Shared bool `json:"shared,omitempty"`
	// Repair is the training of the fake-quantized or clustered model. Without it, quantizing trains nothing.
	Repair Training `json:"repair,omitzero"`
}

// Training is a call of train in which the original model is the teacher.
type Training struct {
	Epochs int `json:"epochs"`
	// Images and ValImages, unless they are zero, are the sizes of the samples that serve in place of the whole parts.
	Images    int `json:"images,omitempty"`
	ValImages int `json:"val_images,omitempty"`
}

// Names holds the text by which a recipe calls the original model, the data and its own result.
type Names struct{ Model, Data, Result string }

// Text returns the recipe as a cell.
func (r Recipe) Text(n Names) string {
	var lines []string
	from := n.Model
	step := func(function string, arguments ...string) {
		lines = append(lines, fmt.Sprintf("%s = %s(%s)", n.Result, function, strings.Join(append([]string{from}, arguments...), ", ")))
		from = n.Result
	}
	if r.Ratio > 0 {
		step("prune", n.Data, fmt.Sprint("ratio=", r.Ratio))
	} else if r.KeepMACs > 0 {
		step("prune", n.Data, fmt.Sprint("keep_macs=", r.KeepMACs))
	}
	if r.Tuning.Epochs > 0 {
		step("train", r.Tuning.arguments(n)...)
	}
	width := fmt.Sprint("weight_bits=", r.Bits)
	switch {
	case r.Shared:
		step("cluster", fmt.Sprint(r.Bits))
		step("train", r.Repair.arguments(n)...)
	case r.Repair.Epochs > 0:
		step("fake_quantize", n.Data, width)
		step("train", r.Repair.arguments(n)...)
		step("freeze")
	case r.Bits == 8:
		step("quantize", n.Data)
	case r.Bits > 0:
		step("quantize", n.Data, width)
	case lines == nil:
		return n.Result + " = " + n.Model
	}
	return strings.Join(lines, "\n")
}

func (t Training) arguments(n Names) []string {
	var sizes []string
	if t.Images > 0 {
		sizes = append(sizes, fmt.Sprint("train=", t.Images))
	}
	if t.ValImages > 0 {
		sizes = append(sizes, fmt.Sprint("val=", t.ValImages))
	}
	if sizes != nil {
		n.Data += ".sample(" + strings.Join(sizes, ", ") + ")"
	}
	arguments := []string{n.Data, fmt.Sprint("epochs=", t.Epochs), "teacher=" + n.Model}
	if t.Epochs > 1 {
		arguments = append(arguments, fmt.Sprint("val_every=", t.Epochs))
	}
	return arguments
}

// String names the recipe in a few words.
func (r Recipe) String() string {
	var words []string
	if r.Ratio > 0 {
		words = append(words, fmt.Sprintf("%.3g%% of channels", 100*(1-r.Ratio)))
	} else if r.KeepMACs > 0 {
		words = append(words, fmt.Sprintf("%.3g%% of MACs", 100*r.KeepMACs))
	}
	if r.Tuning.Epochs > 1 {
		words = append(words, fmt.Sprintf("%d epochs", r.Tuning.Epochs))
	}
	switch {
	case r.Shared:
		words = append(words, fmt.Sprintf("%g-bit clusters", r.Bits))
	case r.Repair.Epochs > 0:
		words = append(words, fmt.Sprintf("%g bits, trained", r.Bits))
	case r.Bits > 0:
		words = append(words, fmt.Sprintf("%g bits", r.Bits))
	case words == nil:
		return "original"
	}
	return strings.Join(words, ", ")
}
