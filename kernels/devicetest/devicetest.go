// Package devicetest is the conformance suite that every device runs.
//
// A case builds a few ops over random operands. The suite runs it on the device and on the reference, and compares
// what they wrote. Outputs start as garbage, and tensors are fenced with more, so a device fails if it reads what it
// should not, or writes where it should not. The gradient cases need no reference: they check each backward op
// against finite differences of the device's own forward op.
package devicetest

import (
	"slices"
	"testing"

	"pith/kernels"
	"pith/kernels/reference"
)

// Case builds ops with a Builder. It must build the same ones each time.
type Case struct {
	Name  string
	Build func(b *Builder) []kernels.Op
}

// Run checks a device at each of its precisions.
func Run(t *testing.T, device kernels.Device) {
	for _, precision := range device.Traits().Precisions {
		t.Run(string(precision), func(t *testing.T) {
			runCases(t, device, precision, convCases())
			if precision == kernels.TF32 { // every other op is the same as at FP32
				return
			}
			runCases(t, device, precision, slices.Concat(poolCases(), normCases(), elementCases(), generalCases(), stepCases(), augmentCases(), optimCases(), fakeCases()))
			runCases(t, device, precision, fusedCases(device.Traits().Fusions))
		})
	}
	t.Run("int8", func(t *testing.T) { runCases(t, device, kernels.FP32, integerCases()) })
	if device.Traits().Fusions.Has(kernels.FuseIntAdd) {
		t.Run("int8 adds", func(t *testing.T) {
			for _, c := range convs {
				runCases(t, device, kernels.FP32, []Case{c.IntegerAdd()})
			}
		})
	}
	t.Run("gradients", func(t *testing.T) {
		for _, c := range slices.Concat(gradientCases(), functionGradients()) {
			t.Run(c.name, func(t *testing.T) { checkGradient(t, device, c) })
		}
	})
	t.Run("memory", func(t *testing.T) { checkMemory(t, device) })
}

func runCases(t *testing.T, device kernels.Device, precision kernels.Precision, cases []Case) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) { Check(t, device, precision, c) })
	}
}

// T is the part of testing.T that Check needs. A property test's T has it too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Check runs a case twice over on a device and on the reference, and compares them after each run.
func Check(t T, device kernels.Device, precision kernels.Precision, c Case) {
	t.Helper()
	got, want := prepare(t, device, precision, c.Build), prepare(t, reference.New(), precision, c.Build)
	defer got.free()
	defer want.free()
	compare(t, "after Compile", got, want, tolerance{})
	for _, when := range []string{"after one run", "after two runs"} {
		got.run(t)
		want.run(t)
		compare(t, when, got, want, tolerances[precision])
		// Both go on from the same bytes, so that the second run's differences are its own.
		must(t, got.buffer.Write(0, want.snapshot(t)))
	}
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
