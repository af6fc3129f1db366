//go:build pith_cuda

package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gorgonia.org/cu"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/mpi"
	"pith/backend/internal/optim"
	"pith/backend/internal/quantize"
	"pith/backend/internal/runner"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/sparse"
	"pith/backend/internal/testenv"
	"pith/kernels"
	"pith/kernels/cpu"
	"pith/kernels/cuda"
	"pith/kernels/cuda/cudatest"
	"pith/kernels/devicetest"
	"pith/kernels/grouptest"
)

// On real cards these tests use the real NCCL, with as many ranks as there are cards. Under the emulator each process has
// a card of its own, and NCCL is a stand-in.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// useStandIn gives the processes that a test starts the stand-in for NCCL, if CUDA is emulated.
func useStandIn(t *testing.T) {
	if cudatest.Emulated() {
		path, err := cudatest.BuildNCCL("../../../kernels/cuda/testdata", t.TempDir())
		must(t, err)
		t.Setenv("LD_LIBRARY_PATH", filepath.Dir(path)+":"+os.Getenv("LD_LIBRARY_PATH"))
		t.Setenv("SLURM_GPUS_PER_TASK", "1") // so every rank takes the one card that it sees
	}
}

// launcher returns the words that start some ranks, or skips a test that has too few cards for them.
func launcher(t *testing.T, ranks int) []string {
	if cards, _ := cu.NumDevices(); cards < ranks && !cudatest.Emulated() {
		t.Skipf("there are only %d GPUs", cards)
	} else if ranks == 1 {
		return nil
	}
	return []string{testenv.Mpirun(t), "--bind-to", "none", "-np", fmt.Sprint(ranks)}
}

// execute returns what a command prints. One that hangs is stopped.
func execute(t *testing.T, folder string, words ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Dir, command.WaitDelay = folder, 10*time.Second
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) } // which mpirun passes on
	printed, err := command.CombinedOutput()
	must(t, ctx.Err())
	return string(printed), err
}

// asRankVariable makes the test binary a rank of TestNCCLRanksTrainAsOneDeviceDoes.
const asRankVariable = "PITH_TEST_AS_RANK"

func TestNCCLRanksTrainAsOneDeviceDoes(t *testing.T) {
	if os.Getenv(asRankVariable) != "" {
		beRank(t)
		return
	}
	useStandIn(t)
	t.Setenv(asRankVariable, "1")
	self := []string{os.Args[0], "-test.run=^" + t.Name() + "$", "-test.v"}
	for _, ranks := range []int{1, 2, 3} {
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) {
			printed, err := execute(t, "", append(launcher(t, ranks), self...)...)
			if t.Log(printed); err != nil || strings.Count(printed, "--- PASS") != ranks {
				t.Errorf("not every rank passed: %v", err)
			}
		})
	}
}

func beRank(t *testing.T) {
	var group kernels.Group
	grouptest.Run(1, func(alone kernels.Group) { group = alone })
	if mpi.Launched().Size > 1 {
		world, err := mpi.Join()
		must(t, err)
		group = world.Group
		defer func() {
			if !t.Failed() { // A rank that just exits ends the others.
				must(t, world.Leave())
			}
		}()
	}
	cards, err := cu.NumDevices()
	must(t, err)
	device, err := cuda.Open(group.Rank() % cards)
	must(t, err)
	defer func() { must(t, device.Close()) }()
	devicetest.CheckRank(t, device, group)

	for i, v := range variations(t) {
		trained := do(t, runner.Ranked(device, group), v.job)
		got := change(v.job.Model, trained.Model)
		first := slices.Clone(got)
		if must(t, group.Broadcast(kernels.Cast[uint8](first), 0).Wait()); !slices.Equal(got, first) {
			t.Errorf("%s: rank %d has other weights than rank 0", v.name, group.Rank())
		}
		// The ranks take turns with the run that they are held to.
		if i%group.Size() == group.Rank() {
			d := modeltest.Distance(got, change(v.job.Model, v.expect(t, device, group.Size()).Model), 0)
			if t.Logf("%s: the change of the weights is off by %.2g", v.name, d); !(d < v.within) {
				t.Fail()
			}
		}
	}
}

type variation struct {
	name   string
	within float64
	job    runner.Train
}

