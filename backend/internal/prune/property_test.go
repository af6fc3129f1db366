package prune

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"pith/backend/internal/engine"
	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/onnx"
	"pith/backend/internal/onnximport"
	"pith/backend/internal/safetensors"
	"pith/kernels"
	"pith/kernels/cpu"
)

// TestMain fixes rapid's seed, unless the command line gives one.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "250"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type failer interface {
	Helper()
	Fatal(args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// logits runs a model on two random images, and returns the logits of its heads, the main one first.
func logits(t failer, m *model.Model) (all []float32) {
	t.Helper()
	const batch = 2
	device, heads := cpu.New(cpu.Options{Threads: 1}), []string{m.Output()}
	defer device.Close()
	for _, l := range m.Layers {
		if l.Loss > 0 {
			heads = append(heads, l.Name)
		}
	}
	pixels, labels := modeltest.Images(m, batch)
	images, err := engine.Upload(device, m.Input.Shape, pixels, labels)
	must(t, err)
	defer images.Close()
	p, err := engine.NewPredictor(device, m, images, engine.PredictOptions{Batches: []int{batch}, Precision: kernels.FP32, Keep: heads})
	must(t, err)
	defer p.Close()
	must(t, p.Run(batch))
	for _, head := range heads {
		values, err := p.Values(batch, head)
		must(t, err)
		all = append(all, values...)
	}
	return all
}

// keptFilters finds which filters of a layer are left by their biases, which are all different.
func keptFilters(m, pruned *model.Model, name string) []bool {
	if l := m.Layer(name); l.Channels == pruned.Layer(name).Channels {
		return slices.Repeat([]bool{true}, l.Channels)
	}
	var kept []bool
	for _, bias := range m.Weights[name+model.Bias].F32 {
		kept = append(kept, slices.Contains(pruned.Weights[name+model.Bias].F32, bias))
	}
	return kept
}

// zeroed returns m with zeros for the filters that a pruned model lacks. It knows nothing of the dependency graph, and
// only follows those zeros forward. So if pruning drops a channel that something still feeds, the logits differ.
func zeroed(t failer, m, pruned *model.Model) *model.Model {
	values, err := m.Values()
	must(t, err)
	z, live := m.Clone(), map[string][]bool{model.InputName: slices.Repeat([]bool{true}, m.Input.Shape.C)}
	z.Layers = nil
	for _, l := range m.Layers {
		in, out := values[l.Inputs[0]].Shape, values[l.Name].Shape
		fed := make([]bool, out.C)
		switch {
		case l.HasFilters():
			fed = keptFilters(m, pruned, l.Name)
			w := &model.Tensor{Shape: m.Weights[l.Name+model.Weight].Shape, F32: slices.Clone(m.Weights[l.Name+model.Weight].F32)}
			for i := range w.F32 {
				filter, column := i/(len(w.F32)/out.C), i/(len(w.F32)/out.C/w.Shape[1])%w.Shape[1]
				if !fed[filter] || !live[l.Inputs[0]][filter/(out.C/max(l.Groups, 1))*w.Shape[1]+column] {
					w.F32[i] = 0
				}
			}
			z.Weights[l.Name+model.Weight] = w
		case l.Kind == model.Concat:
			fed = nil
			for _, name := range l.Inputs {
				fed = append(fed, live[name]...)
			}
		case slices.Contains([]model.Kind{model.Slice, model.Pad, model.Rearrange, model.Flatten}, l.Kind):
			l.Moves(in, out, func(to, from int) {
				fed[to/(out.H*out.W)] = fed[to/(out.H*out.W)] || live[l.Inputs[0]][from/(in.H*in.W)]
			})
		case out.C == 1:
			fed[0] = true
		default:
			for _, name := range l.Inputs {
				for c := range fed {
					fed[c] = fed[c] || len(live[name]) == out.C && live[name][c]
				}
			}
		}
		// A factor after each layer keeps biases and functions from bringing a channel back.
		gate := model.Layer{Name: l.Name, Kind: model.Arithmetic, Operator: "mul", Inputs: []string{l.Name + ".raw"}, Loss: l.Loss,
			Constant: &model.Constant{Shape: model.Shape{C: out.C, H: 1, W: 1}}}
		for _, p := range l.Params(in) {
			z.Weights[gate.Inputs[0]+strings.TrimPrefix(p.Name, l.Name)] = z.Weights[p.Name]
			delete(z.Weights, p.Name)
		}
		factors := model.Floats(out.C, 1, 1)
		for c := range fed {
			if fed[c] {
				factors.F32[c] = 1
			}
		}
		live[l.Name], z.Weights[l.Name+model.Weight] = fed, factors
		l.Name, l.Loss = gate.Inputs[0], 0
		z.Layers = append(z.Layers, l, gate)
	}
	must(t, z.Validate())
	return z
}

// checkRemoval checks that a pruned model gives the logits of the zeroed one, and survives both file formats.
func checkRemoval(t failer, m, pruned *model.Model) {
	t.Helper()
	got := logits(t, pruned)
	if d := modeltest.Distance(got, logits(t, zeroed(t, m, pruned)), 1e-2); d > 1e-4 {
		t.Fatal("removing the channels differs from zeroing them by ", d)
	}
	file, err := safetensors.EncodeModel(pruned)
	must(t, err)
	loaded, err := safetensors.DecodeModel(file)
	must(t, err)
	if !slices.Equal(logits(t, loaded), got) {
		t.Fatal("the saved model gives other logits")
	}
	if pruned.FakeQuantized() { // which has no ONNX form until it is frozen
		return
	}
	file, err = onnx.Export(pruned)
	must(t, err)
	read, err := onnximport.Read(file, onnximport.Options{})
	must(t, err)
	exported := logits(t, read.Model)
	if d := modeltest.Distance(exported, got[:len(exported)], 1e-2); d > 1e-4 {
		t.Fatal("the exported model's logits differ by ", d)
	}
}

func TestRemovingEqualsZeroing(t *testing.T) {
	// shrunk counts the graphs in which each structure's output lost channels.
	shrunk := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		m, made := randomModel(t)
		o := Options{
			Method:  rapid.SampledFrom([]string{Auto, "random", "conv_avg", "conv_similarity"}).Draw(t, "method"),
			Scope:   rapid.SampledFrom([]string{"", Global, Layer}).Draw(t, "scope"),
			RoundTo: rapid.SampledFrom([]int{0, 1, 1, 2, 3}).Draw(t, "round_to"),
		}
		if share := float64(rapid.IntRange(30, 99).Draw(t, "percent")) / 100; rapid.Bool().Draw(t, "by MACs") {
			o.KeepMACs = share
		} else {
			o.Ratio = share
		}
		before := m.Hash()
		pruned, _, err := Model(t.Context(), m, o)
		if errors.Is(err, ErrUnreachable) || errors.Is(err, ErrNothing) {
			return
		}
		must(t, err)
		checkRemoval(t, m, pruned)
		was, whole := m.Costs()
		now, left := pruned.Costs()
		if m.Hash() != before || left.Output != whole.Output || o.KeepMACs > 0 && float64(left.MACs) > o.KeepMACs*float64(whole.MACs)+1e-6 {
			t.Fatalf("the old model changed, or %+v became %+v", whole, left)
		}
		for i, l := range pruned.Layers {
			if now[i].Output == was[i].Output {
				continue
			}
			if shrunk[made[l.Name]]++; l.HasFilters() && m.Layers[i].Groups <= 1 && l.Channels%max(o.RoundTo, 1) != 0 {
				t.Fatalf("%s has %d channels", l.Name, l.Channels)
			}
		}
	})
	for _, s := range structures {
		if shrunk[s.name] == 0 && !s.pins {
			t.Errorf("no graph lost channels at a %s", s.name)
		}
	}
}

func TestTheTestModels(t *testing.T) {
	for name, m := range map[string]*model.Model{"tangle": modeltest.Tangle(), "menagerie": modeltest.Menagerie()} {
		for _, o := range []Options{{Ratio: 0.4}, {Ratio: 0.99}, {Ratio: 0.5, Method: "random"}} {
			t.Run(fmt.Sprint(name, o.Ratio), func(t *testing.T) {
				pruned, _ := prune(t, m, o)
				if pruned.Hash() == m.Hash() {
					t.Error("nothing was removed")
				}
				checkRemoval(t, m, pruned)
			})
		}
	}
}
