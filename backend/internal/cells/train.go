package cells

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"pith/backend/internal/runner"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/store"
	"pith/backend/protocol"
	"pith/kernels"
)

// trainRevision rises whenever the same call of train starts to give another model.
const trainRevision = 1

// checkpointEvery is about the most work that a crash loses.
const checkpointEvery = 30 * time.Second

var batchKind = whole(1, 1<<20)

func trainFunction() *function {
	return &function{
		name: "train",
		help: "Returns the model after its last epoch, and draws the loss and the accuracy as it goes. " +
			"Each call starts a new optimizer and schedule. The result is stored, and an unfinished call continues from its last checkpoint.",
		params: []parameter{
			{"model", modelKind, "The float model to start from."},
			{"data", dataKind, "Its training part is learned, and its validation part is scored after each epoch."},
		},
		options: slices.Concat([]parameter{
			{"epochs=1", whole(1, 1_000_000), "How many times each image is seen."},
			{"batch=128", batchKind, "The images in one step. The learning rate is never scaled by it."},
		}, updateParameters(), []parameter{
			{"schedule=schedules.cosine()", scheduleKind, "The factor on the learning rate. A function gets steps counted from 0."},
			{"augment=[]", listOf("a list such as [transforms.flip()]", instance[*transform](""), 0), "How training images are varied."},
			{"smoothing=0", belowOne, "The share of each label that is spread over all the classes."},
			{"slimming=0", forNow(number("0", func(x float64) bool { return x == 0 })), "A penalty on the scales of batch norms."},
			{"teacher=None", forNow(none), "A model to learn from."},
			{`precision="auto"`, forNow(oneOf("auto", string(kernels.FP32), string(kernels.TF32), string(kernels.BFloat16))),
				"The arithmetic. `auto` is `bf16` on a GPU that has it, and otherwise `fp32`."},
			{"seed=0", seedKind, "Decides the order of the images, and their augmentation."},
		}),
		run: runTrain,
	}
}

func runTrain(c *cell, a arguments) (any, error) {
	m := get[*modelValue](a, "model")
	job, err := trainJob(c, a)
	if err != nil {
		return nil, err
	}
	precision := get[string](a, "precision")
	result, found, err := c.stored(trainRequest(job, m.hash(), precision), func(work making) error {
		offered := work.runner.Info().Precisions
		if job.Precision = kernels.Precision(precision); precision == "auto" {
			job.Precision = offered[0]
		} else if !slices.Contains(offered, job.Precision) {
			return fmt.Errorf("precision cannot be %q on %s, which offers %q", precision, work.Device, offered)
		}
		work.Precision = string(job.Precision)
		return c.train(job, work)
	})
	if err != nil {
		return nil, err
	}
	trained, err := safetensors.DecodeModel(result.Files[modelFile])
	if err != nil {
		return nil, err
	}
	if found {
		curve, err := protocol.ReadArrow(result.Files[curveFile])
		if err != nil {
			return nil, err
		}
		c.noteStored("train", result)
		c.notes("train", result.Notes)
		c.output(curveOutput(m.Arch, job.Epochs, curve))
	}
	copy(trained.History, m.History) // The key does not cover the model's past, so the stored one's may be another's.
	return newModel(trained, m.Model, a.String()), nil
}

// trainJob resolves the arguments into a job, but for its precision, which depends on the device.
func trainJob(c *cell, a arguments) (job runner.Train, err error) {
	m, d := get[*modelValue](a, "model"), get[*dataValue](a, "data")
	switch {
	case m.Quantized():
		return job, errors.New("model is an integer model, which cannot be trained; train the float one, and quantize the result")
	case d.Train == nil:
		return job, errors.New("data has no training images; give load_data a source as well as val=")
	}
	job = runner.Train{
		Model: m.Model, Epochs: get[int](a, "epochs"), Batch: get[int](a, "batch"),
		Smoothing: float32(get[float64](a, "smoothing")), Seed: int64(get[int](a, "seed")), CheckpointEvery: checkpointEvery,
	}
	if job.Augment, err = combine(getList[*transform](a, "augment")); err != nil {
		return job, err
	}
	if job.Train, err = d.fit(c, "train", d.Train, m.Model); err != nil {
		return job, err
	}
	if job.Val, err = d.fit(c, "train", d.Val, m.Model); err != nil {
		return job, err
	}
	var rate float64
	if job.Optimizer, rate, err = c.updateOptions(a, m.Model); err != nil {
		return job, err
	}
	job.Rates, err = c.rates(a.values["schedule"], rate, job.Epochs, runner.StepsPerEpoch(job.Train.Count(), job.Batch))
	return job, err
}

