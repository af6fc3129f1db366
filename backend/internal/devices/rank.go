package devices

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"pith/backend/internal/ranks"
	"pith/kernels"
	"pith/kernels/cpu"
)

// InterceptRank turns this process into a rank, and never returns, if a ranks.Team started it. Otherwise it does nothing.
func InterceptRank() {
	if len(os.Args) < 2 || os.Args[1] != ranks.Subcommand {
		return
	}
	o, err := ranks.ParseOptions(os.Args[2:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "pith:", err)
		os.Exit(2)
	}
	BecomeRank(o)
}

// BecomeRank serves as a rank until its job ends, and exits. For a GPU, pith-cuda takes this process over.
func BecomeRank(o ranks.Options) {
	if !o.HasDevice() {
		ranks.Main(o, nil)
	}
	var hardware processor
	if o.Device != "cpu" {
		err := becomeGPURank(o)
		if strings.HasPrefix(o.Device, "cuda") {
			hardware.refusal = fmt.Errorf("cannot use %s: %w (pith doctor says more)", o.Device, err)
		} else if o.Socket != "" { // only rank 0 prints
			fmt.Fprintln(os.Stderr, "note:", fallbackNote(err))
		}
	}
	ranks.Main(o, hardware)
}

// becomeGPURank returns only if it fails.
func becomeGPURank(o ranks.Options) error {
	path, err := cudaProgram()
	if err != nil {
		return err
	}
	// Where there is no GPU, pith-cuda exits before its own code runs, and this process would be gone with it.
	if printed, err := exec.Command(path, "probe").CombinedOutput(); err != nil {
		return explain(fmt.Sprintf("%s (%v)", printed, err))
	}
	return syscall.Exec(path, o.Command(path), os.Environ())
}

// processor is the CPU. With a refusal it stands in for a GPU that cannot be had, so that the ranks can tell the user.
type processor struct{ refusal error }

func (p processor) Kind() string {
	if p.refusal != nil {
		return "cuda"
	}
	return "cpu"
}

func (p processor) Locate(ranks.Seat) (string, error) {
	return "", errors.Join(p.refusal, cpu.Options{}.Check())
}

func (processor) Open(seat ranks.Seat) (kernels.Device, error) {
	return cpu.New(cpu.Options{Threads: seat.Threads}), nil
}

// Card returns the index of a rank's GPU among the visible ones: the first that was chosen, plus its place on its machine.
// A scheduler may instead show each rank only its own.
func Card(seat ranks.Seat, visible int) (int, error) {
	first, err := gpuIndex(seat.Device)
	switch {
	case err != nil:
		return 0, err
	case visible == 1 && first == 0 && os.Getenv("SLURM_GPUS_PER_TASK")+os.Getenv("SLURM_GPU_BIND") != "":
		return 0, nil
	case first+seat.Locals > visible:
		return 0, fmt.Errorf("its machine has %d ranks, which need the GPUs %d to %d, but CUDA sees %d; start fewer ranks there, or use --device cpu",
			seat.Locals, first, first+seat.Locals-1, visible)
	}
	return first + seat.Local, nil
}
