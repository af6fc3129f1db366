package cells

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"pith/backend/internal/model"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/zoo"
)

func loadModelFunction() *function {
	source := forNow(kind{wants: "the path of a .safetensors file", convert: func(v starlark.Value) (any, bool) {
		path, _ := starlark.AsString(v)
		return path, strings.HasSuffix(strings.ToLower(path), ".safetensors") && !strings.HasPrefix(path, "hf:")
	}})
	return &function{
		name: "load_model",
		help: "Returns the model in a file that `export` wrote, or with `arch`, the one whose weights a file holds under PyTorch's names. " +
			"The options replace what the file says. If nothing states a mean and deviation, pixels are only divided by 255, and a note says so.",
		params: []parameter{{"source", source, "The file."}},
		options: []parameter{
			{"arch=None", optional(archKind()), "The architecture of a file that holds only weights."},
			{"classes=None", optional(listOf("a list of names", text(""), 1)), "The names of the outputs, in order."},
			{"head_for=None", optional(dataKind), "Replaces the last layer with a fresh one for this data's classes."},
			{"mean=None", optional(listOf("a list of numbers", anyNumber, 1)), "One for each channel, on the scale of 0 to 1."},
			{"std=None", optional(listOf("a list of numbers above 0", positive, 1)), "Likewise."},
			{`color="rgb"`, oneOf("rgb", "bgr"), "The order of the channels that the weights expect."},
			{"size=None", optional(sizeKind), "The size of the input. By default the file's, or the architecture's usual one."},
			{"resize=None", optional(resizeKind), "How a picture of another size is fitted. By default the file's way, or `crop`."},
		},
		run: runLoadModel,
	}
}

func runLoadModel(c *cell, a arguments) (any, error) {
	path, classes, headFor := get[string](a, "source"), getList[string](a, "classes"), get[*dataValue](a, "head_for")
	if classes != nil && headFor != nil {
		return nil, errors.New("classes names the file's outputs and head_for replaces them, so give only one")
	} else if len(slices.Compact(slices.Sorted(slices.Values(classes)))) < len(classes) {
		return nil, errors.New("classes must not repeat a name, because classes match by name")
	}
	file, err := c.readFile(path)
	if err != nil {
		return nil, err
	}
	m, err := safetensors.DecodeModel(file)
	switch arch := get[string](a, "arch"); {
	case errors.Is(err, safetensors.ErrNoGraph) && arch != "":
		m, err = adopt(c, a, file)
	case err == nil:
		m.Input = chosenInput(a, m.Input)
		if arch != "" && arch != m.Arch {
			c.note("load_model: arch is not used, because %s holds its own graph (%s)", path, m.Arch)
		}
	}
	if err == nil && headFor != nil {
		m, err = zoo.NewHead(m, headFor.Classes, len(headFor.Classes), 0)
	}
	if err == nil {
		if classes != nil {
			m.Classes = classes
		}
		err = m.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return newModel(m, m, a.String()), nil
}

// adopt builds the architecture that the call names around a file of weights.
func adopt(c *cell, a arguments, file []byte) (*model.Model, error) {
	arch := get[string](a, "arch")
	tensors, _, err := safetensors.Decode(file)
	if err != nil {
		return nil, err
	}
	shape, err := zoo.InputShape(arch, tensors)
	if err != nil {
		return nil, err
	}
	input := chosenInput(a, model.Input{
		Shape: shape, Resize: "crop", Color: "rgb", Mean: make([]float32, shape.C), Std: slices.Repeat([]float32{1}, shape.C),
	})
	switch {
	case a.isNone("mean") && a.isNone("std"):
		c.note("load_model: the file states no mean and std, so pixels are only divided by 255; give those it was trained with as mean= and std=")
	case a.isNone("mean") || a.isNone("std"):
		c.note("load_model: only one of mean and std is given, so they are %v and %v", input.Mean, input.Std)
	}
	if a.isNone("size") {
		c.note("load_model: the file states no size, so the model takes the shape %v; choose another with size=", shape)
	}
	return zoo.Adopt(arch, input, tensors)
}

// chosenInput returns the preprocessing with whatever the call of load_model chose in its place.
func chosenInput(a arguments, in model.Input) model.Input {
	for name, list := range map[string]*[]float32{"mean": &in.Mean, "std": &in.Std} {
		if !a.isNone(name) {
			*list = nil
			for _, x := range getList[float64](a, name) {
				*list = append(*list, float32(x))
			}
		}
	}
	if a.given.Has("color") {
		in.Color = get[string](a, "color")
	}
	if !a.isNone("size") {
		size := getSize(a)
		in.Shape.H, in.Shape.W = size[0], size[1]
	}
	if !a.isNone("resize") {
		in.Resize = get[string](a, "resize")
	}
	return in
}
