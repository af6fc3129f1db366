package cpu

import (
	"reflect"
	"testing"

	"pith/kernels/cpu/internal/micro"
)

// A kernel that joins the set is portable until it is given assembly, and a plan that prefers it would slow arm64 down.
func TestEveryKernelHasNEON(t *testing.T) {
	neon, portable := reflect.ValueOf(*micro.Sets()[0]), reflect.ValueOf(*micro.Portable())
	for field, kernel := range neon.Fields() {
		if kernel.Kind() == reflect.Func && !kernel.IsNil() && kernel.Pointer() == portable.FieldByIndex(field.Index).Pointer() {
			t.Errorf("%s is portable on arm64; write it in kernels/cpu/neon", field.Name)
		}
	}
}
