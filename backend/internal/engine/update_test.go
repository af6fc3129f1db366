package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/optim"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/testenv"
	"pith/kernels"
	"pith/kernels/cpu"
	"pith/kernels/reference"
)

// smallNet is the Net of testdata/torch_update.py.
func smallNet() *model.Model {
	stem := modeltest.Conv("stem", model.InputName, 6, 1, model.Square(3, 1, 1))
	stem.Bias = false
	return modeltest.New(modeltest.Input(3, 6, 8), stem,
		modeltest.Layer(model.BatchNorm, "norm", "stem"), modeltest.Layer(model.ReLU, "relu1", "norm"),
		modeltest.Conv("depthwise", "relu1", 6, 6, model.Square(3, 1, 1)),
		modeltest.Conv("down", "depthwise", 10, 1, model.Window{Size: [2]int{3, 2}, Stride: [2]int{2, 2}, Pad: [4]int{1, 0, 1, 0}}),
		modeltest.Layer(model.ReLU, "relu2", "down"), modeltest.Layer(model.Flatten, "flatten", "relu2"),
		modeltest.Dense("hidden", "flatten", 9), modeltest.Layer(model.ReLU, "relu3", "hidden"), modeltest.Dense("head", "relu3", 4),
	)
}

// A recipe runs for two epochs of these batches, at these factors on its rate.
var (
	epochBatches = []int{6, 6, 6, 6, 3}
	rateFactors  = []float32{0.5, 1, 1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3}
)

const epochImages = 27

type recipe struct {
	Rate   float32
	Update optim.Options
}

func recipes() map[string]recipe {
	type o = optim.Options
	thor := optim.Curvature{Damping: 0.3, Decay: 0.01, Frequency: 4, Block: 16}
	dynamic := optim.Scale{Initial: 64, Growth: 2, Backoff: 0.5, Interval: 2, Patience: 1}
	freezing := optim.Freezing{Share: 0.6, Groups: 5}
	return map[string]recipe{
		"nesterov":        {0.02, o{Momentum: 0.9, Nesterov: true, WeightDecay: 0.5, DecayAll: true}},
		"decay filters":   {0.02, o{Momentum: 0.9, WeightDecay: 0.5}},
		"decay biases":    {0.02, o{Momentum: 0.9, WeightDecay: 0.5, DecayBiases: true}},
		"adam":            {0.003, o{Method: optim.Adam, Momentum: 0.9, Memory: 0.999, Epsilon: 1e-8, WeightDecay: 0.1, DecayAll: true}},
		"adamw":           {0.003, o{Method: optim.AdamW, Momentum: 0.8, Memory: 0.99, Epsilon: 1e-8, WeightDecay: 0.5}},
		"oneflow adamw":   {0.1, o{Method: optim.AdamW, Momentum: 0.9, Memory: 0.999, Epsilon: 1, WeightDecay: 0.1, DecayBiases: true, Uncorrected: true}},
		"rmsprop":         {0.0005, o{Method: optim.RMSProp, Momentum: 0.5, Memory: 0.99, Epsilon: 1e-8, WeightDecay: 0.1, DecayAll: true}},
		"oneflow rmsprop": {0.02, o{Method: optim.RMSProp, Memory: 0.9, Epsilon: 0.1, EpsilonInside: true, Clip: 1}},
		"lars":            {0.1, o{Method: optim.LARS, Momentum: 0.85, WeightDecay: 0.05, Trust: 0.02, Epsilon: 0.01}},
		"capped lars":     {0.05, o{Method: optim.LARS, Momentum: 0.85, WeightDecay: 0.05, Trust: 0.01, CapTrust: true, Accumulate: 2, Centralize: true}},
		"thor":            {0.01, o{Method: optim.THOR, Momentum: 0.9, WeightDecay: 0.05, DecayAll: true, Curvature: thor}},
		"scaled thor":     {0.01, o{Method: optim.THOR, Momentum: 0.9, Curvature: thor, Scale: dynamic, Accumulate: 3}},
		"clip":            {0.02, o{Momentum: 0.9, WeightDecay: 0.1, Clip: 1.5}},
		"accumulate":      {0.05, o{Momentum: 0.9, WeightDecay: 0.1, Accumulate: 3}},
		"centralize":      {0.02, o{Momentum: 0.9, WeightDecay: 0.1, Centralize: true}},
		"fixed scale":     {0.02, o{Momentum: 0.9, Clip: 1.5, Scale: optim.Scale{Initial: 100}}},
		"slimming":        {0.02, o{Momentum: 0.9, Slimming: 0.3}},
		"scaled slimming": {0.02, o{Momentum: 0.9, WeightDecay: 0.1, DecayAll: true, Slimming: 0.3, Clip: 1.5, Accumulate: 3, Scale: dynamic}},
		"frozen":          {0.02, o{Momentum: 0.9, WeightDecay: 0.5, DecayAll: true, Clip: 1, Frozen: []string{"norm", "down"}}},
		"freezing":        {0.02, o{Momentum: 0.9, WeightDecay: 0.5, DecayAll: true, Freezing: freezing}},
		"everything": {0.003, o{
			Method: optim.Adam, Momentum: 0.9, Memory: 0.9, Epsilon: 1e-6, WeightDecay: 0.1,
			Clip: 1, Accumulate: 2, Centralize: true, Scale: dynamic, Freezing: freezing,
		}},
	}
}

