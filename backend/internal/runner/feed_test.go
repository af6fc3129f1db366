package runner_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/runner"
	"pith/kernels"
	"pith/kernels/cpu"
	"pith/kernels/grouptest"
)

// card is the CPU posing as a GPU with only so much memory. It counts what is in use.
type card struct {
	kernels.Device
	limit, used, peak, programs int
	// started holds the programs that have been started. As on a GPU, they may not run until something waits for them.
	started []kernels.Program
}

func (c *card) Wait() (err error) {
	for _, p := range c.started {
		err = errors.Join(err, p.Run())
	}
	c.started = nil
	return err
}

type cardBuffer struct {
	kernels.Buffer
	card *card
	free func()
}

func (b *cardBuffer) Write(offset int, from []byte) error {
	return errors.Join(b.card.Wait(), b.Buffer.Write(offset, from))
}

func (b *cardBuffer) Read(offset int, into []byte) error {
	return errors.Join(b.card.Wait(), b.Buffer.Read(offset, into))
}

func (b *cardBuffer) Free() { b.Buffer.Free(); b.free() }

type cardProgram struct {
	kernels.Program
	card *card
}

func (p cardProgram) Run() error {
	p.card.started = append(p.card.started, p.Program)
	return nil
}

func (p cardProgram) Free() { p.Program.Free(); p.card.programs-- }

func newCard(t *testing.T, limit int) (*card, runner.Runner) {
	c := &card{Device: cpu.New(cpu.Options{Threads: 1}), limit: limit}
	t.Cleanup(func() { c.Close() })
	return c, runner.Local(c)
}

func (c *card) Traits() kernels.Traits {
	traits := c.Device.Traits()
	traits.Name = "card"
	return traits
}

func (c *card) Alloc(bytes int) (kernels.Buffer, error) {
	if c.used+bytes > c.limit {
		return nil, kernels.ErrOutOfMemory
	}
	b, err := c.Device.Alloc(bytes)
	c.used += bytes
	c.peak = max(c.peak, c.used)
	return &cardBuffer{b, c, func() { c.used -= bytes }}, err
}

// Compile shows the CPU its own buffers for as long as it looks.
func (c *card) Compile(ops []kernels.Op, o kernels.Options) (kernels.Program, error) {
	for _, op := range ops {
		for _, t := range slices.Concat(op.Operands()) {
			if t == nil {
				continue
			}
			if b, ok := t.Buffer.(*cardBuffer); ok {
				t.Buffer = b.Buffer
				defer func() { t.Buffer = b }()
			}
		}
	}
	p, err := c.Device.Compile(ops, o)
	c.programs++
	return cardProgram{p, c}, err
}

// varied is job with every augmentation, and another size for training.
func varied() runner.Train {
	j := job()
	j.Balanced, j.Augment = true, runner.Augment{
		Crop: runner.Crop{Area: [2]float64{0.3, 1}, Aspect: [2]float64{0.5, 2}}, PadCrop: 1, Flip: true,
		Rotate: 20, Jitter: [4]float64{0.3, 0.3, 0.3, 0.1}, Cutout: 3, CutoutChance: 0.5,
	}
	return j
}

func TestChunksChangeNoResult(t *testing.T) {
	r, j := local(t, 2), job()
	predict := runner.Predict{Model: j.Model, Images: j.Train, Batch: 4}
	calibrate := runner.Calibrate{Model: j.Model, Images: images(j.Model, 100), Values: []string{"input", "relu3"}}
	plain, augmented, others := do(t, r, j), do(t, r, varied()), []any{do(t, r, predict), do(t, r, calibrate)}
	for _, count := range []int{1, 17, 24, 32} {
		runner.SetChunkBytes(t, count*j.Train.Shape.Len())
		sameRun(t, do(t, r, j), plain)
		sameRun(t, do(t, r, varied()), augmented)
		if diff := cmp.Diff(others, []any{do(t, r, predict), do(t, r, calibrate)}); diff != "" {
			t.Errorf("chunks of %d: %.1000s", count, diff)
		}
	}
	_, roomy := newCard(t, 1<<30) // which takes the whole list, piece by piece
	sameRun(t, do(t, roomy, varied()), augmented)

	runner.SetChunkBytes(t, 17*j.Train.Shape.Len())
	for stopAt := range 9 {
		j := varied()
		j.CheckpointEvery = time.Hour
		_, err := runner.Do(&countdown{Context: t.Context(), left: 2 + 2*stopAt}, r, j, func(e runner.Event) { j.Resume = e.Checkpoint })
		if !errors.Is(err, context.Canceled) || j.Resume == nil {
			t.Fatalf("stop %d: got %v, and the checkpoint %v", stopAt, err, j.Resume)
		}
		sameRun(t, do(t, r, j), augmented)
	}
}

// stagingCard has stages, and no room for a buffer of one size. It counts the copies that overtook a program.
type stagingCard struct {
	*card
	refused, stages, overtaken int
}

type cardStage struct {
	*stagingCard
	bytes []byte
}

func (c *stagingCard) Alloc(bytes int) (kernels.Buffer, error) {
	if bytes == c.refused {
		return nil, kernels.ErrOutOfMemory
	}
	return c.card.Alloc(bytes)
}

