package cpu_test

import (
	"testing"

	"pith/kernels"
	"pith/kernels/cpu"
	"pith/kernels/devicetest"
)

func TestGroups(t *testing.T) {
	devicetest.RunGroup(t, []int{1, 2, 3}, func() kernels.Device { return cpu.New(cpu.Options{Threads: 2}) })
}