func (r recipe) options(precision kernels.Precision) TrainOptions {
	o := TrainOptions{Batches: []int{6, 3}, Precision: precision, Picks: epochImages, StepsPerEpoch: len(epochBatches), Update: r.Update}
	for _, factor := range rateFactors {
		o.Rates = append(o.Rates, r.Rate*factor)
	}
	return o
}

// moment is all that is known after a step.
type moment struct {
	Weights, State map[string]*model.Tensor
	Scores         []float32
}

// follow runs the steps from one onwards, and returns the moment after each.
func follow(t *testing.T, device kernels.Device, m *model.Model, o TrainOptions, from int) (moments []moment, err error) {
	t.Helper()
	pixels, labels := modeltest.Images(m, epochImages)
	images, err := Upload(device, m.Input.Shape, pixels, labels)
	must(t, err)
	defer images.Close()
	trainer, err := NewTrainer(device, m, images, o)
	if err != nil {
		return nil, err
	}
	defer trainer.Close()
	picks := make([]int32, epochImages*kernels.PickLen)
	for i := range epochImages {
		picks[i*kernels.PickLen] = int32(i)
	}
	must(t, trainer.SetPicks(picks))
	for step := from; step < len(o.Rates); step++ {
		at, now := step%len(epochBatches), moment{}
		if at == 0 || step == from {
			must(t, trainer.Seek(at*epochBatches[0], step))
		}
		must(t, trainer.Run(epochBatches[at]))
		if now.Scores, err = trainer.Log(step, step+1); err != nil {
			return moments, err
		}
		now.Weights, err = trainer.Weights()
		must(t, err)
		now.State, err = trainer.State()
		must(t, err)
		moments = append(moments, now)
	}
	return moments, nil
}

func newCPU(t *testing.T, threads int) kernels.Device {
	device := cpu.New(cpu.Options{Threads: threads})
	t.Cleanup(func() { must(t, device.Close()) })
	return device
}

// torchCase is a recipe for one of the nets, perhaps with a teacher.
type torchCase struct {
	recipe
	Net     string
	Teacher *Teacher
	Levels  []int
}

func torchCases() map[string]torchCase {
	cases := map[string]torchCase{}
	for name, r := range recipes() {
		c := torchCase{recipe: r, Net: "plain"}
		for _, level := range r.Update.Freezing.Levels(len(rateFactors), r.Update.Freezing.Groups, 0) {
			c.Levels = append(c.Levels, int(level))
		}
		cases[name] = c
		if slices.Contains([]string{"nesterov", "adam", "clip", "capped lars", "scaled thor", "everything"}, name) {
			cases["compressed "+name] = torchCase{r, "compressed", nil, c.Levels}
			cases["taught "+name] = torchCase{r, "plain", smallTeacher(), c.Levels}
		}
	}
	return cases
}

// torchRecipes has PyTorch follow every case.
func torchRecipes(t *testing.T, nets map[string]*model.Model) map[string]*model.Tensor {
	python, folder := testenv.Python(t, "torch", "safetensors"), t.TempDir()
	plan, err := json.Marshal(map[string]any{"Batches": epochBatches, "Rates": rateFactors, "Cases": torchCases()})
	must(t, err)
	given := map[string]*model.Tensor{}
	for net, m := range nets {
		given[net+"/images"], given["labels"] = torchImages(m, epochImages)
		for name, tensor := range m.Weights {
			given[net+"/"+name] = tensor
		}
	}
	in, err := safetensors.Encode(given, nil)
	must(t, err)
	paths := []string{filepath.Join(folder, "plan"), filepath.Join(folder, "in"), filepath.Join(folder, "out")}
	must(t, errors.Join(os.WriteFile(paths[0], plan, 0o600), os.WriteFile(paths[1], in, 0o600)))
	testenv.Run(t, python, append([]string{"testdata/torch_update.py"}, paths...)...)
	out, err := os.ReadFile(paths[2])
	must(t, err)
	tensors, _, err := safetensors.Decode(out)
	must(t, err)
	return tensors
}

