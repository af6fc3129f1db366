// Package source holds the GPU kernels, one file of CUDA C++ for each family of ops.
//
// The files include no header but those beside them, so that NVRTC alone can compile them. Each is compiled behind
// common.cuh and two definitions: T, the type of an element, and V, how many neighbouring elements a thread handles at once.
//
// The tests compile each file for every float type, one element wide and 16 bytes wide. A file that is used otherwise
// says so in its first line, such as "// types: f32 i8; widths: 1 4 wide".
package source

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"strings"
	"sync"

	"pith/kernels"
)

//go:embed *.cu *.cuh
var files embed.FS

// The families. A program compiles those that it uses side by side, so none is large.
const (
	Augment     = "augment.cu"
	BatchNorm   = "batchnorm.cu"
	Conv        = "conv.cu"
	Elementwise = "elementwise.cu"
	Fake        = "fake.cu"
	FakeNorm    = "fakenorm.cu"
	Function    = "function.cu"
	General     = "general.cu"
	Gather      = "gather.cu"
	Hits        = "hits.cu"
	IntConv     = "intconv.cu"
	Integer     = "integer.cu"
	Narrow      = "narrow.cu"
	NormGrad    = "normgrad.cu"
	NormPool    = "normpool.cu"
	Optim       = "optim.cu"
	Pool        = "pool.cu"
	Ranks       = "ranks.cu"
	Step        = "step.cu"
	Sums        = "sums.cu"
	Update      = "update.cu"
)

// Module is a family's kernels, specialised.
type Module struct {
	Family string
	Type   kernels.DType
	Width  int
}

// For returns the module whose threads take 16 bytes at once if count divides into such pieces, and else one element.
func For(family string, t kernels.DType, count int) Module {
	if wide := 16 / t.Size(); count%wide == 0 {
		return Module{family, t, wide}
	}
	return Module{family, t, 1}
}

var typeNames = map[kernels.DType]string{kernels.F32: "float", kernels.BF16: "bf16", kernels.F16: "f16", kernels.I8: "int8", kernels.I32: "int"}

// Text returns the module's whole source.
func (m Module) Text() string {
	return fmt.Sprintf("#define T %s\n#define V %d\n%s%s", typeNames[m.Type], m.Width, file("common.cuh"), file(m.Family))
}

// file returns a file's text, with those that it includes, marked so that the compiler's messages name each.
func file(name string) string {
	text, err := files.ReadFile(name)
	if err != nil {
		return fmt.Sprintf("#error %v\n", err)
	}
	lines := strings.SplitAfter(string(text), "\n")
	for i, line := range lines {
		if header, ok := strings.CutPrefix(line, "#include "); ok {
			lines[i] = fmt.Sprintf("%s#line %d %q\n", file(strings.Trim(header, "\"\n")), i+2, name)
		}
	}
	return fmt.Sprintf("#line 1 %q\n%s", name, strings.Join(lines, ""))
}

// Digest returns a text that changes whenever a kernel does.
var Digest = sync.OnceValue(func() string {
	hash := sha256.New()
	entries, _ := files.ReadDir(".") // the embedded root always exists
	for _, entry := range entries {
		hash.Write([]byte(file(entry.Name())))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
})
