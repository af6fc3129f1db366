package cells

import (
	"errors"
	"fmt"
	"slices"

	"pith/backend/internal/hub"
	"pith/backend/internal/model"
	"pith/backend/internal/pretrained"
	"pith/backend/internal/runner"
	"pith/backend/internal/zoo"
)

func loadModelFunction() *function {
	return &function{
		name: "load_model",
		help: "Returns a model that `export` wrote (but not as `.tflite`), an ONNX classifier, or a model from the Hugging Face Hub. With `arch`, it returns the one " +
			"whose weights a `.safetensors` file holds under PyTorch's names, or a OneFlow snapshot under Dubhe's. " +
			"The options replace what the source says. If nothing states a mean and deviation, pixels are only divided by 255, and a note says so.",
		params: []parameter{{"source", text("a path or hf:OWNER/NAME"), "A `.safetensors`, `.onnx` or `.onnx.gz` file, the folder of a snapshot or of a repository, " +
			"or `hf:OWNER/NAME`, which `/FILE` and then `@REVISION` may follow."}},
		options: []parameter{
			{"arch=None", optional(archKind()), "The architecture of a source that holds only weights."},
			{"classes=None", optional(listOf("a list of names", text(""), 1)), "The names of the outputs, in order."},
			{"head_for=None", optional(dataKind), "Replaces the last layer with a fresh one for this data's classes."},
			{"mean=None", optional(listOf("a list of numbers", anyNumber, 1)), "One for each channel, on the scale of 0 to 1."},
			{"std=None", optional(listOf("a list of numbers above 0", positive, 1)), "Likewise."},
			{`color="rgb"`, oneOf("rgb", "bgr"), "The order of the channels that the weights expect."},
			{"size=None", optional(sizeKind), "The size of the input. By default the source's, or the architecture's usual one."},
			{"resize=None", optional(resizeKind), "How a picture of another size is fitted. By default the source's way, or `crop`."},
		},
		run: runLoadModel,
	}
}

func runLoadModel(c *cell, a arguments) (any, error) {
	source, classes, headFor := get[string](a, "source"), getList[string](a, "classes"), get[*dataValue](a, "head_for")
	if classes != nil && headFor != nil {
		return nil, errors.New("classes names the file's outputs and head_for replaces them, so give only one")
	} else if len(slices.Compact(slices.Sorted(slices.Values(classes)))) < len(classes) {
		return nil, errors.New("classes must not repeat a name, because classes match by name")
	}
	progress := &bar{cell: c}
	defer progress.close()
	m, notes, err := pretrained.Load(c.ctx, pretrained.Request{
		Source: source, Arch: get[string](a, "arch"), Chosen: chosenInput(a), Resolve: c.config.Guard.Readable,
		Hub: hub.Options{Offline: c.Replay, Admit: c.config.Store.AdmitDownload, Progress: func(file string, done, total int64) {
			progress.label = "load_model: downloading " + file
			progress.report(runner.Event{Done: int(done >> 10), Total: int(total >> 10)})
		}},
	})
	if err != nil {
		return nil, err
	}
	c.notes("load_model", notes)
	if headFor != nil {
		m, err = zoo.NewHead(m, headFor.Classes, len(headFor.Classes), 0)
	} else if classes != nil {
		m.Classes = classes
		err = m.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return newModel(m, m, a.String()), nil
}

// chosenInput returns the preprocessing that a call of load_model chose, with zeros for the rest.
func chosenInput(a arguments) model.Input {
	in := model.Input{Resize: get[string](a, "resize")}
	for name, list := range map[string]*[]float32{"mean": &in.Mean, "std": &in.Std} {
		for _, x := range getList[float64](a, name) {
			*list = append(*list, float32(x))
		}
	}
	if a.given.Has("color") {
		in.Color = get[string](a, "color")
	}
	if !a.isNone("size") {
		size := getSize(a)
		in.Shape.H, in.Shape.W = size[0], size[1]
	}
	return in
}
