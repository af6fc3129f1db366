// Package model holds a classifier as plain data: a graph of layers, named tensors, its preprocessing and its
// class names. A model is never changed once it is made. A pass copies it with Clone, which shares the tensors,
// and replaces what differs.
//
// Tensors have PyTorch's names and layouts. The JSON names in this package are part of the .safetensors format.
package model

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// InputName is how a layer names the image among its inputs.
const InputName = "input"

// Model is an image classifier.
type Model struct {
	// Arch names the architecture for people. No code decides anything by it.
	Arch  string `json:"arch"`
	Input Input  `json:"input"`
	// Layers is in running order, and the last one gives the logits.
	Layers []Layer `json:"layers"`
	// Classes names the logits, and is empty if they have no names.
	Classes []string `json:"classes,omitempty"`
	// Weights holds the tensors that Params lists, and no others.
	Weights map[string]*Tensor `json:"-"`

	// Trained is false while the weights are freshly initialised.
	Trained bool `json:"trained,omitempty"`
	// History has a row for each epoch of training so far.
	History []Epoch `json:"history,omitempty"`
	// Lineage lists the calls that made the model, oldest first, as cell text.
	Lineage []string `json:"lineage,omitempty"`
}

// Shape is the size of one image or feature map.
type Shape struct {
	C int `json:"c"`
	H int `json:"h"`
	W int `json:"w"`
}

// Len returns the number of values.
func (s Shape) Len() int { return s.C * s.H * s.W }

func (s Shape) String() string { return fmt.Sprintf("(%d, %d, %d)", s.C, s.H, s.W) }

// Input says how an image becomes the model's input.
type Input struct {
	Shape Shape `json:"shape"`
	// Resize is how an image of another size is fitted: "crop", "stretch" or "pad".
	Resize string `json:"resize"`
	// Crop is the share of each side that "crop" keeps. Zero means 0.875.
	Crop float32 `json:"crop,omitempty"`
	// Filter is how an image is scaled: "bicubic", or empty for bilinear.
	Filter string `json:"filter,omitempty"`
	// Color is the order of the channels: "rgb" or "bgr". It has no effect on one channel.
	Color string `json:"color"`
	// Mean and Std standardise each of the model's channels, on the scale of 0 to 1.
	Mean []float32 `json:"mean"`
	Std  []float32 `json:"std"`
	// Grid, if set, rounds the standardised values to 8 bits.
	Grid *Grid `json:"grid,omitempty"`
}

// Standardize returns the value that a pixel's byte has in a channel, before any grid.
func (in Input) Standardize(channel int, pixel uint8) float32 {
	return (float32(pixel)/255 - in.Mean[channel]) / in.Std[channel]
}

// Epoch is one row of a model's history. Accuracies are in percent.
type Epoch struct {
	Loss    float64 `json:"loss"`
	Top1    float64 `json:"top1"`
	ValLoss float64 `json:"val_loss"`
	ValTop1 float64 `json:"val_top1"`
	// Rate is the learning rate of the epoch's last step.
	Rate    float64 `json:"lr"`
	Seconds float64 `json:"seconds"`

	// Unvalidated says that the epoch has no validation scores.
	Unvalidated bool `json:"unvalidated,omitempty"`
	// TopK and ValTopK allow K guesses. Where K is zero, they were not measured.
	K       int     `json:"k,omitempty"`
	TopK    float64 `json:"topk,omitempty"`
	ValTopK float64 `json:"val_topk,omitempty"`
	// The work that was done. It is zero where it was not recorded.
	Steps     int `json:"steps,omitempty"`
	ValSteps  int `json:"val_steps,omitempty"`
	Images    int `json:"images,omitempty"`
	ValImages int `json:"val_images,omitempty"`
	// ValSeconds is the part of Seconds that validation took, and DataSeconds the part spent waiting for training images.
	ValSeconds  float64 `json:"val_seconds,omitempty"`
	DataSeconds float64 `json:"data_seconds,omitempty"`
}

// Clone returns a copy whose layers, lists and map of weights may be changed. The tensors themselves are shared.
func (m *Model) Clone() *Model {
	c := *m
	c.Layers = slices.Clone(m.Layers)
	for i := range c.Layers {
		c.Layers[i].Inputs = slices.Clone(c.Layers[i].Inputs)
	}
	c.Classes, c.History, c.Lineage = slices.Clone(m.Classes), slices.Clone(m.History), slices.Clone(m.Lineage)
	c.Weights = maps.Clone(m.Weights)
	return &c
}

// Output returns the name of the layer that gives the logits.
func (m *Model) Output() string { return m.Layers[len(m.Layers)-1].Name }

// Quantized reports whether any of the model runs on integers.
func (m *Model) Quantized() bool {
	return m.Input.Grid != nil || slices.ContainsFunc(m.Layers, func(l Layer) bool { return l.Grid != nil })
}

// Hash identifies everything that can change a result computed from the model. Of its past that is only whether it
// is trained, and for how many epochs.
func (m *Model) Hash() string {
	h := sha256.New()
	h.Write(canonical(struct {
		Input   Input
		Layers  []Layer
		Classes []string `json:",omitempty"`
		Trained bool
		Epochs  int
	}{m.Input, m.Layers, m.Classes, m.Trained, len(m.History)}))
	for _, name := range slices.Sorted(maps.Keys(m.Weights)) {
		t := m.Weights[name]
		h.Write(canonical([]any{name, t.Type(), t.Shape}))
		h.Write(t.Bytes())
	}
	return hex.EncodeToString(h.Sum(nil))
}

// canonical writes a value as JSON, which leaves out the fields that a model does not use. A new field therefore
// changes no existing hash.
func canonical(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil { // a number that is not finite, which Validate refuses
		return []byte(err.Error())
	}
	return text
}
