package engine

import (
	"fmt"
	"slices"

	"pith/backend/internal/model"
	"pith/kernels"
)

// Teacher is a model whose answers a Trainer's model learns beside the labels. For a student's logits s and a teacher's
// t, at the temperature τ, the loss that is followed is
//
//	(1 - Weight)·cross-entropy(s, label) + Weight·τ²·KL(softmax(t/τ) ‖ softmax(s/τ))
//
// The loss that is logged stays the cross-entropy alone, so it can be compared with that of validation.
type Teacher struct {
	// Model is valid, and of any kind. It runs as in inference, on the student's own batch.
	Model *model.Model
	// Outputs holds the teacher's output for each of the student's.
	Outputs             []int32
	Temperature, Weight float32
}

// Suits fails if the teacher cannot be shown the images that a student takes.
func (t *Teacher) Suits(student *model.Model) error {
	own, given := t.Model.Input.Shape, student.Input.Shape
	if own.H != given.H || own.W != given.W || own.C != given.C && own.C*given.C != 3 {
		return fmt.Errorf("teacher takes images of the shape %v, but the model takes %v, and both must see the same batch; "+
			"build the model at the teacher's size, or load the teacher with size= and fine-tune it", own, given)
	}
	if outputs := int32(t.Model.Outputs()); len(t.Outputs) != student.Outputs() || slices.Min(t.Outputs) < 0 || slices.Max(t.Outputs) >= outputs {
		return fmt.Errorf("teacher's %d outputs do not cover the model's %d", outputs, student.Outputs())
	}
	return nil
}

// taking returns a model that gives m's logits from an image that was prepared for another input. Colours and their
// standardising are linear, so a 1×1 convolution in front makes up for any difference in them.
func taking(given model.Input, m *model.Model) *model.Model {
	own := m.Input
	if slices.Equal(own.Mean, given.Mean) && slices.Equal(own.Std, given.Std) && own.Color == given.Color && own.Grid == nil {
		return m
	}
	w, b := model.Floats(own.Shape.C, given.Shape.C, 1, 1), model.Floats(own.Shape.C)
	for to := range own.Shape.C {
		b.F32[to] = -own.Mean[to] / own.Std[to]
		for from := range given.Shape.C {
			share := colorShare(given, from, own, to)
			w.F32[to*given.Shape.C+from] = share * given.Std[from] / own.Std[to]
			b.F32[to] += share * given.Mean[from] / own.Std[to]
		}
	}
	name := "teacher's input"
	for m.Layer(name) != nil {
		name += "'"
	}
	m = m.Clone()
	for _, l := range m.Layers {
		for i := range l.Inputs {
			if l.Inputs[i] == model.InputName {
				l.Inputs[i] = name
			}
		}
	}
	m.Input, m.Weights[name+model.Weight], m.Weights[name+model.Bias] = given, w, b
	m.Layers = slices.Insert(m.Layers, 0, model.Layer{
		Name: name, Kind: model.Conv, Inputs: []string{model.InputName}, Channels: own.Shape.C, Groups: 1, Window: model.Square(1, 1, 0), Bias: true, Grid: own.Grid,
	})
	return m
}

// colorShare returns how much of a channel of one input goes into a channel of another.
func colorShare(given model.Input, from int, own model.Input, to int) float32 {
	if own.Shape.C == 1 {
		return kernels.Luma(given.Shape.C, given.Color == "bgr")[from]
	}
	if own.Shape.C == 3 && own.Color != given.Color {
		to = 2 - to
	}
	if from == to || given.Shape.C == 1 {
		return 1
	}
	return 0
}

// addTeacher makes the teacher's weights constants of the step.
func (t *Trainer) addTeacher() (err error) {
	o, precision := t.options.Teacher, t.precision
	if o == nil {
		return nil
	} else if err := o.Suits(t.model); err != nil {
		return err
	}
	m := taking(t.model.Input, model.ForInference(o.Model))
	if m.Quantized() {
		precision = kernels.FP32
	}
	if t.teacher, err = newMachine(t.device, m, t.images, precision, 1); err != nil {
		return err
	}
	for i := range m.Layers {
		for _, operand := range t.teacher.layout.operands(&m.Layers[i]) {
			t.teacher.addConstant(&m.Layers[i], operand)
		}
	}
	starts := make([]int32, len(o.Outputs)+1)
	for i := range starts {
		starts[i] = int32(i)
	}
	t.taught = routing{t.statics.constant(integers(starts)), t.statics.constant(integers(o.Outputs))}
	return nil
}

// ask returns the ops that compute the teacher's softened answers (N,1,1,classes) to a gathered batch. They come before
// all of the student's, so the two share their memory.
func (t *Trainer) ask(x *kernels.Tensor) (ops []kernels.Op, answers *kernels.Tensor) {
	c, batch := t.teacher, x.Shape[0]
	g := newGraph()
	in := g.convert(g.leaf(x), c.precision.DType())
	if shape := c.layout.shape(model.InputName, batch); !slices.Equal(shape, x.Shape) {
		in = g.concat(shape, 0, []kernels.Part{{Count: c.model.Input.Shape.C}}, in)
	}
	f := c.forward(g.tensor(in), share{})
	logits := f.route([]int{batch, 1, 1, len(t.options.Teacher.Outputs)}, f.convert(f.values[c.model.Output()], kernels.F32), t.taught, nil)
	soft := f.softmax(t.options.Teacher.Temperature, logits)
	return slices.Concat(g.lower(in), f.lower(soft)), f.tensor(soft)
}

// softmax returns the probabilities of each image's logits, divided by a temperature.
func (g *graph) softmax(temperature float32, logits node) node {
	each := []int{g.shape(logits)[0], 1, 1, 1}
	lowered := g.combine(kernels.Minus, logits, g.reduce(kernels.Larger, 1, each, logits))
	powers := g.function(kernels.Function{Kind: kernels.Exp}, g.times(1/temperature, lowered))
	return g.combine(kernels.Over, powers, g.reduce(kernels.Plus, 1, each, powers))
}

// distil returns a copy of the student's logits, on whose way back the gradient of the labels' loss is mixed with that
// of the teacher's. The latter is τ·(softmax(s/τ) - answers) for each image, and is multiplied by any loss scale and by
// the rank's weight too.
func (f *forward) distil(o *Teacher, answers, scale, logits node) node {
	g := f.graph
	return g.apply(op{
		name: "distil",
		kernel: func(in tensors, y *kernels.Tensor) kernels.Op {
			return &kernels.Map{Function: kernels.Function{Kind: kernels.Line, Alpha: 1}, X: in[0], Y: y}
		},
		wrt: 1,
		gradients: func(_ []node, y, dy node) []node {
			classes := []kernels.Part{{Count: len(o.Outputs)}}
			own := g.softmax(o.Temperature, g.concat(g.shape(answers), 0, classes, g.convert(y, kernels.F32)))
			soft := g.times(f.share.lossWeight()*o.Weight*o.Temperature/float32(g.shape(y)[0]), g.combine(kernels.Minus, own, answers))
			if scale != nil {
				soft = g.combine(kernels.Times, soft, scale)
			}
			sum := g.add(g.times(1-o.Weight, g.convert(dy, kernels.F32)), g.concat(g.shape(y), 0, classes, soft))
			return []node{g.convert(sum, g.tensor(y).Type)}
		},
	}, g.like(logits), logits)
}