// trainRequest names a job's result. An argument that is added later must be left out while it has its default, so
// that the results stored before it keep their keys.
func trainRequest(job runner.Train, modelHash, precision string) store.Request {
	arguments := map[string]any{
		"model": modelHash, "train": job.Train.Hash(), "val": job.Val.Hash(),
		"epochs": job.Epochs, "batch": job.Batch, "rates": store.Sum(kernels.Cast[uint8](job.Rates)),
		"augment":   map[string]any{"flip": job.Augment.Flip, "pad_crop": job.Augment.PadCrop},
		"smoothing": job.Smoothing, "precision": precision, "seed": job.Seed,
	}
	maps.Copy(arguments, job.Optimizer.Key())
	return store.Request{Function: "train", Revision: trainRevision, Arguments: arguments}
}

// train runs a job from its last checkpoint, and fills the result in.
func (c *cell) train(job runner.Train, work making) error {
	if !c.config.Fresh {
		job.Resume = c.resume(work)
	}
	display := c.newTrainingDisplay(job, work)
	defer display.close()
	report := func(e runner.Event) {
		display.report(e)
		if e.Checkpoint == nil {
			return
		}
		if err := saveCheckpoint(work, e.Checkpoint); err != nil {
			c.note("train: cannot save a checkpoint: %v", err)
		} else if c.ctx.Err() != nil {
			c.note("train: saved a checkpoint; run the cell again to continue from it")
		}
	}
	trained, err := do(c, job, report)
	if errors.Is(err, runner.ErrCheckpoint) {
		c.note("train: starting from the beginning, because %v", err)
		job.Resume, display.resuming = nil, false
		trained, err = do(c, job, report)
	}
	if err != nil {
		return err
	}
	weights, err := safetensors.EncodeModel(trained.Model)
	if err != nil {
		return err
	}
	curve, err := curveTable(trained.Curve).Arrow()
	work.Files = map[string][]byte{modelFile: weights, curveFile: curve}
	return err
}

func saveCheckpoint(work making, checkpoint *runner.Checkpoint) error {
	weights, err := safetensors.EncodeModel(checkpoint.Model)
	if err != nil {
		return err
	}
	state, err := safetensors.Encode(checkpoint.State, nil)
	if err != nil {
		return err
	}
	return work.claim.SaveCheckpoint(work.stamped(map[string][]byte{modelFile: weights, stateFile: state}))
}

// resume returns the checkpoint to continue from, or nil.
func (c *cell) resume(work making) *runner.Checkpoint {
	saved, err := work.claim.Checkpoint()
	if errors.Is(err, store.ErrMissing) {
		return nil
	}
	checkpoint := &runner.Checkpoint{}
	if err == nil {
		checkpoint.Model, err = safetensors.DecodeModel(saved.Files[modelFile])
	}
	if err == nil {
		checkpoint.State, _, err = safetensors.Decode(saved.Files[stateFile])
	}
	if err != nil {
		c.note("train: starting from the beginning, because the checkpoint cannot be read: %v", err)
		return nil
	}
	work.Seconds, work.Notes = saved.Seconds, saved.Notes
	if saved.Device != work.Device || saved.Precision != work.Precision {
		work.Notes = append(work.Notes, fmt.Sprintf("the earlier steps ran on %s in %s", saved.Device, saved.Precision))
	}
	c.notes("train", work.Notes)
	return checkpoint
}
