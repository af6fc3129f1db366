package cells

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"pith/backend/internal/model"
	"pith/backend/internal/runner"
	"pith/backend/internal/safetensors"
	"pith/backend/internal/store"
	"pith/kernels"
)

// The files that results hold.
const (
	modelFile  = store.ModelFile
	stateFile  = "state.safetensors"
	logitsFile = "logits.safetensors"
	curveFile  = "curve.arrow"
)

// making is a result while it is made.
type making struct {
	*store.Result
	runner runner.Runner
	claim  *store.Claim
	start  time.Time
}

// stored returns the result of a request. If the store has none, it opens the device, has compute fill the result in,
// and stores it. found says that the result was there already.
func (c *cell) stored(request store.Request, compute func(making) error) (result *store.Result, found bool, err error) {
	key, err := request.Key()
	if err != nil {
		return nil, false, err
	}
	if !slices.Contains(c.Keys, key) {
		c.Keys = append(c.Keys, key)
	}
	look := func() (*store.Result, error) {
		if c.config.Fresh && !c.made[key] {
			return nil, store.ErrMissing
		}
		return c.config.Store.Find(request)
	}
	if result, err = look(); err == nil {
		return result, true, nil
	} else if c.Replay {
		return nil, false, errors.New("its result is not in the store")
	}

	defer c.setClaims(c.claims, "")
	claim, err := c.config.Store.Claim(c.ctx, key, func() {
		c.note("waiting for another run of the same call")
		c.setClaims(c.claims, key)
	})
	if err != nil {
		return nil, false, err
	}
	defer claim.Release()
	c.setClaims(append(slices.Clip(c.claims), key), "")
	switch result, err = look(); {
	case err == nil:
		return result, true, nil
	case errors.Is(err, store.ErrDamaged):
		c.note("%s: the stored result is damaged, so it is made again", request.Function)
	case !errors.Is(err, store.ErrMissing):
		return nil, false, err
	}

	r, err := c.device()
	if err != nil {
		return nil, false, err
	}
	result = &store.Result{Request: request, Device: Describe(r.Info()), Precision: string(kernels.FP32)}
	m := making{Result: result, runner: r, claim: claim, start: time.Now()}
	if err := compute(m); err != nil {
		return nil, false, err
	}
	c.setSaving(true)
	defer c.setSaving(false)
	if err := claim.Finish(m.stamped(result.Files)); errors.Is(err, store.ErrHeld) {
		c.note("%s: %v", request.Function, err)
	} else if err != nil {
		return nil, false, fmt.Errorf("cannot store the result: %w", err)
	}
	c.made[key] = true
	return result, false, nil
}

func (s *Session) setClaims(held []string, awaited string) {
	if s.claims = held; s.config.Claims != nil {
		s.config.Claims(held, awaited)
	}
}

// stamped returns the result as it stands now, with the given files.
func (m making) stamped(files map[string][]byte) *store.Result {
	r := *m.Result
	r.Seconds, r.Made, r.Files = r.Seconds+time.Since(m.start).Seconds(), time.Now().UTC(), files
	return &r
}

const storedWords = "a stored result, made on"

// noteStored says that something was not computed now.
func (c *cell) noteStored(what string, result *store.Result) {
	c.note("%s: %s %s in %s", what, storedWords, result.Device, result.Precision)
}

// pass is work on a device that makes a new model, with notes on what it chose.
type pass func(r runner.Runner, report runner.Report) (*model.Model, []string, error)

// storedModel returns the result of a pass over a model, from the store if it is there.
func (c *cell) storedModel(request store.Request, m *modelValue, run pass) (*model.Model, []string, error) {
	result, found, err := c.stored(request, func(work making) error {
		progress := &bar{cell: c, label: request.Function + ": " + m.label() + " on " + work.Device}
		defer progress.close()
		made, notes, err := run(work.runner, progress.report)
		if err != nil {
			return c.failed(err)
		}
		file, err := safetensors.EncodeModel(made)
		work.Notes, work.Files = notes, map[string][]byte{modelFile: file}
		return err
	})
	if err != nil {
		return nil, nil, err
	} else if found {
		c.noteStored(request.Function, result)
	}
	made, err := safetensors.DecodeModel(result.Files[modelFile])
	if err != nil {
		return nil, nil, err
	}
	made.History = m.History // which is no part of the key
	return made, result.Notes, nil
}
