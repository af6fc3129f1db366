package cells

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"pith/backend/internal/ranks"
	"pith/backend/internal/runner"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/store"
	"pith/kernels"
)

// trainRevision rises whenever the same call of train starts to give another model.
const trainRevision = 1

// defaultTopK is how many guesses the second accuracy allows.
const defaultTopK = 5

// trainCall is a call of train, resolved into a job, but for its precision, which depends on the device.
type trainCall struct {
	runner.Train
	// key holds the arguments of the stored result's key. One that is added later must be left out while it has its
	// default, so that the results stored before it keep their keys.
	key map[string]any
	// fresh says that the schedule started from an untrained model.
	fresh bool
	// hosts is where ranks are to be started, if anywhere.
	hosts []ranks.Host
}

func (t *trainCall) request() store.Request {
	return store.Request{Function: "train", Revision: trainRevision, Arguments: t.key}
}

// keyUnless adds an argument to the key, unless it has its default.
func (t *trainCall) keyUnless(name string, value, usual any) {
	if value != usual {
		t.key[name] = value
	}
}

func (c *cell) resolveTrain(a arguments) (*trainCall, error) {
	m, d := get[*modelValue](a, "model"), get[*dataValue](a, "data")
	switch {
	case m.Quantized():
		return nil, errors.New("model is an integer model, which cannot be trained; train the float one, and quantize the result")
	case d.Train == nil:
		return nil, errors.New("data has no training images; give load_data a source as well as val=")
	}
	t := &trainCall{fresh: !m.Trained, key: map[string]any{}, Train: runner.Train{
		Model: m.Model, Batch: get[int](a, "batch"), Balanced: get[bool](a, "balanced"), Seed: int64(get[int](a, "seed")),
		ValEvery: get[int](a, "val_every"), ValFrom: get[int](a, "val_from"), TopK: get[int](a, "top_k"),
	}}
	for _, resolve := range []func(*cell, arguments) error{t.resolveEpochs, t.resolveImages, t.resolveUpdates, t.resolveTeacher, t.resolveRanks} {
		if err := resolve(c, a); err != nil {
			return nil, err
		}
	}
	maps.Copy(t.key, map[string]any{
		"model": m.hash(), "epochs": t.Epochs, "batch": t.Batch, "precision": get[string](a, "precision"), "seed": t.Seed,
	})
	t.keyUnless("balanced", t.Balanced, false)
	t.keyUnless("val_every", t.ValEvery, 1)
	t.keyUnless("val_from", t.ValFrom, 1)
	t.keyUnless("top_k", t.TopK, defaultTopK)
	return t, nil
}

// resolveEpochs works out which epochs of the schedule run, and which of them are kept.
func (t *trainCall) resolveEpochs(_ *cell, a arguments) error {
	t.Epochs, t.Stop = get[int](a, "epochs"), get[int](a, "stop_after")
	if m := get[*modelValue](a, "model"); get[bool](a, "resume") {
		state, err := m.optimizerState()
		if err != nil {
			return err
		}
		if t.State, _, err = safetensors.Decode(state); err != nil {
			return err
		}
		t.Start, t.fresh = m.epoch(), m.run.fresh
		t.key["resume"] = map[string]any{"epoch": t.Start, "state": store.Sum(state)}
	}
	switch {
	case t.Stop > t.Epochs:
		return fmt.Errorf("stop_after must be at most epochs, which is %d, not %d", t.Epochs, t.Stop)
	case t.Last() <= t.Start:
		return fmt.Errorf("the model has done %d epochs of its schedule, so none is left up to epoch %d; "+
			"with resume=True, epochs and stop_after count from the start of that schedule", t.Start, t.Last())
	}
	t.keyUnless("stop_after", t.Last(), t.Epochs)
	every, keep := get[int](a, "checkpoint_every"), get[int](a, "keep")
	for epoch := t.Last(); epoch > t.Start && len(t.Keep) < keep; epoch = (epoch - 1) / every * every {
		t.Keep = append(t.Keep, epoch)
	}
	if slices.Reverse(t.Keep); len(t.Keep) > 1 {
		t.key["checkpoints"] = t.Keep
	}
	return nil
}

