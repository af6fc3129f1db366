package pretrained

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/hub"
	"pith/backend/internal/hub/hubtest"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/onnx"
	"pith/backend/internal/runner"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/testenv"
	"pith/kernels/cpu"
)

// saved returns a model's tensors as a file, with their names changed by pairs of a pattern and its replacement.
func saved(t *testing.T, m *model.Model, changes ...string) []byte {
	tensors := map[string]*model.Tensor{}
	for name, tensor := range m.Weights {
		for change := range slices.Chunk(changes, 2) {
			name = regexp.MustCompile(change[0]).ReplaceAllString(name, change[1])
		}
		tensors[name] = tensor
	}
	file, err := safetensors.Encode(tensors, nil)
	check(t, err)
	return file
}

const timmConfig = `{"architecture": "resnet18", "label_names": ["crane", "owl", "crane"], "pretrained_cfg": {"input_size": [3, 64, 48],
	"interpolation": "bicubic", "crop_pct": 0.95, "crop_mode": "center", "mean": [0.1, 0.2, 0.3], "std": [0.4, 0.5, 0.6]},
	"global_pool": "avg", "model_args": {"num_classes": 3, "in_chans": 3, "global_pool": "avg"}}`

var timmStates = model.Input{
	Shape: model.Shape{C: 3, H: 64, W: 48}, Resize: "crop", Crop: 0.95, Filter: "bicubic", Color: "rgb",
	Mean: []float32{0.1, 0.2, 0.3}, Std: []float32{0.4, 0.5, 0.6},
}

func TestRepositoriesOfWeights(t *testing.T) {
	d, h, want := newDesk(t), hubtest.Start(t), narrow(t, "resnet18", 64, 2, 3, 4, 5)
	commit := h.Push("timm/net", hubtest.Files{"config.json": []byte(timmConfig), "model.safetensors": saved(t, want), "model.onnx": nil})
	m, notes := d.load(Request{Source: "hf:timm/net"})
	same(t, "timm", []any{m.Input, m.Classes, m.Weights, notes},
		[]any{timmStates, []string{"crane", "owl", "crane (2)"}, want.Weights, "hf:timm/net is read at the commit " + commit})

	d.write("copy/config.json", []byte(timmConfig))
	d.write("copy/model.safetensors", saved(t, want))
	for _, source := range []string{"copy", "hf:timm/net/model.safetensors@" + commit} {
		again, notes := d.load(Request{Source: source})
		same(t, source, []any{again.Hash(), notes}, []any{m.Hash(), ""})
	}
	m, _ = d.load(Request{Source: "copy", Chosen: model.Input{Shape: model.Shape{H: 32, W: 32}, Std: []float32{1, 1, 1}}})
	same(t, "the user's choices", []any{m.Input.Shape.W, m.Input.Std[0], m.Input.Mean}, []any{32, float32(1), timmStates.Mean})

	h.Push("transformers/net", hubtest.Files{
		"config.json": []byte(`{"model_type": "resnet", "layer_type": "basic", "depths": [2, 2, 2, 2], "hidden_act": "relu",
			"id2label": {"2": "c", "0": "a", "1": "b"}}`),
		"preprocessor_config.json": []byte(`{"size": {"shortest_edge": 96}, "crop_pct": 0.875, "resample": 3, "image_mean": [0, 0, 0], "image_std": [1, 1, 1]}`),
		"model.safetensors": saved(t, want, `^conv1`, "resnet.embedder.embedder.convolution", `^bn1`, "resnet.embedder.embedder.normalization",
			`^fc`, "classifier.1", `^layer1`, "@0", `^layer2`, "@1", `^layer3`, "@2", `^layer4`, "@3", `@(\d)`, "resnet.encoder.stages.$1.layers",
			`conv1`, "layer.0.convolution", `conv2`, "layer.1.convolution", `bn1`, "layer.0.normalization", `bn2`, "layer.1.normalization",
			`downsample.0`, "shortcut.convolution", `downsample.1`, "shortcut.normalization"),
	})
	m, _ = d.load(Request{Source: "hf:transformers/net"})
	same(t, "transformers", []any{m.Input.Shape.H, m.Input.Filter, m.Classes, m.Weights}, []any{96, "bicubic", []string{"a", "b", "c"}, want.Weights})

	for config, message := range map[string]string{
		`{"model_type": "vit"}`: "vit, is not in the zoo",
		`{"architecture": "resnet18", "model_args": {"act_layer": "silu"}}`:                                          "changes resnet18 by act_layer",
		`{"model_type": "resnet", "layer_type": "basic", "depths": [2, 2, 2, 2], "downsample_in_first_stage": true}`: "differs from the zoo's",
		`{}`: "arch=", `{`: "cannot read config.json",
	} {
		d.write("copy/config.json", []byte(config))
		d.refuses(Request{Source: "copy"}, message)
	}
	h.Push("old/net", hubtest.Files{"pytorch_model.bin": nil})
	d.refuses(Request{Source: "hf:old/net"}, "hf:old/net: it holds no .safetensors or .onnx file")
	d.refuses(Request{Source: "hf:net"}, `"net" is not the name of a repository`)
}

