package cpu

import (
	"reflect"
	"testing"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
	"pith/kernels/devicetest"
)

// This is TestConformance on one thread and without 16-bit floats, which is quick enough for an emulator.
// The jury still holds integers to the reference's very bits.
func TestNEONConforms(t *testing.T) {
	devicetest.Run(t, at(jury{Device: open(t, Options{Threads: 1, Set: "neon"})}, kernels.FP32))
}

// A kernel that joins the set is portable until it is given assembly, and a plan that prefers it would slow arm64 down.
func TestEveryKernelHasNEON(t *testing.T) {
	neon, portable := reflect.ValueOf(*micro.Sets()[0]), reflect.ValueOf(*micro.Portable())
	for field, kernel := range neon.Fields() {
		if kernel.Kind() == reflect.Func && !kernel.IsNil() && kernel.Pointer() == portable.FieldByIndex(field.Index).Pointer() {
			t.Errorf("%s is portable on arm64; write it in kernels/cpu/neon", field.Name)
		}
	}
}