// resolveImages fits the data to the model, and works out how the training images are varied.
func (t *trainCall) resolveImages(c *cell, a arguments) (err error) {
	d, in := get[*dataValue](a, "data"), t.Model.Input
	if side, ok := a.values["train_size"].(int); ok {
		t.Size = [2]int{side, side}
	} else {
		copy(t.Size[:], getList[int](a, "train_size"))
	}
	if t.Size == [2]int{in.Shape.H, in.Shape.W} {
		t.Size = [2]int{}
	}
	resized := runner.Resized(t.Model, t.Size)
	if err := resized.Validate(); err != nil {
		return fmt.Errorf("train_size cannot be %d by %d for this model, which is built for %d by %d: %w", t.Size[0], t.Size[1], in.Shape.H, in.Shape.W, err)
	}
	if t.Augment, t.key["augment"], err = c.combine(getList[*transform](a, "augment"), resized.Input.Shape); err != nil {
		return err
	}
	if channels := in.Shape.C; channels != 1 && channels != 3 && t.Augment.Resamples(in.Shape, resized.Input.Shape) {
		return fmt.Errorf("the model takes %d channels, but train_size and the augmentations other than flip and pad_crop need 1 or 3", channels)
	}
	images, err := d.fit(c, "train", d.Train, t.Model)
	if err == nil && t.Augment.Crop != (runner.Crop{}) {
		watch, done := c.watchData("train")
		images, err = watch.ForCropping(images, in)
		done()
	}
	if err != nil {
		return err
	}
	if t.Val, err = d.fit(c, "train", d.Val, t.Model); err != nil {
		return err
	}
	t.Train.Train, t.key["train"], t.key["val"] = images, images.Hash(), t.Val.Hash()
	t.keyUnless("train_size", t.Size, [2]int{})
	return nil
}

// resolveUpdates works out the loss, the optimizer and the rates.
func (t *trainCall) resolveUpdates(c *cell, a arguments) (err error) {
	smoothing := get[float64](a, "smoothing")
	// Spreading a share over the other classes is the same as spreading a little more over all of them.
	if classes := float64(t.Model.Outputs()); get[string](a, "smoothing_over") == "others" && classes > 1 {
		smoothing *= classes / (classes - 1)
	}
	t.Smoothing = float32(smoothing)

	atStart := t.Model.Clone() // The default rate is that of the model which the schedule started from.
	atStart.Trained = !t.fresh
	var rate float64
	if t.Optimizer, rate, err = c.updateOptions(a, atStart); err != nil {
		return err
	}
	if t.Rates, err = c.rates(a.values["schedule"], rate, t.Epochs, t.stepsPerEpoch()); err != nil {
		return err
	}
	maps.Copy(t.key, t.Optimizer.Key())
	t.key["smoothing"], t.key["rates"] = t.Smoothing, store.Sum(kernels.Cast[uint8](t.Rates))
	if t.Start > 0 {
		t.noteChanges(c, get[*modelValue](a, "model"))
	}
	return nil
}

func (t *trainCall) stepsPerEpoch() int { return runner.StepsPerEpoch(t.Train.Train.Count(), t.Batch) }

// noteChanges says how a resumed run differs from the one that it continues.
func (t *trainCall) noteChanges(c *cell, m *modelValue) {
	before := m.run.request.Arguments
	if before["epochs"] != t.Epochs {
		c.note("train: the checkpoint's schedule had %v epochs, and this one has %d", before["epochs"], t.Epochs)
	}
	if before["rates"] != t.key["rates"] {
		c.note("train: the schedule is not the checkpoint's: the learning rate goes from %.4g to %.4g",
			m.History[len(m.History)-1].Rate, t.Rates[t.Start*t.stepsPerEpoch()])
	}
	for _, name := range []string{"slimming", "teacher"} {
		if !reflect.DeepEqual(before[name], t.key[name]) {
			c.note("train: %s is not the checkpoint's, so the loss differs from that of an unbroken run", name)
		}
	}
	if before["batch"] != t.Batch || before["seed"] != t.Seed || before["train"] != t.key["train"] {
		c.note("train: batch, seed or the training images are not the checkpoint's, so the batches differ from those of an unbroken run")
	}
}
