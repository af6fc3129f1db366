package cudnn

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"pith/kernels"
	"pith/kernels/cuda/internal/installed"
	"pith/kernels/cuda/internal/library"
	"pith/kernels/devicetest"
)

const (
	kindDevice           = 38   // CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR
	typeChar             = 24   // CUDNN_TYPE_CHAR
	attrDeviceJSON       = 2702 // CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION
	attrHeuristicsDevice = 204  // CUDNN_ATTR_ENGINEHEUR_DEVICEPROP
	attrPlanDevice       = 407  // CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP
)

const h100 = `{"deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "driverVer": 13020, "cudaDeviceId": 0, "pciDeviceId": 0,
"isTccDriver": 0, "multiProcessorCount": 132, "warpSize": 32, "supportCoopLaunch": 1, "maxCtasPerSM": 32,
"maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64], "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048,
"regsPerBlock": 65536, "maxRegistersPerSM": 65536, "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448,
"reservedSharedMemoryPerBlock": 1024, "oversizedSharedMemoryPerBlock": 0, "totalGlobalMem": 85029158912, "l2CacheSize": 52428800,
"smClockRateKHz": 1980000, "memClockRateKHz": 2619000, "memoryBusWidth": 5120}`

func realLibrary(t testing.TB) *Library {
	t.Helper()
	// cuDNN insists on loading a driver, even if it is only the toolkit's link stub.
	stubs := library.Glob(library.Folders(), "stubs/libcuda.so")
	if _, err := library.Open(append(stubs, "libcuda.so.1")[0]); err != nil {
		installed.Missing(t, "there is neither an NVIDIA driver nor a toolkit; set CUDA_HOME")
	}
	lib, err := New(installed.Library(t, "PITH_TEST_CUDNN", "libcudnn.so.9"))
	if err != nil {
		t.Fatal(err)
	}
	return lib
}

// describedH100 returns a handle that plans for an H100 from its description, as cuDNN can without a GPU.
func describedH100(t testing.TB) *Handle {
	t.Helper()
	a := &arena{lib: realLibrary(t)}
	if a.lib.Version < 90800 {
		installed.Missing(t, "planning without a GPU needs cuDNN 9.8")
	}
	t.Cleanup(a.destroy)
	device := a.build("a GPU", kindDevice, attr(attrDeviceJSON, typeChar, []byte(h100+"\x00")...))
	if a.err != nil {
		t.Fatal(a.err)
	}
	return &Handle{lib: a.lib, target: map[int32][]attribute{
		kindHeuristics: {attr(attrHeuristicsDevice, typeDescriptor, device)},
		kindPlan:       {attr(attrPlanDevice, typeDescriptor, device)},
	}}
}

func TestConstantsAreThoseOfTheHeader(t *testing.T) {
	folder := filepath.Dir(realLibrary(t).Path)
	headers := slices.Concat(
		library.Glob([]string{filepath.Dir(folder), "/usr"}, "include/cudnn_graph.h"),
		library.Glob([]string{"/usr/include"}, "*/cudnn_graph.h"))
	if len(headers) == 0 {
		installed.Missing(t, "cudnn_graph.h is not installed beside "+folder)
	}
	text := func(path string) string {
		raw, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(raw)
	}
	defined := map[string]string{}
	for _, m := range regexp.MustCompile(`(CUDNN_\w+)(?: +CUDNN_DEPRECATED_ENUM)? += (\d+)`).FindAllStringSubmatch(text(headers[0]), -1) {
		defined[m[1]] = m[2]
	}
	constants := regexp.MustCompile(`(?m)^\t(\w+) += (\S+)(?: +// (\w+))?`).FindAllStringSubmatch(text("enums.go"), -1)
	if len(constants) < 90 {
		t.Fatalf("found only %d constants in enums.go", len(constants))
	}
	for _, m := range constants {
		if name, value, theirs := m[1], m[2], m[3]; defined[theirs] != value {
			t.Errorf("%s is %s, but %s has %q as %q", name, value, headers[0], theirs, defined[theirs])
		}
	}
}

// layers holds each kind of convolution in LeNet, ResNet-20 and ResNet-50, with channels as the device pads them.
var layers = []struct{ batch, side, inputs, outputs, size, stride, pad int }{
	{128, 28, 4, 8, 5, 1, 2}, {128, 14, 8, 16, 5, 1, 0}, {128, 1, 400, 120, 1, 1, 0},
	{128, 32, 4, 16, 3, 1, 1}, {128, 32, 16, 16, 3, 1, 1}, {128, 32, 16, 32, 3, 2, 1}, {128, 32, 16, 32, 1, 2, 0},
	{128, 16, 32, 32, 3, 1, 1}, {128, 8, 64, 64, 3, 1, 1}, {128, 1, 64, 16, 1, 1, 0},
	{256, 224, 4, 64, 7, 2, 3}, {256, 56, 64, 64, 3, 1, 1}, {256, 56, 64, 256, 1, 1, 0}, {256, 56, 256, 512, 1, 2, 0},
	{256, 56, 128, 128, 3, 2, 1}, {256, 14, 1024, 256, 1, 1, 0}, {256, 7, 512, 512, 3, 1, 1}, {256, 1, 2048, 1000, 1, 1, 0},
}

