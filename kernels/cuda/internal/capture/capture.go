// Package capture records the work put on a CUDA stream as a graph, and replays it. gorgonia.org/cu lacks these
// calls, pinned memory, and a safe way to launch a kernel.
// Every one must be made on a thread that has the stream's context.
package capture

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"pith/kernels"
	"pith/kernels/cuda/internal/library"
)

const (
	relaxedMode = 2 // CU_STREAM_CAPTURE_MODE_RELAXED: cuDNN may allocate while it is being recorded
	outOfMemory = 2 // CUDA_ERROR_OUT_OF_MEMORY
)

// Driver is the graph calls of the loaded CUDA driver.
type Driver struct {
	Path string

	begin        func(stream uintptr, mode int32) int32
	end          func(stream uintptr, recording *uintptr) int32
	instantiate  func(graph *uintptr, recording uintptr, flags uint64) int32
	launch       func(graph, stream uintptr) int32
	discard      func(recording uintptr) int32
	destroyGraph func(graph uintptr) int32
	allocPinned  func(host **byte, bytes uint64, flags uint32) int32
	freePinned   func(host *byte) int32
	launchKernel func(function, blocksX, blocksY, blocksZ, threadsX, threadsY, threadsZ, shared, stream uintptr, arguments, extra **uint64) int32
}

// Load binds the driver.
func Load() (*Driver, error) {
	lib, err := library.Open("libcuda.so.1")
	if err != nil {
		return nil, err
	}
	d := new(Driver)
	err = lib.Bind(map[string]any{
		"cuStreamBeginCapture_v2": &d.begin, "cuStreamEndCapture": &d.end, "cuGraphDestroy": &d.discard,
		"cuGraphInstantiateWithFlags": &d.instantiate, "cuGraphLaunch": &d.launch, "cuGraphExecDestroy": &d.destroyGraph,
		"cuLaunchKernel": &d.launchKernel, "cuMemHostAlloc": &d.allocPinned, "cuMemFreeHost": &d.freePinned,
	})
	d.Path = lib.Path
	return d, err
}

// AllocPinned returns host memory that is never paged out, so that the GPU can copy from it with no help.
func (d *Driver) AllocPinned(bytes int) ([]byte, error) {
	var start *byte
	if err := check("pin host memory", d.allocPinned(&start, uint64(max(bytes, 1)), 0)); err != nil {
		return nil, err
	}
	return unsafe.Slice(start, bytes), nil
}

// FreePinned frees what AllocPinned returned.
func (d *Driver) FreePinned(host []byte) { d.freePinned(unsafe.SliceData(host)) }

// Extent is the size of a grid or of a block.
type Extent struct{ X, Y int }

// Launch puts a run of a kernel on a stream. Each argument starts a word.
//
// The Launch of gorgonia.org/cu stores pointers in memory fresh from malloc. Go's garbage collector takes the old bytes
// there for pointers too, and ends the program if one names an object that it has freed.
func (d *Driver) Launch(name string, function, stream uintptr, blocks, threads Extent, words []uint64) error {
	var pins runtime.Pinner
	defer pins.Unpin()
	arguments := make([]*uint64, len(words)+1) // never empty
	for i := range words {
		arguments[i] = &words[i]
		pins.Pin(arguments[i])
	}
	return check("launch "+name, d.launchKernel(function,
		uintptr(blocks.X), uintptr(blocks.Y), 1, uintptr(threads.X), uintptr(threads.Y), 1, 0, stream, &arguments[0], nil))
}

// Graph is recorded work, ready to replay.
type Graph struct {
	driver         *Driver
	handle, stream uintptr
}

// Record calls enqueue, and returns what it put on the stream without running any of it.
// The stream is usable afterwards, however enqueue ends.
func (d *Driver) Record(stream uintptr, enqueue func() error) (*Graph, error) {
	if err := check("start recording a graph", d.begin(stream, relaxedMode)); err != nil {
		return nil, err
	}
	var recording uintptr
	end := sync.OnceValue(func() int32 { return d.end(stream, &recording) })
	defer func() {
		if end() == 0 {
			d.discard(recording)
		}
	}()
	if err := enqueue(); err != nil {
		return nil, err
	}
	if err := check("record a graph", end()); err != nil {
		return nil, err
	}
	g := &Graph{driver: d, stream: stream}
	if err := check("prepare a graph", d.instantiate(&g.handle, recording, 0)); err != nil {
		return nil, err
	}
	return g, nil
}

// Launch puts the work on the stream that it was recorded from.
func (g *Graph) Launch() error { return check("launch a graph", g.driver.launch(g.handle, g.stream)) }

// Destroy frees the graph.
func (g *Graph) Destroy() { g.driver.destroyGraph(g.handle) }

func check(action string, status int32) error {
	switch status {
	case 0:
		return nil
	case outOfMemory:
		return fmt.Errorf("cannot %s: %w", action, kernels.ErrOutOfMemory)
	}
	return fmt.Errorf("cannot %s: CUDA error %d", action, status)
}
