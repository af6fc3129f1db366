package cpu

import (
	"strings"
	"testing"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
)

func TestChoosingASet(t *testing.T) {
	sets := micro.Sets()
	check := func(variable string, options Options, want *micro.Set) {
		t.Setenv(setVariable, variable)
		if got := open(t, options).Traits().Hardware; options.Check() != nil || !strings.Contains(got, ", "+want.Name+", ") {
			t.Errorf("%q and %+v gave %q and %v, and should give %s", variable, options, got, options.Check(), want.Name)
		}
	}
	check("", Options{}, sets[0])
	for _, set := range sets {
		check(set.Key, Options{}, set)
		check("mmx", Options{Set: set.Key}, set)
		check(set.Key, Options{Portable: true}, micro.Portable())
	}
}

func TestAnUnknownSetIsRefused(t *testing.T) {
	t.Setenv(setVariable, "mmx")
	for want, options := range map[string]Options{`PITH_CPU is "mmx"`: {}, `Options.Set is "sse"`: {Set: "sse"}} {
		x := noise(t, 8)
		_, compiling := open(t, options).Compile([]kernels.Op{&kernels.Add{A: x, Y: x}}, kernels.Options{})
		for _, err := range []error{options.Check(), compiling} {
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), strings.Join(Sets(), ", ")) {
				t.Errorf("the error is %v, and should say %s and list the sets", err, want)
			}
		}
	}
}
