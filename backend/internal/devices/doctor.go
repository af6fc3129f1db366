package devices

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"pith/backend/internal/mpi"
	"pith/kernels/cpu"
)

// remedies say what to do when pith-cuda cannot speak for itself.
var remedies = map[error]string{
	errNotInstalled: "To use an NVIDIA GPU on Linux, install the CUDA 12 or 13 headers and run make again. The CUDA toolkit has\n" +
		"  them, and so do conda-forge's cuda-cudart-dev and cuda-driver-dev. Set CUDA_HOME if make does not find them.",
	errNoDriver: "If this machine has an NVIDIA GPU, install its driver, and check that nvidia-smi lists the card.",
	errNoGPU:    "Check that nvidia-smi lists a card, and that CUDA_VISIBLE_DEVICES does not hide it.",
}

// Doctor describes the devices and libraries that it finds, and how to get the missing ones.
func Doctor(w io.Writer, threads int) {
	fmt.Fprintln(w, "cpu:", cpuReport(cpu.Options{Threads: threads}))
	defer func() { fmt.Fprintln(w, "mpi:", mpiReport()) }()

	report, err := cudaReport()
	if err == nil {
		fmt.Fprint(w, report)
		return
	}
	fmt.Fprintf(w, "cuda: not available: %v\n", err)
	for cause, remedy := range remedies {
		if errors.Is(err, cause) {
			fmt.Fprintf(w, "  %s\n", remedy)
		}
	}
}

func cpuReport(options cpu.Options) string {
	if err := options.Check(); err != nil {
		return fmt.Sprint("not available: ", err)
	}
	device := cpu.New(options)
	defer device.Close()
	return fmt.Sprintf("%s\n  PITH_CPU can choose among these kernels: %s", device.Traits().Hardware, strings.Join(cpu.Sets(), ", "))
}

func cudaReport() (string, error) {
	path, err := cudaProgram()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, path, "doctor").CombinedOutput()
	switch {
	case ctx.Err() != nil:
		return "", errors.New("pith-cuda did not answer within a minute; check the driver with nvidia-smi")
	case err != nil:
		return "", explain(fmt.Sprintf("%s (%v)", out, err))
	}
	return string(out), nil
}

func mpiReport() string {
	version, library, noLibrary := mpi.Find()
	mpirun, noLauncher := mpi.FindMpirun()
	if err := cmp.Or(noLibrary, noLauncher); err != nil {
		return fmt.Sprintf("not available: %v\n  One device needs none of it. To train on several,\n  %s.", err, mpi.Remedy)
	}
	return fmt.Sprintf("%s (%s), started by %s", version, library, mpirun)
}
