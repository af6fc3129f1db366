//go:build pith_cuda

package cuda

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/cu"

	"pith/kernels"
	"pith/kernels/cuda/cudatest"
	"pith/kernels/cuda/internal/cache"
	"pith/kernels/devicetest"
	"pith/kernels/reference"
)

// shared is the tests' cache, so that each kernel is compiled once.
var shared cache.Cache

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "pith-cuda-cache")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	shared = cache.Cache(folder)
	if cudatest.Emulated() {
		if err := loadStandIn(folder); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func testDevice(t testing.TB) *device {
	t.Helper()
	d, err := open(0)
	must(t, err)
	d.cache = shared
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// place returns a tensor in a buffer of its own.
func place(t *testing.T, d kernels.Device, dtype kernels.DType, shape ...int) *kernels.Tensor {
	t.Helper()
	tensor := kernels.NewTensor(dtype, shape...)
	var err error
	tensor.Buffer, err = d.Alloc(tensor.Bytes())
	must(t, err)
	return tensor
}

func freeMemory(t *testing.T, d *device) (free int64) {
	t.Helper()
	must(t, d.thread.do(func() (err error) {
		free, _, err = cu.MemInfo()
		return err
	}))
	return free
}

func layer(n, side, c, k int, w kernels.Window, groups int) devicetest.Conv {
	return devicetest.Conv{Geometry: kernels.Geometry{Window: w, Groups: groups}, N: n, H: side, W: side, C: c, K: k}
}

var small = layer(2, 6, 16, 16, devicetest.Square(3, 1, 1), 1)

// counted is a device that holds the count of each program's launches against those that it really makes.
type counted struct {
	*device
	t *testing.T
}

func (c counted) Compile(ops []kernels.Op, options kernels.Options) (kernels.Program, error) {
	p, err := c.device.Compile(ops, options)
	// On a card, the timing decides how an input's gradient is added to.
	timed := slices.ContainsFunc(ops, func(op kernels.Op) bool {
		o, ok := op.(*kernels.ConvGradInput)
		return ok && o.Addend != nil && c.policy.prefer != "fused"
	})
	if want := c.policy.count(ops).Launches; err == nil && !timed && p.(*program).builder.launched != want {
		c.t.Errorf("%d ops from a %T on have %d launches, and are counted as %d", len(ops), ops[0], p.(*program).builder.launched, want)
	}
	return p, err
}

func TestConformance(t *testing.T) { devicetest.Run(t, counted{testDevice(t), t}) }

func TestLargeLayersAreCountedByTheirFusedRoutes(t *testing.T) {
	d := testDevice(t)
	d.policy.prefer, d.policy.thresholds = "fused", thresholds{}
	for _, c := range []devicetest.Case{small.Fused(), small.IntegerAdd(), layer(2, 9, 4, 16, devicetest.Square(7, 2, 3), 1).Integer()} {
		devicetest.Check(t, counted{d, t}, kernels.FP32, c)
	}
}

func TestAStageSendsPastAStartedProgram(t *testing.T) {
	d := testDevice(t)
	const half = kernels.Alignment / 4
	both, y := place(t, d, kernels.F32, 2*half), place(t, d, kernels.F32, half)
	must(t, kernels.Upload(both, slices.Repeat([]float32{1}, 2*half)))
	p, err := d.Compile([]kernels.Op{&kernels.Add{A: view(both, kernels.F32, half), Y: y}}, kernels.Options{})
	must(t, err)
	s, err := d.Stage(8)
	must(t, err)
	copy(kernels.Cast[float32](s.Bytes()), []float32{5, 7})
	must(t, p.Run())
	must(t, s.Send(4, 4, both.Buffer, 4*half))
	clear(s.Bytes())
	got, err := kernels.Download[float32](both)
	if err != nil || !slices.Equal(got[half-1:half+2], []float32{1, 7, 1}) {
		t.Errorf("the buffer has %v: %v", got, err)
	}
	if s.Send(4, 5, both.Buffer, 0) == nil || s.Send(0, 8, both.Buffer, 8*half-4) == nil || s.Send(0, 4, nil, 0) == nil {
		t.Error("a copy out of bounds was let through")
	}
	if s.Free(); s.Send(0, 4, both.Buffer, 0) == nil || len(d.stages) != 0 {
		t.Error("a freed stage is still there")
	}
}

func BenchmarkOps(b *testing.B) { devicetest.Benchmark(b, testDevice(b)) }

// The suite's tensors are small. These make each thread loop, and many blocks share a sum, on a GPU of any size.
func TestSumsOverManyBlocks(t *testing.T) {
	d := testDevice(t)
	for _, c := range []struct{ multiprocessors, rows, channels int }{{1, 5003, 16}, {3, 3001, 40}, {40, 2700, 128}, {2, 700, 19}} {
		d.multiprocessors = c.multiprocessors
		d.tickets = place(t, d, kernels.I32, d.tableBlocks())
		must(t, kernels.Upload(d.tickets, make([]int32, d.tableBlocks())))
		devicetest.Check(t, d, d.Traits().Precisions[0], devicetest.Case{Build: func(b *devicetest.Builder) []kernels.Op {
			value := func() *kernels.Tensor { return b.Normal(b.Float, c.rows, 1, 1, c.channels) }
			x, dy, y, pair := value(), value(), value(), b.Between(kernels.F32, 0.5, 2, 2, c.channels)
			return []kernels.Op{
				&kernels.ChannelSum{X: x, Sum: b.Empty(kernels.F32, c.channels)},
				&kernels.Moments{Epsilon: 1e-5, X: x, Stats: b.Like(pair)},
				&kernels.Normalize{X: x, Stats: pair, Affine: pair, Y: b.Like(x)},
				&kernels.NormalizeGradSums{X: x, Stats: pair, DY: dy, Y: y, G: b.Like(x), DAffine: b.Like(pair)},
				&kernels.NormalizeGradInput{X: x, Stats: pair, Affine: pair, DY: dy, DAffine: pair, DX: b.Like(x)},
			}
		}})
		if c.channels == 40 {
			devicetest.Check(t, d, d.Traits().Precisions[0], devicetest.Masks(c.rows, 1, 1, c.channels))
			devicetest.Check(t, d, d.Traits().Precisions[0], devicetest.FakeNorms(c.rows, 1, 1, c.channels))
		}
	}
}

// These images are narrower than a block, wider than one, and of an odd width, and threads loop over their pixels.
func TestSumsOverEachImage(t *testing.T) {
	d := testDevice(t)
	for _, shape := range [][]int{{3, 31, 33, 24}, {2, 13, 25, 152}, {5, 20, 21, 7}} {
		devicetest.Check(t, d, d.Traits().Precisions[0], devicetest.Case{Build: func(b *devicetest.Builder) []kernels.Op {
			x, y := b.Normal(b.Float, shape...), b.Empty(b.Float, shape[0], 1, 1, shape[3])
			return []kernels.Op{
				&kernels.Reduce{Scale: 0.5, X: x, Y: y},
				&kernels.Reduce{Scale: 1, X: x, Factor: b.Normal(b.Float, shape...), Y: b.Like(y)},
			}
		}})
	}
}

func TestAnOutlierDoesNotSpoilTheVariance(t *testing.T) {
	const rows = 4000
	for _, outlier := range []int{0, 548, 2092, 3484} { // the first row, and those that the kernel samples
		devicetest.Check(t, testDevice(t), kernels.FP32, devicetest.Case{Build: func(b *devicetest.Builder) []kernels.Op {
			x := b.Fill(kernels.F32, func(i int) float64 {
				if i == outlier {
					return 0
				}
				return 1 + b.Rand.NormFloat64()/100
			}, rows, 1, 1, 1)
			return []kernels.Op{&kernels.Moments{X: x, Stats: b.Empty(kernels.F32, 2, 1)}}
		}})
	}
}

func TestTheBatchNormsOfResNetsFillAnH100(t *testing.T) {
	h100 := gpu{multiprocessors: 132}
	for _, shape := range [][]int{{128, 32, 32, 16}, {128, 16, 16, 32}, {128, 8, 8, 64}, {256, 112, 112, 64}, {256, 14, 14, 1024}, {256, 7, 7, 2048}} {
		m, g, _, _ := h100.table(kernels.NewTensor(kernels.BF16, shape...))
		if blocks := g.blocks.x * g.blocks.y; m.Width != 8 || blocks < 128 || blocks > h100.tableBlocks() {
			t.Errorf("%v gets %d blocks, %d values wide", shape, blocks, m.Width)
		}
	}
}

func TestMemoryReturnsToItsBaseline(t *testing.T) {
	watcher := testDevice(t)
	work := func(d *device) {
		d.policy.fuseFrom, d.policy.tensorCoresFrom = 0, 0
		for _, c := range []devicetest.Case{small.Training(), small.Fused(), small.Integer()} {
			devicetest.Check(t, d, kernels.FP32, c)
		}
	}
	work(watcher) // CUDA and cuDNN keep the code that they load
	baseline := freeMemory(t, watcher)
	work(watcher)
	if free := freeMemory(t, watcher); free != baseline {
		t.Errorf("programs and buffers left %d bytes behind", baseline-free)
	}

	abandon := func() {
		d := testDevice(t)
		x := place(t, d, kernels.F32, 64, 32, 32, 64)
		p, err := d.Compile([]kernels.Op{&kernels.ChannelSum{X: x, Sum: place(t, d, kernels.F32, 64)}}, kernels.Options{})
		must(t, err)
		must(t, d.Close())
		p.Free()
		x.Buffer.Free()
	}
	abandon()
	if free := freeMemory(t, watcher); free < baseline {
		t.Errorf("a closed device left %d bytes behind", baseline-free)
	}
}

// TestAFullDevice takes all the memory, which disturbs any other program on the GPU.
func TestAFullDevice(t *testing.T) {
	d := testDevice(t)
	d.cache = ""
	const n = 1 << 20
	x, w, y := place(t, d, kernels.F32, n, 1, 1, 1), place(t, d, kernels.F32, 1, 1, 1, 1), place(t, d, kernels.F32, n, 1, 1, 1)
	must(t, kernels.Upload(x, slices.Repeat([]float32{2}, n)))
	must(t, kernels.Upload(w, []float32{3}))
	ops := []kernels.Op{&kernels.Conv{Geometry: kernels.Geometry{Window: pointWindow, Groups: 1}, X: x, W: w, Y: y}}
	d.policy.prefer = "direct"
	devicetest.Check(t, d, kernels.FP32, small.Training()) // loads the kernel while there is room

	spare := place(t, d, kernels.U8, 6*n) // room for a graph, but not for stand-ins of both x and y
	var hoard []kernels.Buffer
	for size := 1 << 40; size > 0; {
		if b, err := d.Alloc(size); err == nil {
			hoard = append(hoard, b)
		} else if size /= 2; !errors.Is(err, kernels.ErrOutOfMemory) {
			t.Fatalf("a full device gave %v", err)
		}
	}
	big := kernels.IntConv{
		Geometry: kernels.Geometry{Window: pointWindow, Groups: 1}, Bias: view(x, kernels.I32, 4), Multiplier: view(x, kernels.F32, 4),
		X: view(x, kernels.I8, 1, 1, 1, n), W: view(x, kernels.I8, 4, 1, 1, n), Y: view(y, kernels.I8, 1, 1, 1, 4),
	}
	if _, err := d.Compile([]kernels.Op{&big}, kernels.Options{}); !errors.Is(err, kernels.ErrOutOfMemory) {
		t.Errorf("compiling with no room for repacked filters gave %v", err)
	}

	spare.Buffer.Free()
	remembered := len(d.chosen)
	p, err := d.Compile(ops, kernels.Options{})
	must(t, err)
	for _, b := range hoard {
		b.Free()
	}
	must(t, p.Run())
	got, err := kernels.Download[float32](y)
	if err != nil || got[0] != 6 || got[n-1] != 6 || len(d.chosen) != remembered {
		t.Errorf("with no room for trials, 2·3 gave %v (%v), and %d untimed routes were remembered", got[0], err, len(d.chosen)-remembered)
	}
}

func view(t *kernels.Tensor, dtype kernels.DType, shape ...int) *kernels.Tensor {
	return &kernels.Tensor{Type: dtype, Shape: shape, Buffer: t.Buffer}
}

func TestAProgramOutlivesALargerOnesWorkspace(t *testing.T) {
	d := testDevice(t)
	sum := func(channels int) (kernels.Program, *kernels.Tensor) {
		x, sum := place(t, d, kernels.F32, 2000, channels), place(t, d, kernels.F32, channels)
		must(t, kernels.Upload(x, slices.Repeat([]float32{1}, x.Len())))
		p, err := d.Compile([]kernels.Op{&kernels.ChannelSum{X: x, Sum: sum}}, kernels.Options{})
		must(t, err)
		return p, sum
	}
	narrow, total := sum(4)
	wide, _ := sum(64)
	must(t, wide.Run())
	wide.Free()
	must(t, narrow.Run())
	if got, err := kernels.Download[float32](total); err != nil || !slices.Equal(got, []float32{2000, 2000, 2000, 2000}) {
		t.Errorf("the sums are %v: %v", got, err)
	}
}

type unknownOp struct{ kernels.Add }

func TestMistakesAreErrorsAndLeaveTheDeviceUsable(t *testing.T) {
	d := testDevice(t)
	x, freed := place(t, d, kernels.F32, 128), place(t, d, kernels.F32, 128)
	stale, err := d.Compile([]kernels.Op{&kernels.Add{A: freed, Y: x}}, kernels.Options{})
	must(t, err)
	freed.Buffer.Free()
	compile := func(op kernels.Op) error {
		_, err := d.Compile([]kernels.Op{op}, kernels.Options{})
		return err
	}
	_, noSuchGPU := Open(99)
	_, negative := d.Alloc(-1)
	misaligned := &kernels.Tensor{Shape: []int{1}, Buffer: x.Buffer, Offset: 4}
	for want, err := range map[string]error{
		"cuda:99: there is no such GPU":  noSuchGPU,
		"cannot have -1 bytes":           negative,
		"the buffer has been freed":      freed.Buffer.Write(0, []byte{1}),
		"program uses has been freed":    stale.Run(),
		"at offset -1":                   x.Buffer.Read(-1, make([]byte, 1)),
		"has no op":                      compile(&unknownOp{}),
		"do not lie within":              compile(&kernels.Add{A: x, Y: view(x, kernels.F32, 129)}),
		"f32 [1] is not at an aligned":   compile(&kernels.Add{A: misaligned, Y: misaligned}),
		"f32 [128] is not at an aligned": compile(&kernels.Add{A: x, Y: place(t, reference.New(), kernels.F32, 128)}),
		"internal error":                 compile(&kernels.MaxPool{X: x, Y: x}), // found while the graph is being recorded
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("wanted an error with %q, and got %v", want, err)
		}
	}
	devicetest.Check(t, d, kernels.FP32, small.Training())
	must(t, d.Close())
	if err := d.Wait(); !errors.Is(err, errClosed) {
		t.Errorf("a closed device gave %v", err)
	}
}

func TestDoctorNamesEachPartAndItsFile(t *testing.T) {
	var report strings.Builder
	Doctor(&report)
	if want := "cuda:0   " + testDevice(t).Traits().Hardware; !strings.Contains(report.String(), want) {
		t.Errorf("the report lacks %q:\n%s", want, &report)
	}
	for _, name := range []string{"libcuda.so", "libnvrtc.so", "libcudnn.so"} {
		if !slices.ContainsFunc(strings.Fields(report.String()), func(word string) bool {
			return filepath.IsAbs(word) && strings.HasPrefix(filepath.Base(word), name)
		}) {
			t.Errorf("the report lacks the path of %s:\n%s", name, &report)
		}
	}
}
