package cpu

import (
	"errors"
	"slices"
	"testing"

	"pith/kernels"
)

func TestAHaltSparesOnlyAProgramThatIsFirmFromItsStart(t *testing.T) {
	d := New(Options{Threads: 2}).(*device)
	defer d.Close()
	x := kernels.NewTensor(kernels.F32, 1, 1, 1, 4*grain)
	var err error
	if x.Buffer, err = d.Alloc(x.Bytes()); err != nil {
		t.Fatal(err)
	}
	defer x.Buffer.Free()
	double := &kernels.Add{A: x, B: x, Y: x}
	for _, c := range []struct {
		halt bool
		firm int
		want float32
	}{{true, 0, 1}, {true, 1, 1}, {true, 2, 4}, {false, 0, 4}} {
		p, err := d.Compile([]kernels.Op{double, double}, kernels.Options{Firm: c.firm})
		if err := errors.Join(err, kernels.Upload(x, slices.Repeat([]float32{1}, x.Len()))); err != nil {
			t.Fatal(err)
		}
		d.SetHalt(c.halt)
		err = p.Run()
		if values := floats(x); errors.Is(err, kernels.ErrHalted) != (c.want == 1) || slices.Min(values) != c.want || slices.Max(values) != c.want {
			t.Errorf("%+v gives %v, and values from %v to %v", c, err, slices.Min(values), slices.Max(values))
		}
		p.Free()
	}
}