func eachLayer(t *testing.T, check func(t *testing.T, h *Handle, p Problem)) {
	h := describedH100(t)
	for _, l := range layers {
		t.Run(fmt.Sprint(l), func(t *testing.T) {
			check(t, h, Problem{
				Geometry: kernels.Geometry{Window: devicetest.Square(l.size, l.stride, l.pad), Groups: 1},
				Input:    [4]int{l.batch, l.side, l.side, l.inputs}, Outputs: l.outputs,
			})
		})
	}
}

// onTensorCores counts the engines of some tiers that use tensor cores, and those that do not.
func onTensorCores(t *testing.T, h *Handle, p Problem, tiers ...Tier) (with, without int) {
	t.Helper()
	s := h.Search(p)
	defer s.Close()
	for _, tier := range tiers {
		for _, config := range s.engines[tier] {
			if numerical, _ := s.arena.notes(config); slices.Contains(numerical, noteTensorCore) {
				with++
			} else {
				without++
			}
		}
	}
	if s.arena.err != nil {
		t.Fatal(s.arena.err)
	}
	return with, without
}

func TestAnH100HasRepeatableEnginesAtEachPrecision(t *testing.T) {
	eachLayer(t, func(t *testing.T, h *Handle, p Problem) {
		for _, p.Pass = range []Pass{Forward, GradInput, GradFilter} {
			for _, p.Type = range []kernels.DType{kernels.BF16, kernels.F16, kernels.F32} {
				p.TF32 = p.Type == kernels.F32
				if with, _ := onTensorCores(t, h, p, Preferred); with == 0 {
					t.Errorf("%+v has no engine on tensor cores", p)
				}
			}
			p.TF32 = false
			if with, without := onTensorCores(t, h, p, Preferred, Fallback); with > 0 || without == 0 {
				t.Errorf("%+v has %d engines on tensor cores, and %d exact ones", p, with, without)
			}
		}
	})
}

func TestAnH100HasEnginesForDilatedAndDepthwiseLayers(t *testing.T) {
	h := describedH100(t)
	dilated := devicetest.Square(3, 1, 2)
	dilated.Gap = kernels.Size{H: 1, W: 1}
	for _, g := range []kernels.Geometry{{Window: dilated, Groups: 1}, {Window: dilated, Groups: 96}, {Window: devicetest.Square(5, 2, 2), Groups: 96}} {
		p := Problem{Geometry: g, Input: [4]int{64, 28, 28, 96}, Outputs: 96}
		for _, p.Pass = range []Pass{Forward, GradInput, GradFilter} {
			for _, p.Type = range []kernels.DType{kernels.BF16, kernels.F16, kernels.F32} {
				if with, without := onTensorCores(t, h, p, Preferred, Fallback); with+without == 0 {
					t.Errorf("%+v has no repeatable engine", p)
				}
			}
		}
	}
}

var withSum = Epilogue{Scale: true, Bias: true, ReLU: true, Floor: -128, Ceiling: 127, Sum: true, SumReLU: true, SumFloor: -30}

func TestAnH100HasEnginesForAnUnfoldedStemAndForEachEpilogue(t *testing.T) {
	h, point := describedH100(t), kernels.Geometry{Window: devicetest.Square(1, 1, 0)}
	column := kernels.Window{Size: kernels.Size{H: 7, W: 1}, Stride: kernels.Size{H: 2, W: 1}}
	for _, p := range []Problem{
		{Type: kernels.I8, Geometry: kernels.Geometry{Window: column}, Input: [4]int{256, 230, 112, 32}, Outputs: 64, Epilogue: Epilogue{Scale: true, Bias: true}},
		{Type: kernels.I8, Geometry: point, Input: [4]int{256, 56, 56, 64}, Outputs: 256, Epilogue: withSum},
		{Type: kernels.BF16, Geometry: point, Input: [4]int{256, 56, 56, 24}, Outputs: 144, Epilogue: Epilogue{Bias: true, ReLU: true, Ceiling: 6}},
	} {
		p.Groups = 1
		if with, _ := onTensorCores(t, h, p, Preferred); with == 0 {
			t.Errorf("%+v has no engine on tensor cores", p)
		}
	}
}