func TestRepositoriesOfONNXFiles(t *testing.T) {
	d, h := newDesk(t), hubtest.Start(t)
	ours, err := onnx.Export(narrow(t, "lenet", 16, 2, 2, 2, 2))
	check(t, err)
	theirs := bytes.Replace(ours, []byte("pith.format"), []byte("some.format"), 1)
	h.Push("onnx/net", hubtest.Files{
		"config.json":              []byte(`{"model_type": "efficientnet", "id2label": {"0": "a", "1": "b", "2": "c"}}`),
		"preprocessor_config.json": []byte(`{"size": 20, "crop_size": 16, "do_normalize": false, "do_rescale": false, "do_flip_channel_order": true}`),
		"onnx/model.onnx":          theirs, "onnx/other.onnx": ours, "model.safetensors": nil,
	})
	m, _ := d.load(Request{Source: "hf:onnx/net"})
	want := model.Input{Shape: model.Shape{C: 3, H: 16, W: 16}, Resize: "crop", Crop: 0.8, Color: "bgr", Mean: make([]float32, 3), Std: slices.Repeat([]float32{1.0 / 255}, 3)}
	same(t, "the repository's settings", []any{m.Input, m.Classes}, []any{want, []string{"a", "b", "c"}})
	m, _ = d.load(Request{Source: "hf:onnx/net/onnx/other.onnx"})
	same(t, "the file's own settings", m.Input, modeltest.Input(3, 16, 16))

	h.Push("onnx/two", hubtest.Files{"a.onnx": ours, "b.onnx": ours})
	d.refuses(Request{Source: "hf:onnx/two"}, "add one to the source, after a slash: a.onnx, b.onnx")
	d.refuses(Request{Source: "hf:onnx/two/c.onnx"}, "has no file c.onnx")
}

// TestPublishedModels downloads 165 MB into the user's cache, the first time.
func TestPublishedModels(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads three models")
	}
	const timm, mobile, transformers = "timm/resnet18.a1_in1k", "timm/mobilenetv2_100.ra_in1k", "microsoft/resnet-50"
	d, python := newDesk(t), testenv.Python(t, "timm")
	models := map[string]*model.Model{}
	for _, name := range []string{timm, mobile, transformers} {
		m, _, err := d.try(Request{Source: "hf:" + name})
		if errors.Is(err, hub.ErrUnreachable) || err != nil && strings.Contains(err.Error(), "offline") {
			testenv.Missing(t, "needs the Hugging Face Hub: %v", err)
		}
		check(t, err)
		models[name] = m
	}
	m := models[transformers]
	same(t, transformers, []any{m.Arch, m.Classes[1], m.Input.Crop, m.Input.Filter}, []any{"resnet50", "goldfish, Carassius auratus", float32(0.875), "bicubic"})

	var want map[string][]float32
	t.Setenv("HF_HUB_OFFLINE", "1")
	check(t, json.Unmarshal(testenv.Run(t, python, "testdata/peers.py", d.folder, timm, mobile), &want))
	file, err := os.ReadFile(filepath.Join(d.folder, "picture.png"))
	check(t, err)
	device := runner.Local(cpu.New(cpu.Options{}))
	defer device.Close()
	for _, name := range []string{timm, mobile} {
		images, err := data.ReadImage(file, models[name].Input)
		check(t, err)
		logits, err := runner.Do(t.Context(), device, runner.Predict{Model: models[name], Images: images, Batch: 1}, nil)
		check(t, err)
		if distance := modeltest.Distance(logits.F32, want[name], 0); distance > 1e-5 {
			t.Errorf("%s: the logits are %.1e from timm's", name, distance)
		}
	}
}