// variations have two epochs of five steps. Three ranks share the batches of 4 unevenly, and one has none of the last 2.
func variations(t *testing.T) []variation {
	m := modeltest.Tangle()
	masked, _, err := sparse.Sparsify(t.Context(), m, sparse.Options{Pattern: sparse.Pattern{TwoOfFour: true}, Method: "mask_1d"})
	must(t, err)
	faked, _, err := quantize.Fake(t.Context(), nil, m, nil, quantize.UsualFake(), nil)
	must(t, err)
	job := func(m *model.Model, steps int, precision kernels.Precision, reduce string) runner.Train {
		return runner.Train{
			Model: m, Train: images(m, min(4*steps, 18)), Val: images(m, 2), Epochs: max(steps/5, 1), Batch: 4, Rates: slices.Repeat([]float32{0.005}, steps),
			Optimizer: optim.Usual(), Precision: precision, Parallel: runner.Parallel{SyncBN: true, BucketBytes: 1000, Reduce: reduce},
		}
	}
	return []variation{
		{"float", 1e-3, job(m, 10, kernels.FP32, runner.ReduceAll)},
		{"2:4 masks on a parameter server", 1e-3, job(masked, 10, kernels.FP32, runner.ReduceServer)},
		{"quantization-aware", 1e-2, job(faked, 10, kernels.FP32, runner.ReduceAll)}, // a last bit may decide which step a value takes
		{"a step in fp16", 5e-3, job(m, 1, kernels.Float16, runner.ReduceAll)},
		{"two steps of adasum", 1e-3, job(m, 2, kernels.FP32, runner.ReduceAdaSum)},
	}
}

// expect trains on one device, without NCCL. AdaSum depends on the number of ranks, so it is held to as many on the CPU.
func (v variation) expect(t *testing.T, device kernels.Device, ranks int) runner.Trained {
	if v.job.Parallel.Reduce != runner.ReduceAdaSum {
		return do(t, runner.Local(device), v.job)
	}
	results, errs := make([]runner.Trained, ranks), make([]error, ranks)
	grouptest.Run(ranks, func(group kernels.Group) {
		r := runner.Ranked(cpu.New(cpu.Options{Threads: 1}), group)
		defer r.Close()
		results[group.Rank()], errs[group.Rank()] = runner.Do(t.Context(), r, v.job, nil)
	})
	must(t, errs[0])
	return results[0]
}

// change lists how far the weights have moved. It leaves out statistics and ranges, which would hide the rest.
func change(from, to *model.Model) (all []float32) {
	for _, name := range slices.Sorted(maps.Keys(from.Weights)) {
		if !strings.Contains(name, "running_") && !strings.HasSuffix(name, model.RangeState) {
			for i, was := range from.Weights[name].F32 {
				all = append(all, to.Weights[name].F32[i]-was)
			}
		}
	}
	return all
}

const notebook = "```starlark\n" + `data = load_data("fashion-mini").sample(train=38, val=10)
def net(x):
    for channels in (8, 16):
        x = nn.relu(nn.batch_norm(nn.conv(x, channels, 3, stride=2)))
    return nn.dense(nn.global_pool(x), 10)
start = build_model(net, data)
export(start, "before.safetensors")
export(train(start, data, batch=4, sync_bn=True, precision="fp32"), "after.safetensors")
` + "```\n"

func TestNCCLServesANotebookUnderMpirun(t *testing.T) {
	two, programs, desk := launcher(t, 2), t.TempDir(), t.TempDir()
	useStandIn(t)
	pith := filepath.Join(programs, "pith")
	t.Setenv("CGO_CFLAGS", "") // The flags for CUDA would have it all compiled again.
	t.Setenv("CGO_LDFLAGS", "")
	testenv.Run(t, "go", "build", "-ldflags=-s -w", "-o", pith, "../pith")
	self, err := os.Executable()
	must(t, err)
	must(t, os.Symlink(self, pith+"-cuda"))
	must(t, os.WriteFile(filepath.Join(desk, "n.pith.md"), []byte(notebook), 0o666))

	run := func(succeeds bool, says string, words ...string) {
		t.Helper()
		if printed, err := execute(t, desk, words...); (err == nil) != succeeds || !strings.Contains(printed, says) {
			t.Fatalf("%q ended with %v, and should say %q:\n%s", words, err, says, printed)
		}
	}
	read := func(name string) *model.Model {
		raw, err := os.ReadFile(filepath.Join(desk, name))
		must(t, err)
		m, err := safetensors.DecodeModel(raw)
		must(t, err)
		return m
	}
	run(true, "\nNCCL     2.", pith, "doctor")
	run(true, "", pith, "run", "n", "--device", "cpu")
	want := change(read("before.safetensors"), read("after.safetensors"))
	onGPUs := slices.Concat(two, []string{pith, "run", "n", "--device", "cuda", "--fresh"})
	run(true, "2 ranks of cuda", onGPUs...)
	d := modeltest.Distance(change(read("before.safetensors"), read("after.safetensors")), want, 0)
	if t.Logf("the change of the weights is %.2g from the CPU's", d); !(d < 1e-3) {
		t.Fail()
	}
	if cudatest.Emulated() {
		t.Setenv(cudatest.FaultVariable, "link")
		run(false, "the link is down", onGPUs...)
	}
}
