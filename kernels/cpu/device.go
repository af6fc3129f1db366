// Package cpu is the device that computes on the processor's cores.
//
// Compile turns each op into stages, and a stage into numbered tasks that write to separate memory. Run takes the
// stages in order, and a standing team of threads shares out the tasks of each. A task finds its part of the tensors
// and calls the inner loops of package micro, which are assembly where the processor has AVX2.
//
// How a sum is split into tasks depends on the op's shape alone, never on the threads, so every result is the same
// bit for bit however many of them there are. docs/cpu.md says how the convolutions work.
package cpu

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"

	"pith/kernels"
	"pith/kernels/cpu/internal/micro"
	"pith/kernels/host"
)

// Options choose how a device computes. The zero value is the fastest choice.
type Options struct {
	// Threads is the most threads that work at once. Zero means one for every core that the process may use.
	Threads int
	// Set chooses one of Sets. If it is empty, the environment variable PITH_CPU may, and otherwise the fastest runs.
	Set string
	// Portable chooses the kernels written in Go, whatever Set and PITH_CPU say.
	Portable bool
}

type device struct {
	micro *micro.Set
	// refused is why the device compiles nothing, if its options were wrong.
	refused error
	team    *team
	// shared is the scratch memory through which the stages of one op pass values.
	shared arena
	// programs counts those that are not freed. The scratch memory goes with the last.
	programs int
	halt     atomic.Bool
}

// New returns a CPU device. Its threads sleep while it is idle, and end when it is closed. If the options
// fail their Check, so does every Compile.
func New(options Options) kernels.Device {
	d := &device{}
	d.micro, d.refused = options.kernels()
	if options.Threads <= 0 {
		options.Threads = runtime.GOMAXPROCS(0)
	}
	d.team = newTeam(options.Threads)
	return d
}

func (d *device) Traits() kernels.Traits {
	threads := "1 thread"
	if n := len(d.team.workers); n > 1 {
		threads = fmt.Sprint(n, " threads")
	}
	return kernels.Traits{
		Name:       "cpu",
		Hardware:   strings.Join([]string{processor(), d.micro.Name, threads}, ", "),
		Precisions: []kernels.Precision{kernels.FP32, kernels.BFloat16, kernels.Float16},
		Pad:        pad,
		Fusions:    kernels.FuseReLU6 | kernels.FuseCapped,
	}
}

// pad asks for whole vectors. A convolution reads its input one value at a time, so images stay as they are.
func pad(channels int, _ kernels.DType, image bool) int {
	if image {
		return channels
	}
	return roundUp(channels, micro.Lanes)
}

// processor returns the processor's model where the system tells it, and otherwise its architecture.
func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	for line := range strings.Lines(string(info)) {
		if key, name, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(name)
		}
	}
	return runtime.GOARCH
}

func (*device) Alloc(bytes int) (kernels.Buffer, error) { return host.Alloc(bytes) }

func (d *device) SetHalt(halt bool) { d.halt.Store(halt) }

// Wait has nothing to wait for: Run returns when its work is done.
func (*device) Wait() error { return nil }

func (d *device) Close() error {
	d.team.close()
	d.shared.free()
	return nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
func roundUp(a, b int) int { return ceilDiv(a, b) * b }

// evenly returns the size of the parts, at most limit, when total is cut into as few and as equal parts as can be.
func evenly(total, limit int) int { return ceilDiv(total, ceilDiv(total, max(limit, 1))) }
