// Package cudnn runs convolutions through the graph API of cuDNN 9.
//
// That API has one kind of object, the descriptor: it is created, given attributes, and finalized. A Problem becomes
// descriptors of tensors and operations, and those a graph. cuDNN's heuristics rank the engines that might run the
// graph. An engine that does accept it becomes a Plan, which runs on any tensors of the right shapes.
//
// Calls that involve a Handle must be made on a thread that has its CUDA context.
package cudnn

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"pith/kernels"
	"pith/kernels/cuda/internal/library"
)

// Library is a loaded cuDNN.
type Library struct {
	Path string
	// Version reads 91900 for 9.19.0, and CUDA, the version that it was built for, 13000 for 13.0.
	Version, CUDA int

	describe      func(status int32) string
	createHandle  func(handle *uintptr) int32
	destroyHandle func(handle uintptr) int32
	setStream     func(handle, stream uintptr) int32
	create        func(kind int32, d *descriptor) int32
	destroy       func(d descriptor) int32
	set           func(d descriptor, attribute, kind int32, count int64, values unsafe.Pointer) int32
	get           func(d descriptor, attribute, kind int32, room int64, count *int64, values unsafe.Pointer) int32
	finalize      func(d descriptor) int32
	execute       func(handle uintptr, plan, pack descriptor) int32
}

// Find loads the installed cuDNN 9.
func Find() (*Library, error) {
	lib, err := library.Find("libcudnn.so.9")
	if err != nil {
		return nil, err
	}
	return New(lib)
}

// New binds a loaded libcudnn, and loads the libraries that it will ask for by name.
func New(lib *library.Library) (*Library, error) {
	l := new(Library)
	var version, cudaVersion func() uint64
	err := lib.Bind(map[string]any{
		"cudnnGetVersion": &version, "cudnnGetCudartVersion": &cudaVersion, "cudnnGetErrorString": &l.describe,
		"cudnnCreate": &l.createHandle, "cudnnDestroy": &l.destroyHandle, "cudnnSetStream": &l.setStream,
		"cudnnBackendCreateDescriptor": &l.create, "cudnnBackendDestroyDescriptor": &l.destroy,
		"cudnnBackendSetAttribute": &l.set, "cudnnBackendGetAttribute": &l.get,
		"cudnnBackendFinalize": &l.finalize, "cudnnBackendExecute": &l.execute,
	})
	if err != nil {
		return nil, err
	}
	parts := 0
	for _, part := range []string{"graph", "heuristic", "engines_*"} {
		parts += lib.LoadNeighbours("libcudnn_" + part + ".so.9")
	}
	l.Path, l.Version, l.CUDA = lib.Path, int(version()), int(cudaVersion())
	if parts > 0 {
		for _, name := range []string{"nvrtc", "nvJitLink", "cublasLt"} {
			// Only some engines need these, and cuDNN refuses those engines without them.
			_, _ = library.Find(fmt.Sprintf("lib%s.so.%d", name, l.CUDA/1000))
		}
	}
	return l, nil
}

// Handle is cuDNN's state for one stream.
type Handle struct {
	lib *Library
	raw uintptr
	// target is the attributes that tell each kind of descriptor which GPU it is for.
	target map[int32][]attribute
}

// NewHandle returns a handle whose work goes on a stream.
func (l *Library) NewHandle(stream uintptr) (*Handle, error) {
	h := &Handle{lib: l}
	if err := l.check("start", l.createHandle(&h.raw)); err != nil {
		return nil, err
	}
	if err := l.check("take a stream", l.setStream(h.raw, stream)); err != nil {
		h.Destroy()
		return nil, err
	}
	h.target = map[int32][]attribute{
		kindGraph: {attr(attrGraphHandle, typeHandle, h.raw)},
		kindPlan:  {attr(attrPlanHandle, typeHandle, h.raw)},
	}
	return h, nil
}

// build makes a descriptor for the handle's GPU.
func (h *Handle) build(a *arena, what string, kind int32, attributes ...attribute) descriptor {
	return a.build(what, kind, slices.Concat(h.target[kind], attributes)...)
}

// Destroy frees the handle. Its searches are closed first.
func (h *Handle) Destroy() { h.lib.destroyHandle(h.raw) }

func (l *Library) check(action string, status int32) error {
	if status == 0 {
		return nil
	}
	cause := kernels.ErrOutOfMemory
	if status != statusDeviceAllocation {
		cause = errors.New(l.describe(status))
	}
	return fmt.Errorf("cuDNN cannot %s: %w", action, cause)
}

type descriptor uintptr

// attribute is a value for a descriptor.
type attribute struct {
	name, kind int32
	count      int
	values     unsafe.Pointer
}

func attr[T any](name, kind int32, values ...T) attribute {
	return attribute{name, kind, len(values), unsafe.Pointer(unsafe.SliceData(values))}
}

// arena makes descriptors that are destroyed together. After its first failure it does nothing, so that a run of
// calls needs one check of err at the end.
type arena struct {
	lib  *Library
	made []descriptor
	err  error
}

// empty returns a descriptor for cuDNN to fill.
func (a *arena) empty(kind int32) (d descriptor) {
	if a.err != nil {
		return 0
	}
	if a.err = a.lib.check("create a descriptor", a.lib.create(kind, &d)); a.err == nil {
		a.made = append(a.made, d)
	}
	return d
}

// build returns a finalized descriptor. what names it in an error.
func (a *arena) build(what string, kind int32, attributes ...attribute) descriptor {
	d := a.empty(kind)
	for _, v := range attributes {
		if a.err == nil {
			a.err = a.lib.check("describe "+what, a.lib.set(d, v.name, v.kind, int64(v.count), v.values))
		}
	}
	if a.err == nil {
		a.err = a.lib.check("accept "+what, a.lib.finalize(d))
	}
	return d
}

// read fills values with an attribute of d, and returns the part that it filled.
func read[T any](a *arena, d descriptor, name, kind int32, values []T) []T {
	var count int64
	if a.err == nil {
		status := a.lib.get(d, name, kind, int64(len(values)), &count, unsafe.Pointer(&values[0]))
		a.err = a.lib.check(fmt.Sprint("report attribute ", name), status)
	}
	if a.err != nil {
		return nil
	}
	return values[:min(int(count), len(values))]
}

func (a *arena) destroy() {
	for _, d := range slices.Backward(a.made) {
		a.lib.destroy(d)
	}
	a.made = nil
}
