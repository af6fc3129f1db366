package cpu

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"pith/kernels/cpu/internal/micro"
)

// setVariable is the environment variable through which users choose a set of kernels.
const setVariable = "PITH_CPU"

// Sets names the sets of kernels that this processor can run, from the fastest down to "portable".
func Sets() (names []string) {
	for _, set := range micro.Sets() {
		names = append(names, set.Key)
	}
	return names
}

// Check fails if the options, or PITH_CPU in their place, ask for kernels that this processor cannot run.
func (o Options) Check() error {
	_, err := o.kernels()
	return err
}

// kernels returns the chosen set. With an error it returns the fastest.
func (o Options) kernels() (*micro.Set, error) {
	if o.Portable {
		return micro.Portable(), nil
	}
	sets, source := micro.Sets(), setVariable
	if o.Set != "" {
		source = "Options.Set"
	}
	name := cmp.Or(o.Set, os.Getenv(setVariable), sets[0].Key)
	for _, set := range sets {
		if set.Key == name {
			return set, nil
		}
	}
	return sets[0], fmt.Errorf("%s is %q, but this processor's sets of kernels are: %s; name one of those, or none for the fastest",
		source, name, strings.Join(Sets(), ", "))
}
