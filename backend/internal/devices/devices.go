// Package devices turns the user's choice of device into a runner.
//
// The CPU's runner lives in this process. A GPU's is the program pith-cuda, installed beside this one: it links the
// NVIDIA driver and exits at start-up where there is no GPU, so it cannot be part of pith itself.
package devices

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pith/backend/internal/runner"
	"pith/kernels/cpu"
)

// Check reports whether a choice is well formed: auto, cpu, cuda or cuda:N. An empty one means auto.
func Check(choice string) error {
	_, err := gpuIndex(choice)
	return err
}

func gpuIndex(choice string) (int, error) {
	if choice == "" || choice == "auto" || choice == "cpu" || choice == "cuda" {
		return 0, nil
	}
	number, found := strings.CutPrefix(choice, "cuda:")
	index, err := strconv.ParseUint(number, 10, 16)
	if !found || err != nil {
		return 0, fmt.Errorf("the device must be auto, cpu, cuda or cuda:N, not %q", choice)
	}
	return int(index), nil
}

// Require fails if a choice names a GPU that cannot be opened, or PITH_CPU names kernels that cannot run. Work opens
// its device only when it needs one, and that may be after an hour, or never.
func Require(choice string) error {
	if !strings.HasPrefix(choice, "cuda") {
		return cpu.Options{}.Check()
	}
	r, _, err := Open(choice, 0)
	if err != nil {
		return err
	}
	return r.Close()
}

// Open returns the runner for a choice. threads applies to the CPU, and zero means every core. If auto falls back
// to the CPU, the note says why.
func Open(choice string, threads int) (r runner.Runner, note string, err error) {
	index, err := gpuIndex(choice)
	if err != nil {
		return nil, "", err
	}
	if choice != "cpu" {
		gpu, err := openGPU(index)
		if err == nil {
			return gpu, "", nil
		}
		if strings.HasPrefix(choice, "cuda") {
			return nil, "", fmt.Errorf("cannot use %s: %w (pith doctor says more)", choice, err)
		}
		note = fallbackNote(err)
	}
	options := cpu.Options{Threads: threads}
	if err := options.Check(); err != nil {
		return nil, "", err
	}
	return runner.Local(cpu.New(options)), note, nil
}

func fallbackNote(cause error) string {
	return fmt.Sprintf("Running on the CPU: %v (pith doctor says more).", cause)
}

// Expected describes the CPU, if it is plain that Open would choose it. Otherwise it gives at most a GPU's name.
func Expected(choice string, threads int) (info runner.Info, isCPU bool) {
	if strings.HasPrefix(choice, "cuda") {
		return runner.Info{Name: choice}, false
	} else if _, err := cudaProgram(); choice != "cpu" && err == nil && mayHaveGPU() {
		return info, false
	}
	r, _, err := Open("cpu", threads)
	if err != nil {
		return info, false
	}
	defer r.Close()
	return r.Info(), true
}

// mayHaveGPU looks for the files through which the driver is reached on Linux, and under WSL.
func mayHaveGPU() bool {
	return slices.ContainsFunc([]string{"/dev/nvidiactl", "/dev/dxg"}, func(file string) bool {
		_, err := os.Stat(file)
		return err == nil
	})
}

func openGPU(index int) (runner.Runner, error) {
	path, err := cudaProgram()
	if err != nil {
		return nil, err
	}
	r, err := runner.Remote(path, "serve", strconv.Itoa(index))
	if err != nil {
		return nil, explain(err.Error())
	}
	return r, nil
}

var (
	errNotInstalled = errors.New("pith-cuda is not installed beside pith")
	errNoDriver     = errors.New("no NVIDIA driver is installed")
	errNoGPU        = errors.New("the NVIDIA driver has no GPU to offer")
)

// cudaProgram returns the path of pith-cuda.
func cudaProgram() (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), "pith-cuda")
	if _, err := os.Stat(path); err != nil {
		return "", errNotInstalled
	}
	return path, nil
}

// explain makes sense of what pith-cuda printed when it failed before its own code could run.
func explain(printed string) error {
	if strings.Contains(printed, "libcuda.so.1: cannot open") {
		return errNoDriver
	}
	if _, code, found := strings.Cut(printed, "for details on: "); found { // gorgonia.org/cu's own message
		return fmt.Errorf("%w (%s)", errNoGPU, strings.Fields(code + " unknown")[0])
	}
	return errors.New(strings.Join(strings.Fields(printed), " "))
}
