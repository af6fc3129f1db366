package cells

import (
	"fmt"
	"math"

	"pith/backend/internal/runner"
	"pith/backend/protocol"
)

// newCurve returns a table with the columns that a training curve and a model's history share.
func newCurve(epoch protocol.Column, more ...protocol.Column) tableBuilder {
	return newTableBuilder(append([]protocol.Column{
		epoch, numberColumn("loss"), percentColumn("top1"), numberColumn("val_loss"), percentColumn("val_top1"), numberColumn("lr"),
	}, more...)...)
}

func curveTable(points []runner.Point) *protocol.Table {
	table := newCurve(numberColumn("epoch"))
	for _, p := range points {
		table.add(p.Epoch, p.Loss, p.Top1, p.ValLoss, p.ValTop1, p.Rate)
	}
	return table.Table
}

func curveOutput(arch string, epochs int, curve *protocol.Table) protocol.Output {
	return protocol.Output{Kind: protocol.KindChart, Text: "Training " + arch, Table: curve, Charts: []protocol.Chart{
		{Title: "Loss", X: "epoch", Y: []string{"loss", "val_loss"}, XMax: float64(epochs)},
		{Title: "Accuracy (%)", X: "epoch", Y: []string{"top1", "val_top1"}, XMax: float64(epochs)},
	}}
}

// trainingDisplay shows a training as it goes: one chart that grows, and a bar labelled with the last epoch's figures.
type trainingDisplay struct {
	bar
	job   runner.Train
	chart int
	// resuming says that the next report tells how many steps a checkpoint brought, which resumed then holds.
	resuming bool
	resumed  int
	// steps counts the points so far. loss and top1 are summed over the images seen in this epoch.
	steps, seen int
	loss, top1  float64
}

func (c *cell) newTrainingDisplay(job runner.Train, work making) *trainingDisplay {
	d := &trainingDisplay{
		bar: bar{cell: c, label: fmt.Sprintf("train: %s on %s in %s", job.Model.Arch, work.Device, work.Precision)},
		job: job, chart: c.output(curveOutput(job.Model.Arch, job.Epochs, curveTable(nil))), resuming: job.Resume != nil,
	}
	d.draw(0, len(job.Rates))
	return d
}

func (d *trainingDisplay) report(e runner.Event) {
	if d.resuming {
		d.cell.note("train: resuming from a checkpoint, after step %d of %d", e.Done, e.Total)
		d.resuming, d.resumed = false, e.Done
	}
	if len(e.Points) > 0 {
		d.cell.grow(d.chart, protocol.Output{Kind: protocol.KindChart, Table: curveTable(e.Points)})
	}
	d.pace(e.Done)
	for _, p := range e.Points {
		images, last := d.job.Batch, !math.IsNaN(p.ValLoss)
		if last {
			images = d.job.Train.Count() - d.seen
		}
		d.steps, d.seen = d.steps+1, d.seen+images
		d.loss, d.top1 = d.loss+p.Loss*float64(images), d.top1+p.Top1*float64(images)
		if last {
			if d.steps > d.resumed {
				d.label = fmt.Sprintf("train: epoch %.0f/%d: loss %.4f, top1 %.2f, val_loss %.4f, val_top1 %.2f",
					p.Epoch, d.job.Epochs, d.loss/float64(d.seen), d.top1/float64(d.seen), p.ValLoss, p.ValTop1)
				d.draw(d.steps, len(d.job.Rates))
			}
			d.seen, d.loss, d.top1 = 0, 0, 0
		}
	}
	d.draw(e.Done, len(d.job.Rates))
}
