package onnximport

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/kernels/cpu"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func device(t *testing.T) runner.Runner {
	r := runner.Local(cpu.New(cpu.Options{}))
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

func predict(t *testing.T, m *model.Model, pixels []uint8) []float32 {
	t.Helper()
	images := &data.Images{Shape: m.Input.Shape, Pixels: pixels, Labels: make([]int32, len(pixels)/m.Input.Shape.Len())}
	logits, err := runner.Do(t.Context(), device(t), runner.Predict{Model: m, Images: images, Batch: 16}, nil)
	check(t, err)
	return logits.F32
}

func readFile(t *testing.T, path string, size ...int) *Result {
	t.Helper()
	file, err := os.ReadFile(path)
	check(t, err)
	o := Options{ReadBeside: func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(filepath.Dir(path), name)) }}
	copy(o.Size[:], size)
	result, err := Read(file, o)
	check(t, err)
	return result
}

// agree wants every logit within a distance of its counterpart.
func agree(t *testing.T, got, want []float32, within float64) {
	t.Helper()
	if len(got) != len(want) || len(got) == 0 {
		t.Fatalf("got %d logits, want %d", len(got), len(want))
	}
	worst, largest := 0.0, 0.0
	for i, w := range want {
		gap := math.Abs(float64(got[i] - w))
		if worst, largest = max(worst, gap), max(largest, math.Abs(float64(w))); !(gap <= within) {
			t.Fatalf("logit %d of %d is %g, want %g within %g", i, len(want), got[i], w, within)
		}
	}
	t.Logf("the logits reach %.2g, and differ by at most %.1e", largest, worst)
}

// exported is a file, and what another program gives for some images.
type exported struct {
	Path   string
	Pixels []uint8
	Logits []float32
	// Parameters has PyTorch's names for the weights.
	Parameters []string
}
