package source

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pith/kernels"
	"pith/kernels/cuda/internal/installed"
	"pith/kernels/cuda/internal/nvrtc"
)

// modules lists every specialisation that the device asks for.
func modules() (all []Module) {
	floats := []kernels.DType{kernels.F32, kernels.BF16}
	anyType := append(floats, kernels.I8) //nolint:gocritic // a new list is wanted
	const wide = 0
	for _, family := range []struct {
		name   string
		types  []kernels.DType
		widths []int
	}{
		{Augment, floats, []int{1}},
		{BatchNorm, floats, []int{1, wide}},
		{Conv, floats, []int{1}},
		{Elementwise, floats, []int{1, wide}},
		{Gather, anyType, []int{1, 4}},
		{IntConv, []kernels.DType{kernels.I8, kernels.I32}, []int{1, 4, 8}},
		{Integer, []kernels.DType{kernels.I8}, []int{1, wide}},
		{Pool, anyType, []int{1, wide}},
		{Step, floats, []int{1, wide}},
	} {
		for _, t := range family.types {
			for _, width := range family.widths {
				if width == wide {
					width = 16 / t.Size()
				}
				all = append(all, Module{family.name, t, width})
			}
		}
	}
	return all
}

func TestEveryFileIsCompiled(t *testing.T) {
	entries, err := files.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name != "common.cuh" && !strings.Contains(fmt.Sprint(modules()), "{"+name) {
			t.Errorf("modules lacks %s", name)
		}
	}
}

// realCompiler returns NVRTC, and the options that make it compile afresh and report on each kernel.
func realCompiler(t *testing.T) (*nvrtc.Compiler, []string) {
	t.Helper()
	compiler, err := nvrtc.New(installed.Library(t, "PITH_TEST_NVRTC", "libnvrtc.so.13", "libnvrtc.so.12"))
	if err != nil {
		t.Fatal(err)
	}
	options := []string{"--ptxas-options=--verbose"}
	if compiler.Major > 12 || compiler.Minor >= 9 {
		// These versions keep a cache through the driver, by calls that an emulated one lacks.
		options = append(options, "--no-cache")
	}
	return compiler, options
}

// inMemory matches the assembler's report of a kernel that keeps variables in memory, not in registers.
var inMemory = regexp.MustCompile(`.*\n.*\b[1-9]\d* bytes (stack frame|spill).*`)

func TestNVRTCCompilesEveryKernel(t *testing.T) {
	compiler, options := realCompiler(t)
	oldest := 70
	if compiler.Major >= 13 {
		oldest = 75
	}
	for _, arch := range []int{oldest, 80, 90} {
		t.Run(fmt.Sprint("sm_", arch), func(t *testing.T) {
			t.Parallel()
			for _, m := range modules() {
				cubin, log, err := compiler.Compile(m.Family, m.Text(), arch, options...)
				log = strings.TrimPrefix(log, "nvrtc: warning: Architectures prior to") // about sm_70, not about the kernel
				switch {
				case err != nil:
					t.Errorf("%v: %v", m, err)
				case !strings.HasPrefix(string(cubin), "\x7fELF") || !strings.Contains(log, "registers"):
					t.Errorf("%v gave no machine code, or no report of it: %s", m, log)
				case strings.Contains(log, "warning"):
					t.Errorf("%v: %s", m, log)
				case arch == 90 && inMemory.MatchString(log):
					t.Errorf("%v does not fit in registers: %s", m, inMemory.FindAllString(log, -1))
				}
			}
		})
	}
}

func TestAMistakeIsNamedByFileAndLine(t *testing.T) {
	compiler, options := realCompiler(t)
	text := For(Pool, kernels.F32, 4).Text()
	_, _, err := compiler.Compile("module", text+"nonsense here;\n", 80, options...)
	want := fmt.Sprintf("pool.cu(%d)", strings.Count(file(Pool), "\n"))
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error does not say %s: %v", want, err)
	}
}
