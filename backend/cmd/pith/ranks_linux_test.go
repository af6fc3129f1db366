package main

import (
	"fmt"
	"image"
	"image/png"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pith/backend/internal/link"
	"pith/backend/internal/model"
	"pith/backend/internal/safetensors"
)

// init lets a test start a rank of another build.
func init() {
	if build := os.Getenv("PITH_TEST_BUILD"); build != "" {
		link.Build = build
	}
}

const (
	smallNet = `def net(x):
    for channels in (8, 16):
        x = nn.relu(nn.batch_norm(nn.conv(x, channels, 3, stride=2)))
    return nn.dense(nn.global_pool(x), 10)
start = build_model(net, data)`
	// The last of the ten batches has two images, so one of three ranks has none.
	tenSteps = `forms = {"float": start, "sparse": sparsify(start), "fake": fake_quantize(start, data)}
for name, before in forms.items():
    after = train(before, data, batch=16, sync_bn=param("sync_bn", True), devices=param("devices", 1), hosts=param("hosts", "").split())
    export(before, name + "-before.safetensors")
    export(after, name + ".safetensors")
print("count", evaluate(after, data).count)`
	// longTraining takes long enough to be disturbed, and an epoch is 5 steps.
	longTraining = `m = train(start, data, epochs=param("epochs", 400), batch=32, sync_bn=True, val_every=50, devices=param("devices", 1), hosts=param("hosts", "").split())
print("epochs", len(m.history))`
	fewImages = `data = load_data("fashion-mini").sample(train=146, val=50)`
)

var forms = []string{"float", "sparse", "fake"}

// changes returns what training did to the weights of each form.
func (c cluster) changes() map[string][]float64 {
	c.Helper()
	read := func(name string) *model.Model {
		m, err := safetensors.DecodeModel([]byte(c.read(name + ".safetensors")))
		c.must(err)
		return m
	}
	all := map[string][]float64{}
	for _, form := range forms {
		before, after := read(form+"-before"), read(form)
		for _, name := range slices.Sorted(maps.Keys(before.Weights)) {
			for i, was := range before.Weights[name].F32 {
				if !strings.Contains(name, "running_") && !strings.HasSuffix(name, ".range") { // These move far more, and would hide the rest.
					all[form] = append(all[form], float64(after.Weights[name].F32[i]-was))
				}
			}
		}
	}
	return all
}

// distance is relative to the length of want.
func distance(got, want []float64) float64 {
	var apart, length float64
	for i := range want {
		apart, length = apart+(got[i]-want[i])*(got[i]-want[i]), length+want[i]*want[i]
	}
	return math.Sqrt(apart / length)
}

// rounding is how far each form may be from one rank's. With quantizers, the last bit of a sum now and then decides which
// of 256 steps a value takes, and the runs part. That does not happen in these runs, with the kernels that newCluster
// pins. The runner's tests cover runs in which it does.
const rounding = 1e-4

func (c cluster) changesAs(want map[string][]float64, who string) {
	c.Helper()
	for form, got := range c.changes() {
		d := distance(got, want[form])
		if c.Logf("%s, %s: %.2g from one rank", who, form, d); !(d < rounding) {
			c.Fail()
		}
	}
}

func TestRanksChangeTheWeightsAsOneDoes(t *testing.T) {
	c := newCluster(t)
	c.notebook(fewImages, smallNet, tenSteps)
	c.start(c.ranks(1), "run", "n").ends(0).neverSays("ranks of")
	want := c.changes()
	for _, n := range []int{2, 3} {
		e := c.start(c.ranks(n), "run", "n", "--fresh").ends(0).says(fmt.Sprint(n, " ranks of cpu")).saysOnce(opensDevice)
		if c.changesAs(want, fmt.Sprint(n, " ranks")); e.stdout != "count 50\n" {
			t.Errorf("%d ranks printed %q", n, e.stdout)
		}
	}
	c.pith(0, "run", "n", "--set", "devices=7").says("a stored result, made on 3 ranks of cpu").neverSays(trains)

	c.start(c.ranks(2), "run", "n", "--set", "sync_bn=false", "--set", "devices=5").ends(0).says("take the place of devices=")
	for form, got := range c.changes() {
		if d := distance(got, want[form]); d < 0.05 {
			t.Errorf("%s: without sync_bn two ranks are only %.2g from one, so the test shows little", form, d)
		}
	}
	c.awaitEnd()
}

