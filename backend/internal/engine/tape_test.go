package engine

import (
	"fmt"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/kernels"
	"pith/kernels/host"
	"pith/kernels/reference"
)

// randomModel wires layers that keep their shape at random, which makes every kind of fan-out for fusion to meet.
func randomModel(t *rapid.T) *model.Model {
	channels, same := rapid.IntRange(1, 3).Draw(t, "channels"), model.Square(3, 1, 1)
	layers := []model.Layer{modeltest.Conv("v0", model.InputName, channels, 1, same)}
	unread := map[string]bool{"v0": true}
	pick := func() string {
		name := layers[len(layers)-1-rapid.IntRange(0, min(len(layers)-1, 3)).Draw(t, "back")].Name
		delete(unread, name)
		return name
	}
	for i := range rapid.IntRange(1, 12).Draw(t, "layers") {
		name := fmt.Sprint("v", i+1)
		l := modeltest.Layer(rapid.SampledFrom([]model.Kind{model.Conv, model.BatchNorm, model.ReLU, model.Add, model.MaxPool, model.AvgPool}).Draw(t, "kind"), name, pick())
		switch l.Kind {
		case model.Conv:
			l = modeltest.Conv(name, l.Inputs[0], channels, rapid.SampledFrom([]int{1, channels}).Draw(t, "groups"), same)
		case model.Add:
			l.Inputs = append(l.Inputs, pick())
		case model.MaxPool, model.AvgPool:
			l.Window = same
		}
		layers, unread[name] = append(layers, l), true
	}
	last := layers[len(layers)-1].Name
	for _, l := range layers[:len(layers)-1] {
		if unread[l.Name] {
			layers, last = append(layers, modeltest.Layer(model.Add, "join_"+l.Name, last, l.Name)), "join_"+l.Name
		}
	}
	layers = append(layers, modeltest.Layer(model.Flatten, "flatten", last), modeltest.Dense("head", "flatten", 3))
	return modeltest.New(modeltest.Input(1, 3, 4), layers...)
}

// Gorgonia's own interpreter runs the graph node by node, with no fusion and no shared memory.
func TestTapeMachineAgrees(t *testing.T) {
	const batch = 3
	rapid.Check(t, func(t *rapid.T) {
		m, device := randomModel(t), reference.New()
		trainer, free := start(t, device, m, batch, TrainOptions{})
		defer free()

		gather := trainer.labelledGather(batch)
		var inputs statics
		defer inputs.free()
		inputs.add(gather.X, nil)
		inputs.add(gather.Targets, nil)
		must(t, inputs.place(device))
		program, err := device.Compile([]kernels.Op{gather}, kernels.Options{})
		must(t, err)
		must(t, program.Run())

		g, _, grads, err := trainer.backward(gather, nil, variant{})
		must(t, err)
		for leaf, n := range g.leaves {
			value := tensor.New(tensor.Of(elementTypes[leaf.Type]), tensor.WithShape(leaf.Shape...))
			if leaf.Buffer != nil {
				copy(value.Raw, host.View[uint8](leaf))
			}
			must(t, gorgonia.Let(n, value))
		}
		tape := gorgonia.NewTapeMachine(g.exprs)
		defer tape.Close()
		must(t, tape.RunAll())

		must(t, trainer.Run(batch))
		for _, n := range grads {
			want := kernels.Cast[float32](n.Value().(*tensor.Dense).Raw)
			if d := modeltest.Distance(host.View[float32](g.tensor(n)), want, 0.1); d > 1e-3 {
				t.Fatalf("%v is off by %g of its length", n.Op(), d)
			}
		}
	})
}
