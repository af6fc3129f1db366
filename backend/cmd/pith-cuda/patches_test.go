//go:build pith_cuda

package main

import (
	"testing"

	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/runner"
)

func TestGramMatricesAgreeWithTheCPU(t *testing.T) {
	gpu, host := runners(t)
	m := modeltest.Tangle()
	job := runner.Patches{Model: m, Images: images(m, 11), Layers: m.FilterLayers()}
	got := do(t, gpu, job)
	for name, want := range do(t, host, job) {
		if d := modeltest.Distance(got[name].Gram, want.Gram, 0); d > 1e-4 {
			t.Errorf("%s: the matrix is off by %g of its length", name, d)
		}
	}
}
