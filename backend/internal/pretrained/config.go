package pretrained

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pith/backend/internal/model"
	"pith/backend/internal/zoo"
)

// config is a repository's config.json, as timm or transformers writes it.
type config struct {
	Architecture string         `json:"architecture"`
	Arguments    map[string]any `json:"model_args"`
	Pool         string         `json:"global_pool"`
	Pretrained   timmInput      `json:"pretrained_cfg"`
	LabelNames   labels         `json:"label_names"`

	ModelType        string `json:"model_type"`
	LayerType        any    `json:"layer_type"`
	Depths           any    `json:"depths"`
	Activation       any    `json:"hidden_act"`
	EarlyStride      bool   `json:"downsample_in_bottleneck"`
	FirstStageStride bool   `json:"downsample_in_first_stage"`
	IDToLabel        labels `json:"id2label"`
}

// labels is a list of names, which a file may also give by their indices. A list of anything else names nothing.
type labels []string

// UnmarshalJSON implements json.Unmarshaler.
func (l *labels) UnmarshalJSON(text []byte) error {
	var byIndex map[string]string
	var list []string
	if json.Unmarshal(text, &list) == nil {
		*l = list
	} else if json.Unmarshal(text, &byIndex) == nil {
		for i := range len(byIndex) {
			*l = append(*l, byIndex[strconv.Itoa(i)])
		}
	}
	return nil
}

func (c config) classes() []string {
	for _, names := range []labels{c.LabelNames, c.IDToLabel} {
		if len(names) > 0 && !slices.Contains(names, "") && names[0] != "LABEL_0" { // transformers' stand-in for no name
			return names
		}
	}
	return nil
}

var (
	// timmNames gives the zoo's name where timm's differs.
	timmNames = map[string]string{"seresnext50_32x4d": "se_resnext50_32x4d", "mobilenetv2_100": "mobilenet_v2"}
	// transformersResNets gives the zoo's name for each kind of block and count of them.
	transformersResNets = map[string]string{
		"basic [2 2 2 2]": "resnet18", "basic [3 4 6 3]": "resnet34",
		"bottleneck [3 4 6 3]": "resnet50", "bottleneck [3 4 23 3]": "resnet101", "bottleneck [3 8 36 3]": "resnet152",
	}
)

// arch returns the zoo's name for the architecture, or why it has none. Both are empty if the file names none.
func (c config) arch() (string, error) {
	if c.ModelType == "resnet" && c.Architecture == "" {
		name := transformersResNets[fmt.Sprintf("%v %v", c.LayerType, c.Depths)]
		if name == "" || c.EarlyStride || c.FirstStageStride || c.Activation != nil && c.Activation != "relu" {
			return "", fmt.Errorf("its ResNet of %v blocks %v differs from the zoo's in its depths, strides or activation", c.LayerType, c.Depths)
		}
		return name, nil
	}
	name := cmp.Or(timmNames[c.Architecture], c.Architecture, c.ModelType)
	changes := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Arguments)), func(key string) bool {
		return key == "num_classes" || key == "in_chans" || c.Arguments[key] == "avg" || strings.HasPrefix(key, "drop_")
	})
	if c.Pool != "" && c.Pool != "avg" {
		changes = append(changes, "global_pool")
	}
	switch {
	case name == "":
		return "", nil
	case !slices.Contains(zoo.Names(), name):
		return "", fmt.Errorf("its architecture, %s, is not in the zoo", name)
	case len(changes) > 0:
		return "", fmt.Errorf("its config.json changes %s by %s", name, strings.Join(changes, ", "))
	}
	return name, nil
}

// timmInput is timm's description of a model's preprocessing.
type timmInput struct {
	Size          [3]int    `json:"input_size"`
	Interpolation string    `json:"interpolation"`
	Crop          float32   `json:"crop_pct"`
	Mode          string    `json:"crop_mode"`
	Mean          []float32 `json:"mean"`
	Std           []float32 `json:"std"`
}

func (t timmInput) input() model.Input {
	in := model.Input{
		Shape: model.Shape{H: t.Size[1], W: t.Size[2]}, Mean: t.Mean, Std: t.Std,
		Resize: map[string]string{"squash": "stretch", "border": "pad"}[t.Mode],
	}
	if in.Resize == "" {
		in.Crop = min(t.Crop, 1)
	}
	if t.Interpolation == "bicubic" {
		in.Filter = "bicubic"
	}
	return in
}

// processor is transformers' preprocessor_config.json.
type processor struct {
	Size       sides     `json:"size"`
	CropSize   sides     `json:"crop_size"`
	CenterCrop *bool     `json:"do_center_crop"`
	Crop       float32   `json:"crop_pct"`
	Resample   int       `json:"resample"`
	Rescale    *bool     `json:"do_rescale"`
	Normalize  *bool     `json:"do_normalize"`
	Mean       []float32 `json:"image_mean"`
	Std        []float32 `json:"image_std"`
	Flip       bool      `json:"do_flip_channel_order"`
}

// sides is a size, which older files give as one number.
type sides struct {
	Height   int `json:"height"`
	Width    int `json:"width"`
	Shortest int `json:"shortest_edge"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *sides) UnmarshalJSON(text []byte) error {
	type fields sides
	if json.Unmarshal(text, &s.Shortest) == nil {
		return nil
	}
	return json.Unmarshal(text, (*fields)(s))
}

func (s sides) shape() model.Shape {
	return model.Shape{H: cmp.Or(s.Height, s.Shortest), W: cmp.Or(s.Width, s.Shortest)}
}

func off(setting *bool) bool { return setting != nil && !*setting }

func (p processor) input() model.Input {
	const bicubic, uncropped = 3, 384 // Pillow's number for the filter, and the size from which crop_pct is ignored
	in := model.Input{Shape: p.Size.shape(), Mean: p.Mean, Std: p.Std}
	switch cropped := p.CropSize.shape(); {
	case in.Shape.H <= 0:
	case cropped.H > 0 && !off(p.CenterCrop):
		in.Shape, in.Crop = cropped, min(float32(cropped.H)/float32(in.Shape.H), 1)
	case p.Crop > 0 && in.Shape.H < uncropped:
		in.Crop = min(p.Crop, 1)
	default:
		in.Resize = "stretch"
	}
	if off(p.Normalize) {
		in.Mean, in.Std = []float32{0, 0, 0}, []float32{1, 1, 1}
	}
	for _, list := range [][]float32{in.Mean, in.Std} {
		for i := 0; off(p.Rescale) && i < len(list); i++ {
			list[i] /= 255
		}
	}
	if p.Resample == bicubic {
		in.Filter = "bicubic"
	}
	if p.Flip {
		in.Color = "bgr"
	}
	return in
}
