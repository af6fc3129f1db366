//go:build pith_cuda

package cuda

import (
	"cmp"
	"fmt"
	"io"
	"math"

	"gorgonia.org/cu"

	"pith/kernels/cuda/internal/cache"
	"pith/kernels/cuda/internal/capture"
	"pith/kernels/cuda/internal/cudnn"
	"pith/kernels/cuda/internal/nccl"
	"pith/kernels/cuda/internal/nvrtc"
)

// gpu describes a card.
type gpu struct {
	cu.Device
	index           int
	name            string
	arch            int // 90 for sm_90
	multiprocessors int
	memory          int
}

func (g gpu) String() string {
	return fmt.Sprintf("%s, sm_%d, %.0f GiB", g.name, g.arch, float64(g.memory)/(1<<30))
}

func findGPU(index int) (gpu, error) {
	count, err := cu.NumDevices()
	if err != nil {
		return gpu{}, failure("count the GPUs", err)
	}
	if index < 0 || index >= count {
		return gpu{}, fmt.Errorf("there is no such GPU: CUDA sees %d, numbered from 0; `pith doctor` lists them", count)
	}
	g := gpu{index: index}
	if g.Device, err = cu.GetDevice(index); err != nil {
		return g, failure("find the GPU", err)
	}
	var errs [5]error
	var major, minor int
	var memory int64
	g.name, errs[0] = g.Name()
	major, errs[1] = g.Attribute(cu.ComputeCapabilityMajor)
	minor, errs[2] = g.Attribute(cu.ComputeCapabilityMinor)
	g.multiprocessors, errs[3] = g.Attribute(cu.MultiprocessorCount)
	memory, errs[4] = g.TotalMem()
	if err := cmp.Or(errs[:]...); err != nil {
		return g, failure("describe the GPU", err)
	}
	g.arch, g.memory = 10*major+minor, int(memory)
	if g.arch < 70 {
		return g, fmt.Errorf("%v is too old: Pith needs sm_70 or later; use --device cpu", g)
	}
	return g, nil
}

// driverCUDA returns the newest major version of CUDA that both the driver and Pith know.
func driverCUDA() int { return min(cu.Version()/1000, 13) }

// findNVRTC loads an NVRTC that can compile for an architecture, and whose code the driver can load.
func findNVRTC(arch int) (*nvrtc.Compiler, error) {
	if driverCUDA() < 12 {
		return nil, fmt.Errorf("the NVIDIA driver is for CUDA %d; install version 525 or later, for CUDA 12", driverCUDA())
	}
	if driverCUDA() == 13 && arch >= 75 {
		compiler, err := nvrtc.Find(13, 12)
		return compiler, advise(err, "nvidia-cuda-nvrtc", "cuda-nvrtc cuda-version=13")
	}
	compiler, err := nvrtc.Find(12)
	return compiler, advise(err, "nvidia-cuda-nvrtc-cu12", "cuda-nvrtc cuda-version=12")
}

// findCuDNN loads a cuDNN that the driver can run.
func findCuDNN() (*cudnn.Library, error) {
	lib, err := cudnn.Find()
	if err == nil && lib.CUDA/1000 > cu.Version()/1000 {
		err = fmt.Errorf("%s is for CUDA %d, which is newer than the driver", lib.Path, lib.CUDA/1000)
	}
	major := max(driverCUDA(), 12)
	return lib, advise(err, fmt.Sprint("nvidia-cudnn-cu", major), fmt.Sprint("cudnn=9 cuda-version=", major))
}

// findNCCL loads NCCL, which one GPU alone does without.
func findNCCL() (*nccl.Library, error) {
	lib, err := nccl.Find()
	if err != nil {
		err = fmt.Errorf("training on several GPUs needs NCCL, but %w", err)
	}
	major := max(driverCUDA(), 12)
	return lib, advise(err, fmt.Sprint("nvidia-nccl-cu", major), fmt.Sprint("nccl cuda-version=", major))
}

// advise adds how to install a library to the error that it is missing.
func advise(err error, pip, conda string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; get it with `pip install %s` or `conda install -c conda-forge %s`, and run Pith with that environment active",
		err, pip, conda)
}

// Doctor prints the GPUs and the libraries that were found, and how to get those that were not.
func Doctor(w io.Writer) {
	report := func(name string, err error, describe func() string) {
		if err != nil {
			fmt.Fprintf(w, "%-8s not usable: %v\n", name, err)
		} else {
			fmt.Fprintf(w, "%-8s %s\n", name, describe())
		}
	}
	count, _ := cu.NumDevices() // with none, findGPU gives the reason
	oldest := math.MaxInt
	for index := range max(count, 1) {
		g, err := findGPU(index)
		report(fmt.Sprint("cuda:", index), err, func() string {
			oldest = min(oldest, g.arch)
			return fmt.Sprintf("%v, %d multiprocessors", g, g.multiprocessors)
		})
	}
	driver, err := capture.Load()
	report("driver", err, func() string {
		return fmt.Sprintf("CUDA %d.%d, %s", cu.Version()/1000, cu.Version()%1000/10, driver.Path)
	})
	compiler, err := findNVRTC(oldest)
	report("NVRTC", err, func() string { return compiler.Version() + ", " + compiler.Path })
	lib, err := findCuDNN()
	report("cuDNN", err, func() string {
		return fmt.Sprintf("%d.%d.%d for CUDA %d, %s", lib.Version/10000, lib.Version/100%100, lib.Version%100, lib.CUDA/1000, lib.Path)
	})
	collectives, err := findNCCL()
	report("NCCL", err, collectives.String)
	report("cache", nil, func() string {
		return cmp.Or(string(cache.Default()), "none; set XDG_CACHE_HOME to keep compiled kernels")
	})
}
