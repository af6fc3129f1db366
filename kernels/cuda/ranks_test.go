//go:build pith_cuda

package cuda

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pith/kernels"
	"pith/kernels/cuda/cudatest"
	"pith/kernels/cuda/internal/library"
	"pith/kernels/cuda/internal/nccl"
	"pith/kernels/devicetest"
	"pith/kernels/grouptest"
)

// The emulator runs one kernel at a time in a process, and NCCL wants a card for each rank. So ranks that exchange values
// are processes, in the tests of pith-cuda. Those here are goroutines, of which only one runs a program.

// communicators counts those of the stand-in for NCCL.
var communicators func() int32

// loadStandIn makes the stand-in this process's NCCL. It must come before anything that looks for the real one.
func loadStandIn(folder string) error {
	path, err := cudatest.BuildNCCL("testdata", folder)
	if err != nil {
		return err
	}
	lib, err := library.Open(path)
	if err != nil {
		return err
	}
	return lib.Bind(map[string]any{"standInLive": &communicators})
}

// useStandIn skips a test where NCCL is the real one, and checks that it leaves no communicator.
func useStandIn(t *testing.T) {
	t.Helper()
	if !cudatest.Emulated() {
		t.Skip("the stand-in for NCCL needs the emulator")
	}
	t.Cleanup(func() {
		if n := communicators(); n != 0 {
			t.Errorf("%d communicators are left", n)
		}
	})
}

func TestNCCLConformance(t *testing.T) {
	devicetest.RunGroup(t, []int{1}, func() kernels.Device { return counted{testDevice(t), t} })
}

func says(t *testing.T, what string, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s gave %v, which does not say %q", what, err, text)
		}
	}
}

func TestNCCLThatFailsOnOneRankFailsTheJoinOnAll(t *testing.T) {
	useStandIn(t)
	for fault, cause := range map[string]string{"missing": "it is not installed", "init": "no network was found", "late": "has not connected the GPUs"} {
		t.Setenv(cudatest.FaultVariable, fault)
		devices := []*device{testDevice(t), testDevice(t), testDevice(t)}
		switch last := devices[2]; fault {
		case "missing":
			last.findNCCL = func() (*nccl.Library, error) { return nil, errors.New(cause) }
		case "late":
			last.patience = time.Millisecond
		}
		grouptest.Run(len(devices), func(group kernels.Group) {
			err := devices[group.Rank()].Join(group)
			if says(t, fault, err, cause); group.Rank() < 2 {
				says(t, fault, err, "rank 2: ")
			}
		})
		// Once the cause has gone, the same devices connect, and then stay connected.
		t.Setenv(cudatest.FaultVariable, "")
		grouptest.Run(len(devices), func(group kernels.Group) {
			d := devices[group.Rank()]
			d.findNCCL, d.patience = findNCCL, time.Hour
			err, first := d.Join(group), d.comm
			if err = errors.Join(err, d.Join(group)); err != nil || first == nil || d.comm != first {
				t.Errorf("after %q, joining twice gave the communicators %p and %p: %v", fault, first, d.comm, err)
			}
		})
	}
}

// watched is a group that is told of a loss.
type watched struct {
	kernels.Group
	lost atomic.Bool
}

func (w *watched) Err() error {
	if w.lost.Load() {
		return errors.New("rank 0 has fallen silent")
	}
	return nil
}

func TestNCCLNeverLeavesAWaitHanging(t *testing.T) {
	useStandIn(t)
	waits := map[string]func(d *device, x *kernels.Tensor) error{
		"Wait": func(d *device, _ *kernels.Tensor) error { return d.Wait() },
		"Read": func(_ *device, x *kernels.Tensor) error { return x.Buffer.Read(0, make([]byte, 4)) },
	}
	for fault, cause := range map[string]string{"link": "the link is down", "lost": "rank 0 has fallen silent", "stuck": "for the other ranks"} {
		for name, wait := range waits {
			t.Run(fmt.Sprint(fault, "/", name), func(t *testing.T) {
				t.Setenv(cudatest.FaultVariable, fault)
				d, err := open(0)
				must(t, err)
				idle, group := testDevice(t), new(watched)
				grouptest.Run(2, func(g kernels.Group) {
					if g.Rank() == 0 {
						_ = idle.Join(g) // if it fails, so does the other
					} else {
						group.Group = g
						err = d.Join(group)
					}
				})
				must(t, err)
				x := place(t, d, kernels.F32, 100)
				p, err := d.Compile([]kernels.Op{&kernels.AllReduce{X: x, Y: x}}, kernels.Options{Group: group})
				must(t, err)
				must(t, p.Run())
				switch fault {
				case "lost":
					group.lost.Store(true)
				case "stuck":
					d.patience = time.Millisecond
				}
				says(t, name, wait(d, x), cause)
				// Nothing that the collective left may pass for a result.
				says(t, "another "+name, wait(d, x), cause)
				says(t, "another run", p.Run(), cause)
				says(t, "closing", d.Close(), cause)
			})
		}
	}
}

func TestNCCLIsGivenOnlyCollectivesThatMakeSense(t *testing.T) {
	d := testDevice(t)
	x, longer, half := place(t, d, kernels.F32, 8), place(t, d, kernels.F32, 16), place(t, d, kernels.BF16, 8)
	var group kernels.Group
	refuses := func(op kernels.Op, text string) {
		_, err := d.Compile([]kernels.Op{op}, kernels.Options{Group: group})
		says(t, fmt.Sprintf("%T", op), err, text)
	}
	refuses(&kernels.Broadcast{X: x}, "needs a group")
	grouptest.Run(1, func(g kernels.Group) { group = g })
	must(t, d.Join(group))
	refuses(&kernels.AllGather{X: x, Y: longer}, "cannot make")
	refuses(&kernels.AllReduce{X: longer, Y: x}, "cannot make")
	refuses(&kernels.Collect{X: half}, "cannot make")
}
