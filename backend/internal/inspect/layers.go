// Package inspect works out what the views of a model show: its layers with their costs (layers.go), how two models
// differ (align.go, diff.go), how its weights and its values are spread (spread.go), and pictures of its filters, its
// feature maps and its masks (pictures.go). It only reads models. What needs a device is returned as a job.
package inspect

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/backend/internal/sparse"
	"pith/internal/graph"
	"pith/kernels"
)

// Layers describes the image and then each layer of a valid model.
func Layers(m *model.Model) []graph.Layer {
	values, _ := m.Values() // a valid model has them
	costs, _ := m.Costs()
	figures := func(name, op string) graph.Figures {
		f, v := graph.Absent(), values[name]
		f.Op, f.Output, f.Activation = op, ShapeText(v.Shape, v.Flat), float64(v.Shape.Len())
		if v.Grid == nil {
			f.Activation *= float64(kernels.F32.Size())
		}
		return f
	}
	layers := []graph.Layer{{Name: model.InputName, Kind: graph.KindInput, Figures: figures(model.InputName, "image")}}
	layers[0].Settings = strings.TrimSuffix(fmt.Sprintf("%s, mean %.4g, std %.4g, %s", m.Input.Color, m.Input.Mean, m.Input.Std, gridText(m.Input.Grid)), ", ")
	rows := map[string]int{model.InputName: 0}
	for i := range m.Layers {
		l := &m.Layers[i]
		in := values[l.Inputs[0]].Shape
		row := graph.Layer{Name: l.Name, Kind: string(l.Kind), Figures: figures(l.Name, opText(l, in))}
		for _, input := range l.Inputs {
			row.Inputs = append(row.Inputs, rows[input])
		}
		row.Settings, row.Params, row.MACs, row.Bytes = settingsText(m, l), float64(costs[i].Params), float64(costs[i].MACs), float64(bytesOf(l, in))
		if w := m.Weights[l.Name+model.Weight]; l.HasFilters() {
			row.Format, row.Pattern, row.Zeros = formatText(l), patternOf(m, l), 100*float64(w.Zeros())/float64(w.Len())
		}
		rows[l.Name], layers = len(layers), append(layers, row)
	}
	return layers
}

// Timed returns layers with the time of the ops that came from each. The ops that belong to no layer count for the
// image if they come first, and get rows at the end if not, so that the times add up to that of all the ops.
func Timed(layers []graph.Layer, ops []runner.TimedOp) []graph.Layer {
	layers = slices.Clone(layers)
	rows := map[string]int{}
	for row, l := range layers {
		rows[l.Name] = row
	}
	for _, op := range ops {
		if _, known := rows[op.Layer]; !known && op.Layer != ops[0].Layer {
			step := graph.Layer{Name: op.Layer, Kind: graph.KindStep, Inputs: []int{len(layers) - 1}, Figures: graph.Absent()}
			step.Op = strings.Trim(op.Layer, "()")
			rows[op.Layer], layers = len(layers), append(layers, step)
		}
		ms := &layers[rows[op.Layer]].Milliseconds
		if math.IsNaN(*ms) {
			*ms = 0
		}
		*ms += op.Milliseconds
	}
	return layers
}

// bytesOf returns the size of a layer's tensors, less its mask and its range, which only training needs. Integer and
// shared weights take what they take in an ONNX file: half a byte up to 4 bits, and else a byte.
func bytesOf(l *model.Layer, in model.Shape) (bytes int) {
	packed := func(count, bits int) int {
		if bits <= 4 {
			return (count + 1) / 2
		}
		return count
	}
	for _, p := range l.Params(in) {
		switch t := kernels.NewTensor(p.Type, p.Shape...); {
		case l.Kind == model.Quantizer, p.Name == l.Name+model.Mask:
		case p.Name == l.Name+model.Weight && l.Integer:
			bytes += packed(t.Len(), l.Width())
		case p.Name == l.Name+model.Weight && l.Shared != 0:
			bytes += packed(t.Len(), l.Shared) + kernels.F32.Size()<<l.Shared
		default:
			bytes += t.Bytes()
		}
	}
	return bytes
}

