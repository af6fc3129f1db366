//go:build pith_cuda

package cuda

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"gorgonia.org/cu"

	"pith/kernels"
	"pith/kernels/cuda/internal/cache"
	"pith/kernels/cuda/internal/capture"
	"pith/kernels/cuda/internal/cudnn"
	"pith/kernels/cuda/internal/nccl"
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

	// findNCCL is called only when the device joins a group. patience is how long it then waits for other ranks.
	findNCCL func() (*nccl.Library, error)
	patience time.Duration
	// comm connects the group. exchanging is set to it from the start of a program with collectives until that is known
	// to have ended well.
	comm, exchanging *nccl.Comm

	context  cu.CUContext
	retained bool // whether the device holds the GPU's context
	streams  [schedule.Streams]stream
	tickets  *kernels.Tensor // counters for the folds of table.cuh, which leave them at zero
	uploads  cu.Stream       // for stages
	modules  map[source.Module]*module
	stages   map[*stage]bool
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
		gpu: g, thread: startThread(), policy: defaultPolicy(g), cache: cache.Default(), findNCCL: findNCCL, patience: 10 * time.Minute,
		modules: map[source.Module]*module{}, stages: map[*stage]bool{}, chosen: map[string]choice{},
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
	if d.context, err = d.RetainPrimaryCtx(); err != nil {
		return failure("use the GPU", err)
	}
	d.retained = true
	if err := cu.SetCurrentContext(d.context); err != nil {
		return failure("use the GPU", err)
	}
	for i := range d.streams {
		s := &d.streams[i]
		if s.Stream, err = cu.MakeStream(cu.NonBlocking); err != nil {
			return failure("create a stream", err)
		}
		if i == schedule.Exchange { // it has no convolutions
			continue
		}
		if s.handle, err = d.cudnn.NewHandle(s.raw()); err != nil {
			return err
		}
		s.searches = map[cudnn.Problem]*cudnn.Search{}
	}
	if d.uploads, err = cu.MakeStream(cu.NonBlocking); err != nil {
		return failure("create a stream", err)
	}
	d.tickets = kernels.NewTensor(kernels.I32, d.tableBlocks())
	if d.tickets.Buffer, err = d.alloc(d.tickets.Bytes()); err != nil {
		return err
	}
	return d.fill(d.tickets, 0)
}

func (s *stream) raw() uintptr { return uintptr(unsafe.Pointer(s.C())) }

func (d *device) Traits() kernels.Traits {
	return traits(fmt.Sprint("cuda:", d.index), d.String(), d.arch)
}

func (d *device) Wait() error { return d.thread.do(d.wait) }

func (d *device) wait() error {
	err := d.await(func() error { return failure("finish its work", cu.Synchronize()) })
	if err == nil {
		d.exchanging = nil
	}
	return err
}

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
	if d.comm != nil {
		d.comm.Close()
	}
	for b := range d.buffers {
		b.free()
	}
	for _, module := range d.modules {
		module.unload()
	}
	for s := range d.stages {
		s.free()
	}
	if d.uploads != cu.NoStream {
		_ = d.uploads.Destroy()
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
