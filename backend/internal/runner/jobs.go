package runner

import (
	"cmp"
	"time"

	"pith/backend/internal/data"
	"pith/backend/internal/engine"
	"pith/backend/internal/model"
	"pith/backend/internal/optim"
	"pith/kernels"
)

// Train trains a float model. The images have the model's shape, unless they are to be cropped, and their labels
// count its outputs. Epochs are numbered from 1, along the schedule.
type Train struct {
	Model      *model.Model
	Train, Val *data.Images
	// Epochs is the length of the schedule. The job runs from the epoch after Start to Stop, or to the end if that is zero.
	Epochs, Start, Stop int
	Batch               int
	Optimizer           optim.Options
	// State, if set, is the optimizer's state to start from, as a Snapshot has it.
	State map[string]*model.Tensor
	// Rates holds the learning rate of every step: Epochs times StepsPerEpoch of them.
	Rates   []float32
	Augment Augment
	// Size, unless it is zero, is the height and width that training images are scaled to. Validation keeps the model's.
	Size [2]int
	// Balanced draws every class equally often.
	Balanced  bool
	Smoothing float32
	// Teacher, if set, takes images of the model's height and width.
	Teacher *Teacher
	// Precision is one of the runner's.
	Precision kernels.Precision
	Seed      int64
	// Parallel applies on a Ranked runner. There Batch counts the images of all ranks together.
	Parallel Parallel

	// The last epoch is validated, and every multiple of ValEvery from ValFrom on. Zero stands for 1 in both.
	ValEvery, ValFrom int
	// TopK is how many guesses the second accuracy allows.
	TopK int
	// Keep lists the epochs to take a Snapshot of.
	Keep []int

	// Resume, if set, is a checkpoint that the same job reported.
	Resume *Checkpoint
	// CheckpointEvery is the time between checkpoints, or zero for none. One is also reported on an interrupt.
	CheckpointEvery time.Duration
}

// Teacher is a model whose answers are learned beside the labels.
type Teacher = engine.Teacher

// Last returns the last epoch that the job runs.
func (j Train) Last() int { return cmp.Or(j.Stop, j.Epochs) }

// Steps returns the number of steps that the job runs.
func (j Train) Steps() int { return (j.Last() - j.Start) * StepsPerEpoch(j.Train.Count(), j.Batch) }

// Trained is the result of a Train. The model's history has grown, and its lineage is left to the caller.
type Trained struct {
	Model *model.Model
	Curve []Point
	Kept  Kept
}

// Kept is what a Train has set aside since its last checkpoint. Models are large, so each is handed over once, and the
// caller holds on to it.
type Kept struct {
	// Best, if set, is the model after a new BestEpoch of the job.
	Best   *model.Model
	Epochs []Snapshot
}

// Snapshot is the model and the optimizer's state after an epoch.
type Snapshot struct {
	Epoch int
	Model *model.Model
	State map[string]*model.Tensor
}

// Point is one step of training. Accuracies are in percent.
type Point struct {
	// Epoch is how many epochs of the schedule are done after the step, as a fraction.
	Epoch            float64
	Loss, Top1, Rate float64
	// ValLoss and ValTop1 are NaN except on the last step of an epoch that was validated.
	ValLoss, ValTop1 float64
}

// Checkpoint is the whole state of an unfinished Train.
type Checkpoint struct {
	Model *model.Model
	// State holds the optimizer's state and the curve so far.
	State map[string]*model.Tensor
	Kept  Kept
}

// Predict computes logits in float32, or on the integer kernels for a quantized model.
type Predict struct {
	Model  *model.Model
	Images *data.Images
	Batch  int
}

// Time measures the program that Predict or Train runs, on random images that are on the device already.
type Time struct {
	Model *model.Model
	Batch int
	// Train times a training step, and not inference.
	Train bool
	// Precision is one of the runner's. Empty means what Train or Predict would use by default.
	Precision kernels.Precision
	// Duration is about how long to measure for. At least five samples are taken.
	Duration time.Duration
}

// List gives the ops of the program that the Time would measure.
type List Time

// Listing is the result of a List.
type Listing struct {
	Lines []engine.Line
	// Precision and Bytes are as in Timing.
	Precision string
	Bytes     int
}

// Timing is the result of a Time.
type Timing struct {
	// Milliseconds holds the samples of the time for one batch, in rising order.
	Milliseconds []float64
	// Precision is the arithmetic that ran: a kernels.Precision, or "int8".
	Precision string
	// Bytes is the device memory that the program's tensors take.
	Bytes int
}

// Percentile returns the time in milliseconds that p percent of the samples stay within.
func (t Timing) Percentile(p float64) float64 {
	at := p / 100 * float64(len(t.Milliseconds)-1)
	below := int(at)
	above := min(below+1, len(t.Milliseconds)-1)
	return t.Milliseconds[below] + (at-float64(below))*(t.Milliseconds[above]-t.Milliseconds[below])
}

// StepsPerEpoch returns how many batches count images make. A lone last image joins the batch before it.
func StepsPerEpoch(count, batch int) int {
	if batch > 1 && count > batch && count%batch == 1 {
		return count / batch
	}
	return (count + batch - 1) / batch
}

func (Train) result() Trained         { return Trained{} }
func (Predict) result() *model.Tensor { return nil }
func (Time) result() Timing           { return Timing{} }
func (List) result() Listing          { return Listing{} }
