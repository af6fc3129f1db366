package runner

import (
	"fmt"
	"math"
	"slices"

	"pith/backend/internal/model"
	"pith/backend/internal/score"
	"pith/kernels"
)

// record is what has happened so far in a Train. Curves and history are derived from it.
type record struct {
	job      Train
	perEpoch int
	// log holds each step's summed scores, as rows of kernels.ScoreLen.
	log    []float32
	epochs []model.Epoch
	// seconds is the time spent on the epoch in hand.
	seconds float64
	// reported counts the points that news has returned.
	reported int
}

func newRecord(j Train) *record {
	return &record{job: j, perEpoch: StepsPerEpoch(j.Train.Count(), j.Batch)}
}

func (r *record) steps() int { return len(r.log) / kernels.ScoreLen }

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
		if loss := row[kernels.ScoreLoss]; model.NotFinite(loss) {
			return r.diverged(r.steps(), "the loss is NaN or infinite")
		}
		r.log = append(r.log, row...)
	}
	return nil
}

func (r *record) diverged(step int, sign string) error {
	return fmt.Errorf("training diverged at step %d of epoch %d: %s; try a learning rate below %g",
		step%r.perEpoch+1, step/r.perEpoch+1, sign, slices.Max(r.job.Rates))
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

func (r *record) endEpoch(val score.Scores) {
	e := model.Epoch{ValLoss: val.Loss, ValTop1: val.Top1, Rate: float64(r.job.Rates[r.steps()-1]), Seconds: r.seconds}
	e.Loss, e.Top1 = r.means(r.steps()-r.perEpoch, r.steps())
	r.epochs, r.seconds = append(r.epochs, e), 0
}

func (r *record) points(from, to int) []Point {
	var points []Point
	for step := from; step < to; step++ {
		p := Point{Epoch: float64(step+1) / float64(r.perEpoch), Rate: float64(r.job.Rates[step]), ValLoss: math.NaN(), ValTop1: math.NaN()}
		p.Loss, p.Top1 = r.means(step, step+1)
		if (step+1)%r.perEpoch == 0 {
			e := r.epochs[step/r.perEpoch]
			p.ValLoss, p.ValTop1 = e.ValLoss, e.ValTop1
		}
		points = append(points, p)
	}
	return points
}

// news returns the progress and the points that are not yet reported. An epoch's last point waits for its validation.
func (r *record) news() Event {
	ready := min(r.steps(), (len(r.epochs)+1)*r.perEpoch-1)
	e := Event{Done: ready, Total: len(r.job.Rates), Points: r.points(r.reported, ready)}
	r.reported = ready
	return e
}
