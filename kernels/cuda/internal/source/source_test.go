package source

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pith/kernels"
	"pith/kernels/cuda/internal/installed"
	"pith/kernels/cuda/internal/nvrtc"
)

var usage = regexp.MustCompile(`^// types: (.+); widths: (.+)\n`)

// modules lists every specialisation that the files say the device asks for.
func modules(t testing.TB) (all []Module) {
	t.Helper()
	names, err := fs.Glob(files, "*.cu")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		types, widths := []string{"f32", "bf16", "f16"}, []string{"1", "wide"}
		text, _ := files.ReadFile(name) // it was just listed
		if said := usage.FindStringSubmatch(string(text)); said != nil {
			types, widths = strings.Fields(said[1]), strings.Fields(said[2])
		}
		before := len(all)
		for dtype := range typeNames {
			for _, width := range []int{1, 2, 4, 8, 16} {
				asked := slices.Contains(widths, fmt.Sprint(width)) || width*dtype.Size() == 16 && slices.Contains(widths, "wide")
				if asked && slices.Contains(types, dtype.String()) {
					all = append(all, Module{name, dtype, width})
				}
			}
		}
		if len(all)-before != len(types)*len(widths) {
			t.Fatalf("%s names a type or a width that does not exist: %v, %v", name, types, widths)
		}
	}
	return all
}

// realCompiler returns NVRTC, and the options that make it compile afresh and report on each kernel.
func realCompiler(t testing.TB) (*nvrtc.Compiler, []string) {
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
			all := modules(t)
			for i, m := range all {
				// The older cards differ in a few instructions, which the widest module of each type has too.
				if arch < 90 && i+1 < len(all) && all[i+1].Width > m.Width && all[i+1].Family == m.Family && all[i+1].Type == m.Type {
					continue
				}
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

// BenchmarkCompile measures what each module costs a first run, in processor time.
func BenchmarkCompile(b *testing.B) {
	compiler, options := realCompiler(b)
	for _, m := range modules(b) {
		b.Run(fmt.Sprintf("%s/%v/%d", m.Family, m.Type, m.Width), func(b *testing.B) {
			installed.ReportProcessorTime(b, func() {
				if _, _, err := compiler.Compile(m.Family, m.Text(), 90, options...); err != nil {
					b.Fatal(err)
				}
			})
		})
	}
}
