package main

import (
	"os"
	"strings"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/optim"
	"pith/backend/internal/runner"
	"pith/kernels"
	"pith/kernels/cuda"
	"pith/kernels/grouptest"
)

// ResNet-20 is small enough to count on paper, in values of one image.
func TestResNet20IsCountedAsOnPaper(t *testing.T) {
	const (
		first, second, third = 16 * 32 * 32, 32 * 16 * 16, 64 * 8 * 8
		outputs              = 7 * (first + second + third) // each stage has six convolutions, and the stem or a shortcut
		adds                 = 3 * (first + second + third)
		identities           = adds - second - third
		// A batch norm reads its input four times and its gradient twice, and writes its output and its input's gradient. Its
		// mask is written once and read twice. An add reads its shortcut, and the gradients of the two ways are added. The
		// gradient of a bare shortcut is written out too.
		values = outputs*8 + outputs*3/16 + 2*adds + identities
		bytes  = 2 * 128
	)
	counts, _, err := rows[0].count(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	// The rest is the images, the last pool and the optimizer.
	got := counts[0]
	if rest := got.Outside - values*bytes; got.Pass != (outputs+16)*bytes || rest < 0 || rest > got.Outside/40 {
		t.Errorf("the counts are %+v, and on paper %d bytes a pass and %d outside", got, outputs*bytes, values*bytes)
	}
	// The optimizer must wait for the last.
	if got.Overlapped != 21 || got.FilterGradients != 22 {
		t.Errorf("%d of %d filter gradients overlap", got.Overlapped, got.FilterGradients)
	}
}

func TestMostGradientsAreSentDuringTheBackwardPass(t *testing.T) {
	m, err := rows[0].model(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	set := &data.Images{Shape: m.Input.Shape, Pixels: make([]uint8, 8*m.Input.Shape.Len()), Labels: make([]int32, 8)}
	job := runner.Train{Model: m, Train: set, Val: set, Epochs: 1, Batch: 8, Rates: []float32{0.1}, Optimizer: optim.Usual(), Precision: kernels.BFloat16}
	counter := new(cuda.Counter)
	grouptest.Run(1, func(group kernels.Group) {
		_, err = runner.Do(t.Context(), runner.Ranked(counter, group), job, nil) // ends when it first needs a result
	})
	if len(counter.Counts) == 0 {
		t.Fatal(err)
	}
	// What is left is the last bucket, which is at most about an eighth, and the batch norms' gradients.
	got := counter.Counts[0]
	if t.Logf("%+v", got); got.Sent < 4*270_000 || got.SentEarly < got.Sent*4/5 || got.Overlapped < 21 {
		t.Fail()
	}
}

func TestTheManualHasTheFirstRow(t *testing.T) {
	var text strings.Builder
	if err := table(t.Context(), &text, rows[:1]); err != nil {
		t.Fatal(err)
	}
	if manual, err := os.ReadFile("../../../docs/cuda.md"); err != nil || !strings.Contains(string(manual), text.String()) {
		t.Errorf("docs/cuda.md (%v) lacks this; run gpu-count:\n%s", err, &text)
	}
}

// BenchmarkEngine measures the engine's part of the wait for a first ResNet-50 step: the graph, fusion, the memory plan
// and the packing of the weights.
func BenchmarkEngine(b *testing.B) {
	r := rows[2]
	m, err := r.model(b.Context())
	for err == nil && b.Loop() {
		_, _, err = r.compile(b.Context(), m, &cuda.Counter{})
	}
	if err != nil {
		b.Fatal(err)
	}
}
