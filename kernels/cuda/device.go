//go:build pith_cuda

package cuda

import (
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"

	"pith/kernels"
	"pith/kernels/cuda/internal/cache"
	"pith/kernels/cuda/internal/capture"
	"pith/kernels/cuda/internal/cudnn"
	"pith/kernels/cuda/internal/nvrtc"
	"pith/kernels/cuda/internal/schedule"
	"pith/kernels/cuda/internal/source"
)

// device is one GPU. Exported methods hand their work to the thread, and all other methods run on it.
type device struct {
	gpu
	thread *thread
	policy policy
	cache  cache.Cache

	driver   *capture.Driver
	compiler *nvrtc.Compiler
	cudnn    *cudnn.Library

	retained bool // whether the device holds the GPU's context
	streams  [schedule.Streams]stream
	tickets  *kernels.Tensor // counters for the sums of batchnorm.cu, which leave them at zero
	modules  map[source.Module]cu.Module
	chosen   map[string]choice
	buffers  map[*buffer]bool
	programs map[*program]bool
}

// stream is a CUDA stream, and what its work cannot share with another's.
type stream struct {
	cu.Stream
	handle    *cudnn.Handle
	searches  map[cudnn.Problem]*cudnn.Search
	workspace *workspace // the newest, if any program uses one
}

// Open returns the GPU with this index, as CUDA numbers them.
func Open(index int) (kernels.Device, error) {
	d, err := open(index)
	if err != nil {
		return nil, fmt.Errorf("cuda:%d: %w", index, err)
	}
	return d, nil
}

func open(index int) (*device, error) {
	g, err := findGPU(index)
	if err != nil {
		return nil, err
	}
	d := &device{
		gpu: g, thread: startThread(), policy: defaultPolicy(g), cache: cache.Default(),
		modules: map[source.Module]cu.Module{}, chosen: map[string]choice{},
		buffers: map[*buffer]bool{}, programs: map[*program]bool{},
	}
	if err := d.thread.do(d.start); err != nil {
		_ = d.Close() // the first error says more
		return nil, err
	}
	return d, nil
}

func (d *device) start() (err error) {
	if d.driver, err = capture.Load(); err != nil {
		return err
	}
	if d.compiler, err = findNVRTC(d.arch); err != nil {
		return err
	}
	if d.cudnn, err = findCuDNN(); err != nil {
		return err
	}
	context, err := d.RetainPrimaryCtx()
	if err != nil {
		return failure("use the GPU", err)
	}
	d.retained = true
	if err := cu.SetCurrentContext(context); err != nil {
		return failure("use the GPU", err)
	}
	for i := range d.streams {
		s := &d.streams[i]
		if s.Stream, err = cu.MakeStream(cu.NonBlocking); err != nil {
			return failure("create a stream", err)
		}
		if s.handle, err = d.cudnn.NewHandle(s.raw()); err != nil {
			return err
		}
		s.searches = map[cudnn.Problem]*cudnn.Search{}
	}
	d.tickets = kernels.NewTensor(kernels.I32, d.tableBlocks())
	if d.tickets.Buffer, err = d.alloc(d.tickets.Bytes()); err != nil {
		return err
	}
	return d.fill(d.tickets, 0)
}

func (s *stream) raw() uintptr { return uintptr(unsafe.Pointer(s.C())) }

func (d *device) Traits() kernels.Traits {
	precisions := []kernels.Precision{kernels.FP32, kernels.Float16}
	if d.arch >= 80 {
		precisions = []kernels.Precision{kernels.BFloat16, kernels.TF32, kernels.FP32, kernels.Float16}
	}
	return kernels.Traits{Name: fmt.Sprint("cuda:", d.index), Hardware: d.String(), Precisions: precisions, Pad: pad}
}

// pad rounds a pixel up to 16 bytes, which is what tensor cores and the wide kernels load. An image is rounded only to
// four channels: cuDNN has engines for those, and more would multiply the first layer's work.
func pad(channels int, t kernels.DType, image bool) int {
	multiple := 16 / t.Size()
	if image && channels <= 4 {
		multiple = 4
	}
	return roundUp(channels, multiple)
}

func (d *device) Wait() error { return d.thread.do(d.wait) }

func (d *device) wait() error { return failure("finish its work", cu.Synchronize()) }

func (d *device) Close() error {
	defer d.thread.stop()
	if err := d.thread.do(d.close); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// close frees whatever was made, even after a fault, which makes most of these calls fail.
func (d *device) close() error {
	if !d.retained {
		return nil
	}
	err := d.wait()
	for p := range d.programs {
		p.free()
	}
	for b := range d.buffers {
		b.free()
	}
	for _, module := range d.modules {
		_ = module.Unload()
	}
	for _, s := range d.streams {
		for _, search := range s.searches {
			search.Close()
		}
		if s.handle != nil {
			s.handle.Destroy()
		}
		if s.Stream != cu.NoStream {
			_ = s.Destroy()
		}
	}
	return errors.Join(err, failure("let go of the GPU", d.ReleasePrimaryCtx()))
}

// function returns a kernel, compiling its module if neither the device nor the cache has it.
func (d *device) function(m source.Module, name string) (cu.Function, error) {
	module, ok := d.modules[m]
	if !ok {
		var err error
		if module, err = d.load(m); err != nil {
			return cu.Function{}, err
		}
		d.modules[m] = module
	}
	function, err := module.Function(name)
	return function, failure("find the kernel "+name, err)
}

func (d *device) load(m source.Module) (cu.Module, error) {
	text := m.Text()
	key := fmt.Sprintf("kernels, NVRTC %s, sm_%d\n%s", d.compiler.Version(), d.arch, text)
	if cubin, ok := d.cache.Get(key); ok {
		if module, err := cu.LoadData(string(cubin)); err == nil {
			return module, nil
		}
	}
	cubin, _, err := d.compiler.Compile(m.Family, text, d.arch)
	if err != nil {
		return cu.Module{}, err
	}
	d.cache.Put(key, cubin)
	module, err := cu.LoadData(string(cubin))
	return module, failure("load "+m.Family, err)
}

// failure explains an error of the driver, and passes nil through.
func failure(action string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, cu.OutOfMemory) {
		err = kernels.ErrOutOfMemory
	}
	return fmt.Errorf("CUDA cannot %s: %w", action, err)
}

func divideUp(n, by int) int { return (n + by - 1) / by }

func roundUp(n, multiple int) int { return divideUp(n, multiple) * multiple }
