package cells

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"pith/backend/internal/model"
	"pith/backend/internal/zoo"
)

// A user's architecture is a function that is called once, on a stand-in for the image. Each nn call and each operator
// adds a layer to a graph and works out its shape there and then, so a mistake fails on its own line.

// sketch is the graph of one call of build_model.
type sketch struct {
	*zoo.Graph
	// counts holds the last number given to each stem of a name, such as 2 for conv2.
	counts map[string]int
	// finished says that the function has returned.
	finished bool
}

// activation is the image, or the output of a layer, while a model is built.
type activation struct {
	zoo.Value
	sketch *sketch
}

// activationObject gives an activation its operators.
type activationObject struct{ object }

var activationKind = instance[*activation]("the x of an architecture's function, or a layer's output")

func (s *Session) activationValue(x *activation, err error) (starlark.Value, error) {
	if err != nil {
		return nil, err
	}
	return activationObject{object{x, s}}, nil
}

func (x *activation) String() string {
	return fmt.Sprintf("<activation %s %v>", x.Name, &x.Value.Value)
}

func (x *activation) class() class {
	return class{
		name: "activation",
		help: "The image, or the output of a layer, inside the function that `build_model` is given. It has a shape but no numbers. " +
			"`+`, `-`, `*` and `/` join it with a number or with another activation, in which a side of 1 is repeated.",
		attributes: []attribute{{"shape", "Its (channels, height, width), or (length,) once it is flat.", func() any {
			if x.Flat {
				return toTuple(x.Shape.C)
			}
			return toTuple(x.Shape.C, x.Shape.H, x.Shape.W)
		}}},
	}
}

// addLayer adds a layer to the graph of its inputs. One with no name gets the stem and the next number.
func addLayer(stem string, l model.Layer, inputs ...*activation) (*activation, error) {
	s, values := inputs[0].sketch, make([]zoo.Value, len(inputs))
	for i, x := range inputs {
		if x.sketch.finished {
			return nil, fmt.Errorf("%v belongs to a model that is already built; use only values that come from this function's x", x)
		} else if x.sketch != s {
			return nil, fmt.Errorf("%v and %v belong to different calls of build_model", inputs[0], x)
		}
		values[i] = x.Value
	}
	for numbered := l.Name == ""; numbered && (l.Name == "" || s.Has(l.Name)); {
		s.counts[stem]++
		l.Name = fmt.Sprint(stem, s.counts[stem])
	}
	out, err := s.Add(l, values...)
	if errors.Is(err, model.ErrTooSmall) {
		err = fmt.Errorf("%w, more padding, or fewer strides before it", err)
	}
	return &activation{out, s}, err
}

// flat returns the activation as a list.
func (x *activation) flat() (*activation, error) {
	if x.Flat {
		return x, nil
	}
	return addLayer("flatten", model.Layer{Kind: model.Flatten}, x)
}

// asMap returns a flat activation as a map of one pixel.
func (x *activation) asMap() (*activation, error) {
	if !x.Flat {
		return x, nil
	}
	return addLayer("unflatten", model.Layer{Kind: model.Rearrange, To: x.Shape}, x)
}

func (x *activation) apply(stem, function string, alpha, beta float64) (*activation, error) {
	return addLayer(stem, model.Layer{Kind: model.Apply, Function: model.Function{Name: function, Alpha: float32(alpha), Beta: float32(beta)}}, x)
}

var layerOperators = map[syntax.Token]string{syntax.PLUS: "add", syntax.MINUS: "sub", syntax.STAR: "mul", syntax.SLASH: "div"}

func (o activationObject) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	x, operator := o.subject.(*activation), layerOperators[op]
	if y, ok := activationKind.convert(other); ok && operator != "" {
		return o.session.activationValue(x.join(operator, y.(*activation))) // Starlark asks the left side first
	}
	if _, numeric := starlark.AsFloat(other); !numeric || operator == "" {
		return nil, nil // Starlark then says that there is no such operation.
	}
	n, err := anyNumber.check("what an activation is joined with", other)
	if err != nil {
		return nil, err
	}
	return o.session.activationValue(x.joinNumber(operator, n.(float64), side == starlark.Right))
}

func (o activationObject) Unary(op syntax.Token) (starlark.Value, error) {
	switch op {
	case syntax.PLUS:
		return o, nil
	case syntax.MINUS:
		return o.session.activationValue(o.subject.(*activation).apply("negate", "line", -1, 0))
	}
	return nil, nil
}

// join applies an operator to two activations. Beside a map, a flat one holds a number for each channel.
func (x *activation) join(operator string, y *activation) (_ *activation, err error) {
	if x.Flat != y.Flat {
		if x, err = x.asMap(); err == nil {
			y, err = y.asMap()
		}
		if err != nil {
			return nil, err
		}
	}
	l := model.Layer{Kind: model.Arithmetic, Operator: operator}
	if operator == "add" && x.Shape == y.Shape {
		l = model.Layer{Kind: model.Add}
	}
	return addLayer(operator, l, x, y)
}

// joinNumber applies an operator to an activation and a number, which comes first if so stated.
func (x *activation) joinNumber(operator string, n float64, first bool) (_ *activation, err error) {
	slope, offset := n, 0.0
	switch {
	case operator == "add":
		slope, offset = 1, n
	case operator == "sub" && first:
		slope, offset = -1, n
	case operator == "sub":
		slope, offset = 1, -n
	case operator == "div" && first:
		if x, err = x.apply("inverse", "power", -1, 0); err != nil {
			return nil, err
		}
	case operator == "div":
		if slope = 1 / n; model.NotFinite(float32(slope)) {
			return nil, fmt.Errorf("cannot divide an activation by %g", n)
		}
	}
	return x.apply(operator, "line", slope, offset)
}

// trace calls an architecture's function, and returns the model that it describes, with notes.
func (c *cell) trace(f *starlark.Function, o zoo.Options) (*model.Model, []string, error) {
	s, name := &sketch{Graph: zoo.NewGraph(o.Input.Shape), counts: map[string]int{}}, f.Name()
	defer func() { s.finished = true }()
	result, err := starlark.Call(c.thread, f, starlark.Tuple{activationObject{object{&activation{s.Image, s}, c.Session}}}, nil)
	if err != nil {
		return nil, nil, err
	}
	ending := fmt.Sprintf("end it with: return nn.dense(x, %d)", o.Outputs)
	converted, _ := activationKind.convert(result)
	logits, _ := converted.(*activation)
	switch {
	case logits == nil:
		return nil, nil, fmt.Errorf("%s must return the logits, not %s; %s", name, brief(result), ending)
	case logits.sketch != s:
		return nil, nil, fmt.Errorf("%s returns %v, which belongs to another call of build_model", name, logits)
	case logits.Shape != model.Shape{C: o.Outputs, H: 1, W: 1}:
		return nil, nil, fmt.Errorf("%s returns the shape %v, but the data has %d classes; %s", name, &logits.Value.Value, o.Outputs, ending)
	}
	if logits, err = logits.flat(); err != nil {
		return nil, nil, err
	}
	if name == "lambda" {
		name = "custom"
	}
	return s.Finish(name, logits.Value, o)
}
