package pretrained

import (
	"encoding/json"
	"slices"
	"testing"

	"pith/backend/internal/zoo"
)

func FuzzConfigs(f *testing.F) {
	f.Add(`{"architecture": "resnet18", "model_args": {"drop_rate": [1]}, "label_names": {"1": "b", "0": "a"}, "pretrained_cfg": {"input_size": [3, 8, 8], "crop_pct": 2}}`)
	f.Add(`{"model_type": "resnet", "layer_type": "basic", "depths": [2, 2, 2, 2], "hidden_act": {}, "id2label": ["a"]}`)
	f.Add(`{"size": {"shortest_edge": 9}, "crop_size": 8, "do_rescale": false, "image_mean": [1], "resample": 3}`)
	f.Fuzz(func(t *testing.T, text string) {
		var c config
		var p processor
		_, _ = json.Unmarshal([]byte(text), &c), json.Unmarshal([]byte(text), &p)
		arch, _ := c.arch()
		if in := overlay(p.input(), c.Pretrained.input()); in.Crop > 1 || arch != "" && !slices.Contains(zoo.Names(), arch) || slices.Contains(c.classes(), "") {
			t.Errorf("got %q with %+v and the classes %q", arch, in, c.classes())
		}
	})
}

func FuzzOneFlowVariables(f *testing.F) {
	f.Add("shape { dim: 2 dim: 1 } data_type: kFloat", make([]byte, 8))
	f.Add("dim: 4294967296 dim: 4294967296 dim: 0 data_type: 9", []byte{})
	f.Fuzz(func(t *testing.T, meta string, raw []byte) {
		l := parseMeta(meta)
		if tensor, err := l.decode(raw); err == nil && len(tensor.F32)*floatTypes[l.Type].size != len(raw) {
			t.Errorf("%d bytes give %d values", len(raw), len(tensor.F32))
		}
	})
}
