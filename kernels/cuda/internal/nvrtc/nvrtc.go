// Package nvrtc compiles CUDA C++ to machine code with NVIDIA's run-time compiler, which needs no GPU.
package nvrtc

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"pith/kernels/cuda/internal/library"
)

// Compiler is a loaded NVRTC.
type Compiler struct {
	Path         string
	Major, Minor int32

	create    func(program *uintptr, source, name string, headers int32, bodies, names uintptr) int32
	destroy   func(program *uintptr) int32
	compile   func(program uintptr, count int32, options **byte) int32
	describe  func(status int32) string
	log, code output
}

// output is the pair of calls that fetch one of a program's results.
type output struct {
	size func(program uintptr, size *uint64) int32
	get  func(program uintptr, into *byte) int32
}

func (o output) read(program uintptr) []byte {
	var size uint64
	if o.size(program, &size) != 0 || size == 0 {
		return nil
	}
	result := make([]byte, size)
	if o.get(program, &result[0]) != 0 {
		return nil
	}
	return result
}

// Find loads the first of these major versions that is installed.
func Find(majors ...int) (*Compiler, error) {
	err := errors.New("no version of NVRTC suits this GPU and driver")
	for _, major := range majors {
		var lib *library.Library
		if lib, err = library.Find(fmt.Sprintf("libnvrtc.so.%d", major)); err == nil {
			return New(lib)
		}
	}
	return nil, err
}

// New binds a loaded libnvrtc.
func New(lib *library.Library) (*Compiler, error) {
	c := new(Compiler)
	var version func(major, minor *int32) int32
	err := lib.Bind(map[string]any{
		"nvrtcVersion": &version, "nvrtcGetErrorString": &c.describe,
		"nvrtcCreateProgram": &c.create, "nvrtcDestroyProgram": &c.destroy, "nvrtcCompileProgram": &c.compile,
		"nvrtcGetProgramLogSize": &c.log.size, "nvrtcGetProgramLog": &c.log.get,
		"nvrtcGetCUBINSize": &c.code.size, "nvrtcGetCUBIN": &c.code.get,
	})
	if err != nil {
		return nil, err
	}
	c.Path = lib.Path
	if status := version(&c.Major, &c.Minor); status != 0 {
		return nil, fmt.Errorf("%s does not give its version: %s", c.Path, c.describe(status))
	}
	lib.LoadNeighbours(fmt.Sprintf("libnvrtc-builtins.so.%d.%d", c.Major, c.Minor))
	return c, nil
}

// Version returns the compiler's version, such as "13.0".
func (c *Compiler) Version() string { return fmt.Sprintf("%d.%d", c.Major, c.Minor) }

// Compile returns the machine code of a source for an architecture, such as 90 for sm_90, and the compiler's messages.
func (c *Compiler) Compile(name, source string, arch int, options ...string) (cubin []byte, log string, err error) {
	var program uintptr
	if status := c.create(&program, source, name, 0, 0, 0); status != 0 {
		return nil, "", fmt.Errorf("NVRTC refuses %s: %s", name, c.describe(status))
	}
	defer c.destroy(&program)

	var pinner runtime.Pinner
	defer pinner.Unpin()
	var arguments []*byte
	for _, option := range append([]string{fmt.Sprintf("--gpu-architecture=sm_%d", arch), "--std=c++17"}, options...) {
		argument := &[]byte(option + "\x00")[0]
		pinner.Pin(argument)
		arguments = append(arguments, argument)
	}
	status := c.compile(program, int32(len(arguments)), &arguments[0])
	log = strings.TrimSpace(unix.ByteSliceToString(c.log.read(program)))
	if status == 0 {
		cubin = c.code.read(program)
	}
	if cubin == nil {
		return nil, log, fmt.Errorf("NVRTC %s cannot compile %s for sm_%d (a new GPU needs a new NVRTC): %s: %s",
			c.Version(), name, arch, c.describe(status), log)
	}
	return cubin, log, nil
}
