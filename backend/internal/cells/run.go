package cells

import (
	"errors"
	"fmt"
	"slices"

	"pith/backend/internal/runner"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/store"
	"pith/backend/protocol"
)

// The files in which a training keeps more than its last model. Epochs are numbered along the schedule.
const bestFile = "best.safetensors"

func epochFile(epoch int) string      { return fmt.Sprintf("epoch-%d.safetensors", epoch) }
func epochStateFile(epoch int) string { return fmt.Sprintf("epoch-%d.state.safetensors", epoch) }

// run is a finished call of train. What it kept stays in the store until a cell asks for it.
type run struct {
	store   *store.Store
	request store.Request
	fresh   bool
	data    *dataValue
	// from is the model that the call was given, and start the epochs of the schedule that it had done.
	from  *modelValue
	start int
	// last is the model that the call returned, and others holds those that have been read, by epoch.
	last   *modelValue
	others map[int]*modelValue
	// kept lists the epochs that have checkpoints.
	kept []int
}

// epoch returns how far along its schedule a model of a run is.
func (m *modelValue) epoch() int { return m.run.start + len(m.History) - len(m.run.from.History) }

func (r *run) file(name string) ([]byte, error) {
	key, err := r.request.Key()
	if err != nil {
		return nil, err
	}
	content, err := r.store.File(key, name)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s from the training's result (%w); run the cell that trains it again", name, err)
	}
	return content, nil
}

// decode returns a model of the run from its file.
func (r *run) decode(file []byte, call string) (*modelValue, error) {
	m, err := safetensors.DecodeModel(file)
	if err != nil {
		return nil, err
	}
	copy(m.History, r.from.History) // The key does not cover the model's past, so the stored one's may be another's.
	value := newModel(m, r.from.Model, call)
	value.run = r
	return value, nil
}

// after returns the model after an epoch that is a checkpoint or the best.
func (r *run) after(epoch int) (*modelValue, error) {
	if epoch == r.last.epoch() {
		return r.last, nil
	} else if m := r.others[epoch]; m != nil {
		return m, nil
	}
	name, attribute := bestFile, "best"
	if i := slices.Index(r.kept, epoch); i >= 0 {
		name, attribute = epochFile(epoch), fmt.Sprintf("checkpoints[%d]", i)
	}
	file, err := r.file(name)
	if err == nil {
		r.others[epoch], err = r.decode(file, r.last.Lineage[len(r.last.Lineage)-1]+"."+attribute)
	}
	return r.others[epoch], err
}

// best returns the kept model with the highest validation accuracy, up to this one's epoch, or nil.
func (m *modelValue) best() (*modelValue, error) {
	r := m.run
	if r == nil {
		return nil, nil
	}
	epochs := slices.Clone(r.last.History[len(r.from.History):])
	overall := runner.BestEpoch(epochs)
	for i := range epochs {
		kept := i == overall || slices.Contains(r.kept, r.start+i+1)
		epochs[i].Unvalidated = epochs[i].Unvalidated || !kept || r.start+i >= m.epoch()
	}
	i := runner.BestEpoch(epochs)
	if r.start > 0 {
		earlier, err := r.from.best()
		if err != nil || earlier != nil && (i < 0 || earlier.History[len(earlier.History)-1].ValTop1 > epochs[i].ValTop1) {
			return earlier, err
		}
	}
	if i < 0 {
		return nil, nil
	}
	return r.after(r.start + i + 1)
}

func (m *modelValue) bestOrNone() any {
	if best, err := m.best(); best != nil || err != nil {
		return valueOrError(best, err)
	}
	return nil
}

func (m *modelValue) checkpoints() any {
	var models []*modelValue
	for i := 0; m.run != nil && i < len(m.run.kept) && m.run.kept[i] <= m.epoch(); i++ {
		checkpoint, err := m.run.after(m.run.kept[i])
		if err != nil {
			return err
		}
		models = append(models, checkpoint)
	}
	return models
}

func (m *modelValue) curve() any {
	if m.run == nil {
		return curveTable(nil)
	}
	file, err := m.run.file(curveFile)
	if err != nil {
		return err
	}
	return valueOrError(protocol.ReadArrow(file))
}

// optimizerState returns the file that holds the optimizer's state at a checkpoint.
func (m *modelValue) optimizerState() ([]byte, error) {
	switch {
	case m.run == nil:
		return nil, errors.New("resume needs a model that train returned, or one of its checkpoints, and this one has no optimizer state; " +
			"leave resume out to start a new optimizer and schedule")
	case !slices.Contains(m.run.kept, m.epoch()):
		return nil, fmt.Errorf("resume needs the optimizer's state, which was kept for the epochs %v but not for epoch %d; "+
			"choose one of the model's checkpoints, or train with a larger keep", m.run.kept, m.epoch())
	}
	return m.run.file(epochStateFile(m.epoch()))
}