func TestEveryWayToMergeGradientsIsReached(t *testing.T) {
	c := newCluster(t)
	c.notebook(fewImages, smallNet, `def moved(**options):
    after = train(start, data, batch=16, sync_bn=True, **options)
    name = [name for name in start.weights if "conv" in name][0]
    return after.weights[name] - start.weights[name]
plain = moved()
# val_from only keeps the stored result from being found.
check((moved(reduce="parameter_server", bucket_mb=0.001, val_from=2) - plain).abs().max() < 1e-4, "a server agrees")
check((moved(reduce="adasum") - plain).abs().max() > 1e-3, "AdaSum differs")`)
	c.start(c.ranks(2), "run", "n").ends(0).neverSays("stored result")
}

func TestALauncherKeepsTheStatusesAndSaysThingsOnce(t *testing.T) {
	c := newCluster(t)
	c.notebook(`fail("on purpose")`)
	c.start(c.ranks(2), "run", "n").ends(statusFailed).saysOnce("n.pith.md:2:")
	c.start(c.ranks(2), "run", "absent").ends(statusWrongCall).saysOnce("there is no notebook")
	c.start(c.ranks(2), "run", "n", "--nonsense").ends(statusWrongCall).says("unknown flag")
	plain := c.command()
	other := append(c.ranks(1), plain.Path, "run", "n", ":", "-np", "1", "-x", "PITH_TEST_BUILD=other")
	c.start(other, "run", "n").ends(statusFailed).saysOnce("is build other, but rank 0").neverSays("on purpose")
	t.Setenv("PITH_MPI_LIBRARY", c.path("absent.so"))
	c.start(c.ranks(2), "run", "n").ends(statusFailed).says("cannot load Open MPI", "openmpi-bin").neverSays("on purpose")
	c.pith(0, "doctor").prints("mpi: not available", "openmpi-bin")
	c.pith(statusFailed, "run", "n").says("on purpose")
	c.awaitEnd()
}

func TestAnotherLauncherRunsNothing(t *testing.T) {
	d := newDesk(t)
	d.notebook(`fail("ran")`)
	t.Setenv("PMI_SIZE", "2")
	t.Setenv("PMI_RANK", "0")
	d.pith(statusWrongCall, "run", "n").says("another MPI's launcher")
}

func TestOnlyTheOperatorAllowsRanks(t *testing.T) {
	d := newDesk(t)
	d.notebook(fewImages, smallNet, longTraining)
	d.pith(statusFailed, "run", "n", "--set", "devices=2").says("--allow-devices 2")
	d.pith(statusFailed, "run", "n", "--set", "devices=3", "--allow-devices", "2").says("not 3")
	d.pith(statusFailed, "run", "n", "--set", "hosts=a.invalid", "--allow-devices", "2").says("--allow-host a.invalid:1")
	d.pith(statusFailed, "run", "n", "--set", "hosts=-x").says("is not a host's name")
	d.pith(statusWrongCall, "run", "n", "--allow-host", "a,b").says("--allow-host")
}