func (c *stagingCard) Stage(bytes int) (kernels.Stage, error) {
	c.stages++
	return cardStage{c, make([]byte, bytes)}, nil
}

func (s cardStage) Bytes() []byte { return s.bytes }
func (s cardStage) Free()         { s.stages-- }

func (s cardStage) Send(from, bytes int, to kernels.Buffer, offset int) error {
	s.overtaken += min(len(s.started), 1)
	return to.(*cardBuffer).Buffer.Write(offset, s.bytes[from:][:bytes])
}

// abortingCard gives up its steps while a chunk is being sent beside them, as a GPU does whose link breaks.
type abortingCard struct {
	*stagingCard
	err error
}

type abortingStage struct {
	kernels.Stage
	card *abortingCard
}

func (c *abortingCard) Stage(bytes int) (kernels.Stage, error) {
	stage, err := c.stagingCard.Stage(bytes)
	return abortingStage{stage, c}, err
}

func (c *abortingCard) Wait() error { return errors.Join(c.stagingCard.Wait(), c.err) }

func (s abortingStage) Send(from, bytes int, to kernels.Buffer, offset int) error {
	if len(s.card.started) > 0 {
		s.card.err = errors.New("the link is down")
	}
	return errors.Join(s.Stage.Send(from, bytes, to, offset), s.card.err)
}

func TestStepsThatFailBesideASendLoseTheRanks(t *testing.T) {
	j := varied()
	runner.SetChunkBytes(t, j.Train.Shape.Len())
	plain, _ := newCard(t, 1<<30)
	c := &abortingCard{stagingCard: &stagingCard{card: plain, refused: 2 * j.Train.Count() * j.Train.Shape.Len()}}
	grouptest.Run(1, func(group kernels.Group) {
		if _, err := runner.Do(t.Context(), runner.Ranked(c, group), j, nil); c.err == nil || !errors.Is(err, runner.ErrRanksLost) {
			t.Errorf("the device failed with %v, and the job with %v", c.err, err)
		}
	})
}

func TestChunksAreSentWhileTheDeviceWorks(t *testing.T) {
	j := varied()
	want := do(t, local(t, 1), j)
	for _, count := range []int{1, 17} {
		runner.SetChunkBytes(t, count*j.Train.Shape.Len())
		plain, _ := newCard(t, 1<<30)
		c := &stagingCard{card: plain, refused: 2 * j.Train.Count() * j.Train.Shape.Len()}
		r := runner.Local(c)
		sameRun(t, do(t, r, j), want)
		// Every chunk but the first sends its pixels and its labels ahead of steps that have not run.
		batches := max(count/j.Batch, 1)
		if chunks := j.Epochs * ((len(j.Rates)/j.Epochs + batches - 1) / batches); c.overtaken != 2*(chunks-1) {
			t.Errorf("%d copies overlapped the steps of %d chunks", c.overtaken, chunks)
		}
		stopped := j
		stopped.CheckpointEvery = time.Hour
		if _, err := runner.Do(&countdown{Context: t.Context(), left: 9}, r, stopped, func(e runner.Event) { stopped.Resume = e.Checkpoint }); !errors.Is(err, context.Canceled) {
			t.Fatalf("an interrupt gave %v", err)
		}
		if sameRun(t, do(t, r, stopped), want); c.stages != 0 || c.used != 0 {
			t.Errorf("%d stages and %d bytes were left", c.stages, c.used)
		}
	}
}

func TestMemoryStaysFlatAtTenTimesTheImages(t *testing.T) {
	runner.SetChunkBytes(t, 64<<10)
	m := build(t, "dnn_2", 3, 32)
	measure := func(count int) (device int, heap uint64) {
		c, r := newCard(t, 10<<20) // The larger list alone would take more than half.
		set := images(m, count)
		j := runner.Train{Model: m, Train: set, Val: set, Epochs: 1, Batch: 20, Rates: make([]float32, count/20), Precision: kernels.FP32}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		do(t, r, j)
		runtime.ReadMemStats(&after)
		return c.peak, after.TotalAlloc - before.TotalAlloc
	}
	device, heap := measure(200)
	moreDevice, moreHeap := measure(2000)
	if extra := 1800 * m.Input.Shape.Len(); moreDevice-device > extra/10 || int(moreHeap)-int(heap) > extra/4 {
		t.Errorf("%d more bytes of images took the device from %d to %d bytes, and the heap from %d to %d", extra, device, moreDevice, heap, moreHeap)
	}
}

func TestMemoryComesBackAfterRunningOutAndAfterInterrupts(t *testing.T) {
	c, r := newCard(t, 1<<30)
	want := do(t, r, job())
	failures := 0
	for limit := range 20 {
		c.limit = limit * c.peak / 20
		if _, err := runner.Do(t.Context(), r, job(), nil); errors.Is(err, kernels.ErrOutOfMemory) {
			failures++
		}
	}
	c.limit = 1 << 30
	for stopAt := range 20 {
		if _, err := runner.Do(&countdown{Context: t.Context(), left: stopAt}, r, job(), nil); errors.Is(err, context.Canceled) {
			failures++
		}
	}
	if failures != 40 || c.used != 0 || c.programs != 0 {
		t.Errorf("%d failures left %d bytes and %d programs", failures, c.used, c.programs)
	}
	sameRun(t, do(t, r, job()), want)
}
