package main

import (
	"io/fs"
	"regexp"
	"testing"

	"pith/notebooks"
)

func TestRecipesRunInTheirQuickSetting(t *testing.T) {
	writes := map[string]string{
		"recipes/dubhe-quantization.pith.md": "dubhe-quantization/after/results_eval.json",
		"recipes/dubhe-slimming.pith.md":     "dubhe-slimming/summary.csv",
		"recipes/mindspore-resnet.pith.md":   "mindspore-resnet/best_acc.safetensors",
		"recipes/nvidia-resnet50.pith.md":    "nvidia-resnet50/train.json",
		"recipes/paddleslim.pith.md":         "paddleslim/se_resnext50_32x4d/int8.onnx",
	}
	recipes, err := fs.Glob(notebooks.FS, "recipes/*")
	if err != nil || len(recipes) != len(writes) {
		t.Fatalf("the recipes are %q: %v", recipes, err)
	}
	for _, recipe := range recipes {
		t.Run(recipe, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			said := d.pith(0, "run", recipe, "--threads", "1").stderr
			if d.read(writes[recipe]) == "" {
				t.Errorf("%s is empty", writes[recipe])
			}
			// Each loss has one digit before the point, so they compare as text.
			losses := regexp.MustCompile(trains+`\S+ loss (\d\.\d+)`).FindAllStringSubmatch(said, -1)
			if len(losses) < 2 || losses[len(losses)-1][1] >= losses[0][1] {
				t.Errorf("the loss does not fall:\n%s", said)
			}
		})
	}
}