// torchImages returns modeltest's images as PyTorch takes them.
func torchImages(m *model.Model, count int) (images, labels *model.Tensor) {
	s := m.Input.Shape
	pixels, classes := modeltest.Images(m, count)
	images = model.Floats(count, s.C, s.H, s.W)
	for i, pixel := range pixels {
		n, place, c := i/s.Len(), i%s.Len()/s.C, i%s.C
		if m.Input.Color == "bgr" {
			c = s.C - 1 - c
		}
		images.F32[(n*s.C+c)*s.H*s.W+place] = m.Input.Standardize(c, pixel)
	}
	return images, &model.Tensor{Shape: []int{count}, I32: classes}
}

// What is compared is how far each tensor has moved since the start, so a tensor that should stand still must do so exactly.
func TestUpdatesMatchPyTorch(t *testing.T) {
	nets := map[string]*model.Model{"plain": smallNet(), "compressed": compressedNet(t), "teacher": smallTeacher().Model}
	oracle := torchRecipes(t, nets)
	for name, c := range torchCases() {
		t.Run(name, func(t *testing.T) {
			m, o := nets[c.Net], c.options(kernels.FP32)
			o.Teacher = c.Teacher
			for _, device := range []kernels.Device{reference.New(), newCPU(t, 1)} {
				moments, err := follow(t, device, m, o, 0)
				must(t, err)
				for step, got := range moments {
					want := map[string]*model.Tensor{}
					for tensor := range nets["plain"].Weights {
						want[tensor] = oracle[fmt.Sprint(name, "/", step, "/", tensor)]
					}
					what := fmt.Sprintf("on %s after step %d, the change", device.Traits().Name, step)
					maps.DeleteFunc(got.Weights, func(name string, _ *model.Tensor) bool { return strings.HasSuffix(name, model.Mask) })
					alike(t, what, difference(got.Weights, m.Weights), difference(want, m.Weights), 1e-3, 0)
				}
			}
		})
	}
}

// bits makes tensors comparable even where they hold NaN.
var bits = cmp.Comparer(func(a, b *model.Tensor) bool { return slices.Equal(a.Bytes(), b.Bytes()) })

func (now moment) resumed(m *model.Model, o TrainOptions) (*model.Model, TrainOptions) {
	m = m.Clone()
	m.Weights, o.State = now.Weights, now.State
	return m, o
}

func resumesExactly(t *testing.T, m *model.Model, o TrainOptions) {
	t.Helper()
	whole, err := follow(t, newCPU(t, 1), m, o, 0)
	must(t, err)
	other := newCPU(t, 3)
	for step := 1; step < len(whole); step++ {
		m, o := whole[step-1].resumed(m, o)
		rest, err := follow(t, other, m, o, step)
		must(t, err)
		if !cmp.Equal(rest, whole[step:], bits) {
			t.Fatalf("the run that goes on from step %d differs", step)
		}
	}
}

func TestEveryRecipeResumesExactlyFromEveryStep(t *testing.T) {
	for name, r := range recipes() {
		t.Run(name, func(t *testing.T) { resumesExactly(t, smallNet(), r.options(kernels.FP32)) })
	}
}

func TestANewRunTakesTheStateButNotAHalfFinishedUpdate(t *testing.T) {
	device, m, o := newCPU(t, 1), smallNet(), recipes()["accumulate"].options(kernels.FP32)
	first, err := follow(t, device, m, o, 0)
	must(t, err)
	from := func(state map[string]*model.Tensor) []moment {
		o.State = state
		moments, err := follow(t, device, m, o, 0)
		must(t, err)
		return moments
	}
	// Step 2 ends an update, and step 3 begins the next.
	if ended := from(first[2].State); !cmp.Equal(ended, from(first[3].State), bits) {
		t.Error("the sums of the old run reached the new one")
	} else if cmp.Equal(ended[2].Weights, first[2].Weights, bits) {
		t.Error("the momentum of the old run did not reach the new one")
	}
}

func TestAStateFitsOnlyItsOwnMethod(t *testing.T) {
	device, m, all := newCPU(t, 1), smallNet(), recipes()
	methods := []string{"nesterov", "adam", "rmsprop", "lars", "thor"}
	for _, giver := range methods {
		moments, err := follow(t, device, m, all[giver].options(kernels.FP32), 9)
		must(t, err)
		for _, taker := range methods {
			_, o := moments[0].resumed(m, all[taker].options(kernels.FP32))
			o.Update.Clip, o.Update.Frozen = 1, []string{"stem"} // these may differ
			if _, err := follow(t, device, m, o, 9); errors.Is(err, ErrState) == (giver == taker) {
				t.Errorf("the state of %s, given to %s: %v", giver, taker, err)
			}
		}
		for name, tensor := range moments[0].State {
			_, o := moments[0].resumed(m, all[giver].options(kernels.FP32))
			o.State = maps.Clone(o.State)
			o.State[name] = model.Floats(tensor.Len() + 1)
			if _, err := follow(t, device, m, o, 9); !errors.Is(err, ErrState) {
				t.Errorf("the state of %s with a %s of the wrong size: %v", giver, name, err)
			}
		}
	}
}
