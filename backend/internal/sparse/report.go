package sparse

import (
	"fmt"
	"slices"
	"strings"

	"pith/backend/internal/model"
)

// The sizes from which NVIDIA's ASP lets a layer use the sparse tensor cores, with 16-bit floats.
const coreInputs, coreOutputs = 16, 8

// offCores says why a layer with a 2:4 mask would not suit the sparse tensor cores. It is empty if the layer would.
func offCores(l *model.Layer, w *model.Tensor) string {
	switch {
	case l.Groups > 1:
		return "they take no grouped convolution"
	case w.Shape[1]%coreInputs != 0:
		return fmt.Sprintf("%d inputs do not divide by %d", w.Shape[1], coreInputs)
	case w.Shape[0]%coreOutputs != 0:
		return fmt.Sprintf("%d outputs do not divide by %d", w.Shape[0], coreOutputs)
	}
	return ""
}

func twoOfFourVerdict(l *model.Layer, w *model.Tensor) string {
	if why := offCores(l, w); why != "" {
		return "2:4, but not for sparse tensor cores, because " + why
	}
	return "2:4, in sizes that suit sparse tensor cores"
}

// indivisible says why a layer's weights cannot be 2:4.
func indivisible(l *model.Layer, w *model.Tensor) string {
	text := fmt.Sprintf("%d inputs do not divide by 4", w.Shape[1])
	if w.Shape[1] == 1 {
		text = "1 input does not divide by 4"
	}
	if l.Groups > 1 {
		return "a group's " + text
	}
	return text
}

// report gathers the layers of which the same thing is to be said.
type report struct {
	remarks []string
	layers  map[string][]string
}

func (r *report) add(remark string, l *model.Layer) {
	if r.layers == nil {
		r.layers = map[string][]string{}
	}
	if r.layers[remark] == nil {
		r.remarks = append(r.remarks, remark)
	}
	r.layers[remark] = append(r.layers[remark], l.Name)
}

func (r *report) notes() (notes []string) {
	for _, remark := range r.remarks {
		notes = append(notes, remark+": "+strings.Join(r.layers[remark], ", "))
	}
	return notes
}

func summary(m *model.Model) string {
	var layers, masked, weights, zeros int
	for _, row := range Describe(m) {
		if layers, weights, zeros = layers+1, weights+row.Weights, zeros+row.Zeros; row.Pattern != Dense {
			masked++
		}
	}
	return fmt.Sprintf("%d of the %d conv and dense layers have a mask, and %.1f%% of all their weights are zero; "+
		"Pith runs them on its dense kernels, so the model is no faster here", masked, layers, 100*float64(zeros)/float64(weights))
}

// The patterns that Describe tells apart.
const (
	Dense        = "dense"
	Unstructured = "unstructured"
	TwoOfFour    = "2:4"
)

// Row describes the weights of one conv or dense layer.
type Row struct {
	Layer, Pattern string
	// Inputs is the input channels that one filter sees.
	Inputs, Weights, Zeros int
	// Centres is how many values the weights share, or zero if they do not.
	Centres int
	// Obstacle says why the layer would not run on sparse tensor cores, and is empty if it would.
	Obstacle string
}

// Describe returns a row for each conv and dense layer of a valid model of any kind.
func Describe(m *model.Model) (rows []Row) {
	for _, name := range m.FilterLayers() {
		l, w := m.Layer(name), m.Weights[name+model.Weight]
		row := Row{Layer: name, Pattern: Dense, Inputs: w.Shape[1], Weights: w.Len(), Zeros: w.Zeros(), Obstacle: "it is not 2:4"}
		switch mask := m.Weights[name+model.Mask]; {
		case l.Masked && isTwoOfFour(mask):
			row.Pattern, row.Obstacle = TwoOfFour, offCores(l, w)
		case l.Masked && slices.Contains(mask.I8, 0):
			row.Pattern = Unstructured
		}
		if row.Inputs%4 != 0 {
			row.Obstacle = indivisible(l, w)
		}
		if l.Shared != 0 {
			row.Centres = len(w.Distinct())
		}
		rows = append(rows, row)
	}
	return rows
}
