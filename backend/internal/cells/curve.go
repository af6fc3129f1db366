package cells

import (
	"fmt"

	"pith/backend/internal/runner"
	"pith/backend/internal/safetensors"
	"pith/backend/protocol"
	"pith/kernels"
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
	// resuming says that the next report tells what a checkpoint brought.
	resuming bool
	// epochs counts the job's finished epochs.
	epochs int
}

func (c *cell) newTrainingDisplay(job runner.Train, work making) *trainingDisplay {
	d := &trainingDisplay{
		bar: bar{cell: c, label: fmt.Sprintf("train: %s on %s in %s", job.Model.Arch, work.Device, work.Precision)},
		job: job, chart: c.output(curveOutput(job.Model.Arch, job.Last(), curveTable(nil))), resuming: job.Resume != nil,
	}
	d.draw(0, job.Steps())
	return d
}

func (d *trainingDisplay) report(e runner.Event) {
	if d.resuming {
		d.cell.note("train: resuming from a checkpoint, after step %d of %d", e.Done, e.Total)
		d.resuming, d.epochs, e.Epochs = false, len(e.Epochs), nil
	}
	if len(e.Points) > 0 {
		d.cell.grow(d.chart, protocol.Output{Kind: protocol.KindChart, Table: curveTable(e.Points)})
	}
	d.pace(e.Done)
	for _, epoch := range e.Epochs {
		d.epochs++
		d.label = fmt.Sprintf("train: epoch %d/%d: loss %.4f, top1 %.2f", d.job.Start+d.epochs, d.job.Last(), epoch.Loss, epoch.Top1)
		if !epoch.Unvalidated {
			d.label += fmt.Sprintf(", val_loss %.4f, val_top1 %.2f", epoch.ValLoss, epoch.ValTop1)
		}
		d.label += fmt.Sprintf(", %s images/s", protocol.Count(trainSpeed(epoch)))
		d.draw(e.Done, e.Total)
	}
	d.draw(e.Done, e.Total)
}

// noteSkipped says how many updates overflowed, which the ledger in an optimizer's state has counted.
func (c *cell) noteSkipped(stateFile []byte) {
	state, _, err := safetensors.Decode(stateFile)
	if ledger := state["ledger"]; err == nil && ledger != nil && len(ledger.F32) == kernels.LedgerLen && ledger.F32[kernels.LedgerSkipped] > 0 {
		c.note("train: updates skipped because they overflowed: %s. A few are usual while the loss scale settles; "+
			`for many, lower loss_scale or the learning rate, or try precision="bf16"`, protocol.Count(float64(ledger.F32[kernels.LedgerSkipped])))
	}
}
