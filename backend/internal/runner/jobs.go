package runner

import (
	"time"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/backend/internal/optim"
	"pith/kernels"
)

// Train trains a float model. The images have the model's shape, and their labels count its outputs.
type Train struct {
	Model      *model.Model
	Train, Val *data.Images
	Epochs     int
	Batch      int
	Optimizer  optim.Options
	// Rates holds the learning rate of every step: Epochs times StepsPerEpoch of them.
	Rates     []float32
	Augment   Augment
	Smoothing float32
	// Precision is one of the runner's.
	Precision kernels.Precision
	Seed      int64
	// Resume, if set, is a checkpoint that the same job reported.
	Resume *Checkpoint
	// CheckpointEvery is the time between checkpoints, or zero for none. One is also reported on an interrupt.
	CheckpointEvery time.Duration
}

// Augment says how training images are varied.
type Augment struct {
	// Flip mirrors half of the images.
	Flip bool
	// PadCrop shifts each image by up to this many pixels each way, and fills with black.
	PadCrop int
}

// Trained is the result of a Train. The model's history has grown, and its lineage is left to the caller.
type Trained struct {
	Model *model.Model
	Curve []Point
}

// Point is one step of training. Accuracies are in percent.
type Point struct {
	// Epoch is how many epochs of this job are done after the step, as a fraction.
	Epoch            float64
	Loss, Top1, Rate float64
	// ValLoss and ValTop1 are NaN except on an epoch's last step.
	ValLoss, ValTop1 float64
}

// Checkpoint is the whole state of an unfinished Train.
type Checkpoint struct {
	Model *model.Model
	// State holds the optimizer's state and the curve so far.
	State map[string]*model.Tensor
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
