package runner

import (
	"fmt"
	"math"
	"slices"

	"pith/backend/internal/model"
	"pith/kernels"
)

// record is what has happened so far in a Train. Curves and history are derived from it. It counts steps and epochs
// from the start of the job, which is skipped steps into the schedule.
type record struct {
	job                      Train
	perEpoch, skipped, total int
	// log holds each step's summed scores, as rows of kernels.ScoreLen.
	log    []float32
	epochs []model.Epoch
	// now has what is known so far of the epoch in hand, and hits counts towards its TopK.
	now  model.Epoch
	hits int
	// reported counts the points that news has returned.
	reported int
}

func newRecord(j Train) *record {
	perEpoch := StepsPerEpoch(j.Train.Count(), j.Batch)
	return &record{job: j, perEpoch: perEpoch, skipped: j.Start * perEpoch, total: j.Steps()}
}

func (r *record) steps() int { return len(r.log) / kernels.ScoreLen }

func (r *record) rateAt(step int) float64 { return float64(r.job.Rates[r.skipped+step]) }

// batchAt returns the number of images in a step. An epoch's last step takes all that are left.
func (r *record) batchAt(step int) int {
	if step%r.perEpoch == r.perEpoch-1 {
		return r.job.Train.Count() - (r.perEpoch-1)*r.job.Batch
	}
	return r.job.Batch
}

// add records steps, up to the first whose loss is not a number.
func (r *record) add(log []float32) error {
	for row := range slices.Chunk(log, kernels.ScoreLen) {
		if model.NotFinite(row[kernels.ScoreLoss]) {
			return r.diverged(r.steps(), "the loss is NaN or infinite")
		}
		r.log = append(r.log, row...)
	}
	return nil
}

func (r *record) diverged(step int, sign string) error {
	return fmt.Errorf("training diverged at step %d of epoch %d: %s; try a learning rate below %g",
		step%r.perEpoch+1, r.job.Start+step/r.perEpoch+1, sign, slices.Max(r.job.Rates))
}

// means returns the loss and the accuracy over the images of a range of steps.
func (r *record) means(from, to int) (loss, top1 float64) {
	images := 0.0
	for step := from; step < to; step++ {
		row := r.log[step*kernels.ScoreLen:]
		loss, top1 = loss+float64(row[kernels.ScoreLoss]), top1+float64(row[kernels.ScoreCorrect])
		images += float64(r.batchAt(step))
	}
	return loss / images, 100 * top1 / images
}

func (r *record) endEpoch() {
	e := r.now
	e.Rate, e.Steps, e.Images = r.rateAt(r.steps()-1), r.perEpoch, r.job.Train.Count()
	e.Loss, e.Top1 = r.means(r.steps()-r.perEpoch, r.steps())
	e.TopK = 100 * float64(r.hits) / float64(e.Images)
	r.epochs, r.now, r.hits = append(r.epochs, e), model.Epoch{}, 0
}

// BestEpoch returns the index of the last of the epochs with the highest validation accuracy, or -1 if none has one.
func BestEpoch(epochs []model.Epoch) int {
	best := -1
	for i, e := range epochs {
		if !e.Unvalidated && (best < 0 || e.ValTop1 >= epochs[best].ValTop1) {
			best = i
		}
	}
	return best
}

func (r *record) points(from, to int) []Point {
	var points []Point
	for step := from; step < to; step++ {
		p := Point{Epoch: float64(r.skipped+step+1) / float64(r.perEpoch), Rate: r.rateAt(step), ValLoss: math.NaN(), ValTop1: math.NaN()}
		p.Loss, p.Top1 = r.means(step, step+1)
		if epoch := step / r.perEpoch; (step+1)%r.perEpoch == 0 && !r.epochs[epoch].Unvalidated {
			p.ValLoss, p.ValTop1 = r.epochs[epoch].ValLoss, r.epochs[epoch].ValTop1
		}
		points = append(points, p)
	}
	return points
}

// news returns the progress, and what is not yet reported. An epoch's last point waits for its validation.
func (r *record) news() Event {
	ready := min(r.steps(), (len(r.epochs)+1)*r.perEpoch-1)
	e := Event{Done: ready, Total: r.total, Points: r.points(r.reported, ready), Epochs: r.epochs[r.reported/r.perEpoch:]}
	r.reported = ready
	return e
}
