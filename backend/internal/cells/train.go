package cells

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"pith/backend/internal/model"
	"pith/backend/internal/optim"
	"pith/backend/internal/runner"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/store"
	"pith/backend/protocol"
	"pith/kernels"
)

// checkpointVariable names the environment variable that holds the seconds between checkpoints.
const checkpointVariable = "PITH_CHECKPOINT_SECONDS"

// checkpointEvery returns about the most work that a crash loses.
func checkpointEvery() (time.Duration, error) {
	text := cmp.Or(os.Getenv(checkpointVariable), "30")
	every, err := time.ParseDuration(text + "s")
	if _, notNumber := strconv.ParseFloat(text, 64); notNumber != nil || err != nil || every <= 0 {
		return 0, fmt.Errorf("%s must be a number of seconds above 0, not %q", checkpointVariable, text)
	}
	return every, nil
}

var (
	batchKind     = whole(1, 1<<20)
	epochKind     = whole(1, 1_000_000)
	precisionKind = oneOf("auto", string(kernels.FP32), string(kernels.TF32), string(kernels.BFloat16), string(kernels.Float16))
)

func trainFunction() *function {
	update := updateParameters()
	return &function{
		name: "train",
		help: "Returns the model after its last epoch, and draws the loss and the accuracy as it goes. " +
			"Each call starts a new optimizer and schedule, unless it is told to `resume`. " +
			"The result is stored, and an unfinished call continues from its last checkpoint. [training.md](training.md) is the manual.",
		params: []parameter{
			{"model", modelKind, "The float or fake-quantized model to start from. Its masks and shared weights are kept."},
			{"data", dataKind, "Its training part is learned, and its validation part is scored."},
		},
		options: slices.Concat([]parameter{
			{"epochs=1", epochKind, "The length of the schedule. An epoch sees each image once."},
			{"batch=128", batchKind, "The images in one step. The learning rate is never scaled by it."},
			update[0],
			{"schedule=schedules.cosine()", scheduleKind, "The factor on the learning rate. A function gets steps counted from 0."},
			{"augment=[]", listOf("a list such as [transforms.flip()]", instance[*transform](""), 0), "How training images are varied."},
			{"smoothing=0", belowOne, "The share of each label that is spread over the classes."},
			{"slimming=0", nonNegative, "This times the sign of each batch norm's scale is added to that scale's gradient, which readies a model for `prune`."},
			{"teacher=None", optional(modelKind), "A model of any kind whose answers are learned beside the labels. It needs the model's classes, and its height and width."},
			{`precision="auto"`, precisionKind, "The arithmetic. `auto` is `bf16` on a GPU that has it, and otherwise `fp32`."},
			{"seed=0", seedKind, "Decides the order of the images, their augmentation, and what dropout drops."},
			{`smoothing_over="all"`, oneOf("all", "others"), "Whether the true class gets its part of `smoothing`, as in PyTorch, or only the others do, as in MindSpore."},
			{"balanced=False", boolean, "Draw every class equally often. An epoch keeps its length."},
			{"train_size=None", optional(sizeKind), "Scale the training images to another size. Validation, and the result, keep the model's own."},
			{"val_every=1", epochKind, "Validate after every so many epochs. The last epoch is always validated."},
			{"val_from=1", epochKind, "The first epoch that may be validated."},
			{"top_k=" + strconv.Itoa(defaultTopK), countKind, "How many guesses the history's `topk` and `val_topk` allow."},
			{"keep=1", whole(1, 1000), "How many of the last checkpoints the result's `checkpoints` has. The last epoch is always one."},
			{"checkpoint_every=1", epochKind, "The epochs from one of those checkpoints to the next."},
			{"stop_after=None", optional(epochKind), "The epoch after which to stop, before the schedule ends."},
			{"resume=False", boolean, "Continue the schedule that `model` is a checkpoint of, from its epoch and with its optimizer's state. " +
				"Give the other options again: `epochs` is still the whole length."},
		}, update[1:], teacherParameters(), rankParameters()),
		run: runTrain,
	}
}