func formatText(l *model.Layer) string {
	switch {
	case l.Integer:
		return fmt.Sprint("int", l.Width())
	case l.Rule != "":
		return fmt.Sprint("fake", l.Width())
	case l.Shared != 0:
		return fmt.Sprint("shared", l.Shared)
	}
	return graph.Float
}

// patternOf names the pattern of a layer's mask, and is empty if it has none.
func patternOf(m *model.Model, l *model.Layer) string {
	if !l.Masked {
		return ""
	}
	alone := *l
	alone.Shared = 0 // Counting the centres would sort the weights.
	if pattern := sparse.Describe(&model.Model{Layers: []model.Layer{alone}, Weights: m.Weights})[0].Pattern; pattern != sparse.Dense {
		return pattern
	}
	return ""
}

// ShapeText writes a shape as in "64×56×56", or only the length of a flat one.
func ShapeText(s model.Shape, flat bool) string {
	if flat {
		return fmt.Sprint(s.C)
	}
	return fmt.Sprintf("%d×%d×%d", s.C, s.H, s.W)
}

// opText says in a few words what a layer does.
func opText(l *model.Layer, in model.Shape) string {
	text := strings.ReplaceAll(string(l.Kind), "_", " ")
	switch f := l.Function; {
	case l.Kind == model.Conv && l.Groups > 1 && l.Groups == in.C:
		text = "depthwise"
	case l.Kind == model.Apply && f == model.Function{Name: "clip", Beta: 6}:
		text = "relu6"
	case l.Kind == model.Apply:
		text = strings.ReplaceAll(f.Name, "_", " ")
	case l.Kind == model.Arithmetic:
		text = l.Operator
	case l.Kind == model.Reduce:
		text = l.Operator + " over " + l.Axes
	case l.Kind == model.Quantizer && l.Watch:
		text = "watch"
	case l.Kind == model.Quantizer:
		text = fmt.Sprint("q", l.Width())
	}
	if w := l.Window; w.Size[0] > 0 {
		if text += fmt.Sprintf(" %d×%d", w.Size[0], w.Size[1]); w.Stride != [2]int{1, 1} {
			text += " /" + sidesText(w.Stride[:]...)
		}
	}
	return text
}

// settingsText says what opText leaves out.
func settingsText(m *model.Model, l *model.Layer) string {
	var words []string
	say := func(applies bool, format string, args ...any) {
		if applies {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	w := l.Window
	say(w.Pad != [4]int{}, "padding %s", sidesText(w.Pad[:]...))
	say(w.Gap != [2]int{}, "dilation %s", sidesText(w.Gap[0]+1, w.Gap[1]+1))
	say(l.Groups > 1, "%d groups", l.Groups)
	say(l.Cosine, "cosine")
	say(l.Kind == model.Dropout, "rate %g", l.Rate)
	say(l.Kind == model.Pad, "%s padding", l.Padding.Mode)
	say(l.Constant != nil, "with a constant")
	say(l.Function.Alpha != 0 || l.Function.Beta != 0, "with %.4g and %.4g", l.Function.Alpha, l.Function.Beta)
	say(l.Loss > 0, "auxiliary head")
	say(l.ReLU, "ends in a ReLU")
	say(l.Rule != "", "%s", l.Rule)
	say(l.Grid != nil, "%s", gridText(l.Grid))
	if l.Kind == model.Quantizer {
		say(m.Observed(l), "range ±%.4g", m.Weights[l.Name+model.RangeState].F32[model.RangeScale])
		say(!m.Observed(l), "never observed")
	}
	return strings.Join(words, ", ")
}

func gridText(g *model.Grid) string {
	if g == nil {
		return ""
	}
	r := gridRange(g)
	return fmt.Sprintf("int8 output from %.4g to %.4g", r.Low, r.High)
}

// sidesText writes one number for sides that are all the same.
func sidesText(sides ...int) string {
	if slices.Min(sides) == slices.Max(sides) {
		sides = sides[:1]
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(sides), "[]"), " ", ",")
}
