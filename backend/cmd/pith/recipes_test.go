package main

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"pith/notebooks"
)

func TestTheCompressionExampleRuns(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.pith(0, "run", "compression", "--threads", "1", "--set", "epochs=2", "--set", "minutes=0.02")
	if d.read("lenet-small.onnx") == "" || d.read("lenet-tiny.tflite")[4:8] != "TFL3" {
		t.Error("a model is missing")
	}
}

func TestTheInspectionExampleRuns(t *testing.T) {
	t.Parallel()
	newDesk(t).pith(0, "run", "inspection", "--threads", "1", "--set", "epochs=1").prints("2:4", "broken")
}

func TestTheTutorialRuns(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	tutorial, err := os.ReadFile("../../../docs/tutorial.md")
	d.must(err)
	d.write("tutorial.md", string(tutorial))
	d.pith(0, "run", "tutorial.md", "--threads", "1").prints("PASS: the small model").says("wrote small.onnx")
}

func TestRecipesRunInTheirQuickSetting(t *testing.T) {
	writes := map[string]string{
		"recipes/dubhe-quantization.pith.md": "dubhe-quantization/after/results_eval.json",
		"recipes/dubhe-slimming.pith.md":     "dubhe-slimming/model_refine.safetensors",
		"recipes/mindspore-resnet.pith.md":   "mindspore-resnet/best_acc.safetensors",
		"recipes/nvidia-resnet50.pith.md":    "nvidia-resnet50/train.json",
		"recipes/paddleslim.pith.md":         "paddleslim/se_resnext50_32x4d/mobile.tflite",
	}
	recipes, err := fs.Glob(notebooks.FS, "recipes/*")
	if err != nil || len(recipes) != len(writes) {
		t.Fatalf("the recipes are %q: %v", recipes, err)
	}
	for _, recipe := range recipes {
		t.Run(recipe, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			args := []string{"run", recipe, "--threads", "1"}
			if strings.Contains(recipe, "nvidia") {
				args = append(args, "--set", "asp=true", "--set", "qat=true")
			}
			said := d.pith(0, args...).stderr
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