func runTrain(c *cell, a arguments) (any, error) {
	call, err := c.resolveTrain(a)
	if err != nil {
		return nil, err
	}
	job, precision := call.Train, get[string](a, "precision")
	train := func(work making) error {
		offered := work.runner.Info().Precisions
		if job.Precision = kernels.Precision(precision); precision == "auto" {
			job.Precision = offered[0]
		} else if !slices.Contains(offered, job.Precision) {
			return fmt.Errorf("precision cannot be %q on %s, which offers %q", precision, work.Device, offered)
		}
		work.Precision = string(job.Precision)
		return c.train(job, work)
	}
	result, found, err := c.stored(call.request(), func(work making) error { return c.onRanks(call.hosts, work, train) })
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
		c.output(curveOutput(job.Model.Arch, job.Last(), curve))
	}
	if result.Precision == string(kernels.Float16) || job.Optimizer.Scale != (optim.Scale{}) {
		c.noteSkipped(result.Files[epochStateFile(job.Last())])
	}
	r := &run{
		store: c.config.Store, request: call.request(), fresh: call.fresh, data: get[*dataValue](a, "data"),
		from: get[*modelValue](a, "model"), start: job.Start, kept: job.Keep, others: map[int]*modelValue{},
	}
	r.last, err = r.decode(result.Files[modelFile], a.String())
	return r.last, err
}

// train runs a job from its last checkpoint, and fills the result in.
func (c *cell) train(job runner.Train, work making) (err error) {
	if job.CheckpointEvery, err = checkpointEvery(); err != nil {
		return err
	}
	work.Files = map[string][]byte{}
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
		clear(work.Files)
		trained, err = do(c, job, report)
	}
	if err != nil {
		return err
	}
	// The last model is stored once, and so is a best one that is a checkpoint.
	best := job.Start + 1 + runner.BestEpoch(trained.Model.History[len(job.Model.History):])
	err = addFiles(work.Files, trained.Model, trained.Kept)
	if delete(work.Files, epochFile(job.Last())); slices.Contains(job.Keep, best) {
		delete(work.Files, bestFile)
	}
	if err == nil {
		work.Files[curveFile], err = curveTable(trained.Curve).Arrow()
	}
	return err
}

// addFiles adds a training's latest model to its files, and what it has kept since the last time.
func addFiles(files map[string][]byte, latest *model.Model, kept runner.Kept) (err error) {
	models := map[string]*model.Model{modelFile: latest}
	if kept.Best != nil {
		models[bestFile] = kept.Best
	}
	for _, s := range kept.Epochs {
		models[epochFile(s.Epoch)] = s.Model
		if files[epochStateFile(s.Epoch)], err = safetensors.Encode(s.State, nil); err != nil {
			return err
		}
	}
	for name, m := range models {
		if files[name], err = safetensors.EncodeModel(m); err != nil {
			return err
		}
	}
	return nil
}

func saveCheckpoint(work making, checkpoint *runner.Checkpoint) (err error) {
	if err := addFiles(work.Files, checkpoint.Model, checkpoint.Kept); err != nil {
		return err
	}
	files := maps.Clone(work.Files)
	if files[stateFile], err = safetensors.Encode(checkpoint.State, nil); err != nil {
		return err
	}
	return work.claim.SaveCheckpoint(work.stamped(files))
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
	delete(saved.Files, stateFile)
	work.Seconds, work.Notes, work.Files = saved.Seconds, saved.Notes, saved.Files
	if saved.Device != work.Device || saved.Precision != work.Precision {
		work.Notes = append(work.Notes, fmt.Sprintf("the earlier steps ran on %s in %s", saved.Device, saved.Precision))
	}
	c.notes("train", work.Notes)
	return checkpoint
}
