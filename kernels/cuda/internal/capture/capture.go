// Package capture records the work put on a CUDA stream as a graph, and replays it. gorgonia.org/cu lacks these
// calls. Every one must be made on a thread that has the stream's context.
package capture

import (
	"fmt"
	"sync"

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
	})
	d.Path = lib.Path
	return d, err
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