// resNet50 lists its convolutions' distinct shapes, as side, inputs, outputs, size and stride.
var resNet50 = [][5]int{
	{224, 4, 64, 7, 2}, {56, 64, 64, 1, 1}, {56, 64, 64, 3, 1}, {56, 64, 256, 1, 1}, {56, 256, 64, 1, 1},
	{56, 256, 128, 1, 1}, {56, 128, 128, 3, 2}, {28, 128, 512, 1, 1}, {56, 256, 512, 1, 2}, {28, 512, 128, 1, 1}, {28, 128, 128, 3, 1},
	{28, 512, 256, 1, 1}, {28, 256, 256, 3, 2}, {14, 256, 1024, 1, 1}, {28, 512, 1024, 1, 2}, {14, 1024, 256, 1, 1}, {14, 256, 256, 3, 1},
	{14, 1024, 512, 1, 1}, {14, 512, 512, 3, 2}, {7, 512, 2048, 1, 1}, {14, 1024, 2048, 1, 2}, {7, 2048, 512, 1, 1}, {7, 512, 512, 3, 1},
	{1, 2048, 1000, 1, 1},
}

// BenchmarkSearch measures the host's part in choosing the engines of a ResNet-50 step: the heuristics, and ten plans of each.
func BenchmarkSearch(b *testing.B) {
	h := describedH100(b)
	installed.ReportProcessorTime(b, func() {
		for _, l := range resNet50 {
			p := Problem{
				Geometry: kernels.Geometry{Window: devicetest.Square(l[3], l[4], l[3]/2), Groups: 1},
				Type:     kernels.BF16, Input: [4]int{256, l[0], l[0], l[1]}, Outputs: l[2],
			}
			for _, p.Pass = range []Pass{Forward, GradInput, GradFilter} {
				s := h.Search(p)
				for rank := range 10 {
					_, _ = s.Plan(Preferred, rank) // a refusal takes time too
				}
				s.Close()
			}
		}
	})
}

func TestAnH100HasFusedEngines(t *testing.T) {
	eachLayer(t, func(t *testing.T, h *Handle, bare Problem) {
		fused := []Problem{
			{Type: kernels.BF16, Epilogue: Epilogue{Bias: true, Residual: true, ReLU: true}},
			{Type: kernels.BF16, Pass: GradInput, Accumulate: true},
			{Type: kernels.I8, Epilogue: Epilogue{Scale: true, Bias: true}},
			{Type: kernels.I8, Epilogue: Epilogue{Scale: true, Bias: true, ReLU: true, Floor: -30}},
		}
		for _, p := range fused {
			p.Geometry, p.Input, p.Outputs = bare.Geometry, bare.Input, bare.Outputs
			if with, _ := onTensorCores(t, h, p, Preferred); with == 0 {
				t.Errorf("%+v has no engine on tensor cores", p)
			}
		}
	})
}

func TestPlansAreReusedUntilPruned(t *testing.T) {
	h := describedH100(t)
	p := Problem{
		Pass: GradFilter, Type: kernels.BF16, Input: [4]int{128, 32, 32, 16}, Outputs: 16,
		Geometry: kernels.Geometry{Window: devicetest.Square(3, 1, 1), Groups: 1},
	}
	s := h.Search(p)
	defer s.Close()
	plan := func(rank int) *Plan {
		plan, err := s.Plan(Preferred, rank)
		if err != nil {
			t.Fatal(err)
		}
		return plan
	}
	kept, dropped := plan(0), plan(1)
	kept.Keep()
	s.Prune()
	if plan(0) != kept || plan(1) == dropped {
		t.Error("Prune should free just the plans that were not kept")
	}
	if _, err := s.Plan(Preferred, MaxEngines); !errors.Is(err, ErrNoMoreEngines) {
		t.Errorf("a rank past the end gave %v", err)
	}

	p.Outputs = 0
	refused := h.Search(p)
	defer refused.Close()
	if _, err := refused.Plan(Preferred, 0); !errors.Is(err, ErrNoMoreEngines) {
		t.Errorf("a problem that cuDNN refuses gave %v", err)
	}
}

func TestNotesRuleOutInexactEngines(t *testing.T) {
	fp32, tf32, bf16 := Problem{Type: kernels.F32}, Problem{Type: kernels.F32, TF32: true}, Problem{Type: kernels.BF16}
	for _, c := range []struct {
		numerical, behavior []int32
		want                [3]bool
	}{
		{nil, nil, [3]bool{true, true, true}},
		{[]int32{noteTensorCore}, nil, [3]bool{false, true, true}},
		{[]int32{noteWinograd}, nil, [3]bool{false, true, true}},
		{[]int32{noteTensorCore, noteDownConvert}, nil, [3]bool{}},
		{[]int32{noteReducedPrecision}, nil, [3]bool{}},
		{nil, []int32{noteReorderedFilter}, [3]bool{}},
	} {
		for i, p := range []Problem{fp32, tf32, bf16} {
			if p.allows(c.numerical, c.behavior) != c.want[i] {
				t.Errorf("notes %v and %v for %v (TF32 %t): allowed should be %t", c.numerical, c.behavior, p.Type, p.TF32, c.want[i])
			}
		}
	}
}