func TestATrainingOutlivesItsRanks(t *testing.T) {
	c := newCluster(t)
	c.notebook(fewImages, smallNet, longTraining)
	own := []string{"run", "n", "--allow-devices", "2", "--set", "devices=2"}

	r := c.start(nil, own...).until(trains)
	c.signalRank(1, syscall.SIGSTOP) // A rank that stalls for a while is not lost, and an interrupt waits for it.
	c.must(r.command.Process.Signal(os.Interrupt))
	time.Sleep(4000 * time.Millisecond)
	c.signalRank(1, syscall.SIGCONT)
	r.ends(statusInterrupted).says("2 ranks of cpu", "saved a checkpoint")
	c.awaitEnd()

	t.Setenv("PITH_CHECKPOINT_SECONDS", "0.001")
	r = c.start(nil, own...).until(trains)
	c.signalRank(1, syscall.SIGKILL)
	r.ends(statusFailed).says("resuming", "train: rank 1 on ", "was lost", "run again")
	c.awaitEnd()

	r = c.start(c.ranks(3), "run", "n").until(trains)
	c.signalRank(2, syscall.SIGKILL)
	r.ends(anyFailure).says("resuming", "the earlier steps ran on 2 ranks", "rank 2")
	c.awaitEnd()

	t.Setenv("PITH_CHECKPOINT_SECONDS", "")
	c.pith(0, "run", "n").says("resuming").neverSays(trains + "1/").prints("epochs 400")
}

func TestAnInterruptWhileRanksStartLeavesNothing(t *testing.T) {
	c := newCluster(t)
	c.notebook(fewImages, smallNet, longTraining)
	temporary, err := os.MkdirTemp("", "") // The test's own folder has too long a path for a socket.
	c.must(err)
	defer os.RemoveAll(temporary)
	t.Setenv("TMPDIR", temporary)
	r := c.start(nil, "run", "n", "--allow-devices", "2", "--set", "devices=2").until("train: starting the ranks")
	c.must(r.command.Process.Signal(os.Interrupt))
	r.ends(statusInterrupted)
	c.awaitEnd()
	if left, _ := filepath.Glob(filepath.Join(temporary, "pith-*")); len(left) > 0 {
		t.Errorf("%q is left", left)
	}
}

func TestRanksOnTwoHosts(t *testing.T) {
	c := newCluster(t)
	near, connect := c.network()
	c.writePictures("pictures", 146) // A whole folder is decoded to a file in the cache.
	c.writePictures("others", 20)
	c.notebook(`data = load_data("pictures", size=16, val="others")`, smallNet, tenSteps)
	run := []string{"run", "n", "--allow-devices", "1", "--allow-host", farHost}
	c.pith(0, run...)
	want := c.changes()
	launcher := slices.Concat(near, c.ranks(3), []string{"-x", asPithVariable, "--host", "localhost," + farHost + ":2"})
	c.start(launcher, append(run, "--fresh")...).ends(0).says("3 ranks of cpu")
	c.changesAs(want, "3 ranks on 2 hosts")
	if copies, _ := filepath.Glob(c.path("far-cache/pith/data/decoded/*.blob")); len(copies) == 0 {
		t.Error("the far host has no copy of the images")
	}

	c.notebook(fewImages, smallNet, longTraining)
	t.Setenv("PITH_CHECKPOINT_SECONDS", "0.001")
	t.Setenv("PITH_RANK_TIMEOUT_SECONDS", "3")
	run = append(run, "--set", "hosts="+farHost+" localhost")
	r := c.start(near, run...).until(trains).until(trains)
	connect(false)
	r.ends(statusFailed).says("train: rank 0 on far was lost")
	connect(true)
	c.awaitEnd()

	r = c.start(launcher, "run", "n").until(trains)
	connect(false)
	r.ends(anyFailure).says("resuming", "3 ranks of cpu", "train: rank ", " on far was lost")
	connect(true)
	c.awaitEnd()

	t.Setenv("PITH_CHECKPOINT_SECONDS", "")
	c.pith(0, "run", "n").says("resuming").neverSays(trains + "1/").prints("epochs 400")
}

// writePictures writes noise, in 10 classes.
func (d desk) writePictures(folder string, count int) {
	noise := rand.NewChaCha8([32]byte{byte(count)})
	for i := range count {
		picture := image.NewGray(image.Rect(0, 0, 16, 16))
		var file strings.Builder
		_, _ = noise.Read(picture.Pix)
		d.must(png.Encode(&file, picture))
		d.write(fmt.Sprintf("%s/class%d/%d.png", folder, i%10, i), file.String())
	}
}
