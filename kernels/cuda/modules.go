//go:build pith_cuda

package cuda

import (
	"fmt"

	"gorgonia.org/cu"

	"pith/kernels/cuda/internal/source"
)

// module is a file of kernels on its way to the GPU. NVRTC needs no context, so each is compiled on a goroutine of its
// own, beside the others and beside the timing of convolutions. Only the device's thread loads it.
type module struct {
	// The goroutine sets the next three, and then closes compiled.
	cubin    []byte
	cached   bool
	err      error
	compiled chan struct{}

	loaded *cu.Module
}

// want starts on a module, unless that has been done. fresh passes the cache by.
func (d *device) want(m source.Module, fresh bool) *module {
	if known := d.modules[m]; known != nil && !fresh {
		return known
	}
	u, cache, compiler, arch := &module{compiled: make(chan struct{})}, d.cache, d.compiler, d.arch
	d.modules[m] = u
	go func() {
		defer close(u.compiled)
		text := m.Text()
		key := fmt.Sprintf("kernels, NVRTC %s, sm_%d\n%s", compiler.Version(), arch, text)
		if u.cubin, u.cached = cache.Get(key); u.cached && !fresh {
			return
		}
		u.cached = false
		if u.cubin, _, u.err = compiler.Compile(m.Family, text, arch); u.err == nil {
			cache.Put(key, u.cubin)
		}
	}()
	return u
}

// function waits for a module, and returns one of its kernels.
func (d *device) function(m source.Module, name string) (cu.Function, error) {
	u := d.want(m, false)
	for u.loaded == nil {
		if <-u.compiled; u.err != nil {
			return cu.Function{}, u.err
		}
		switch loaded, err := cu.LoadData(string(u.cubin)); {
		case err == nil:
			u.loaded, u.cubin = &loaded, nil
		case u.cached:
			u = d.want(m, true)
		default:
			return cu.Function{}, failure("load "+m.Family, err)
		}
	}
	function, err := u.loaded.Function(name)
	return function, failure("find the kernel "+name, err)
}

func (u *module) unload() {
	if <-u.compiled; u.loaded != nil {
		_ = u.loaded.Unload() // fails only after a fault
	}
}
