package runner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"pith/backend/internal/data"
	"pith/backend/internal/engine"
	"pith/backend/internal/model"
	"pith/kernels"
)

// largestShare returns the most images of a batch that any rank takes.
func (c *crew) largestShare(batch int) int {
	if c == nil {
		return batch
	}
	_, n := kernels.Share(batch, 0, c.group.Size())
	return n
}

// join lets a device set up its own way to the other ranks.
func (c *crew) join(ctx context.Context, device kernels.Device) error {
	if c == nil {
		return nil
	}
	if err := cmp.Or(c.meet(nil), ctx.Err()); err != nil {
		return err
	}
	if joiner, ok := device.(kernels.Joiner); ok {
		return joiner.Join(c.group)
	}
	return nil
}

// checkExchanges fails if the ranks' programs would talk past each other.
func (t *training) checkExchanges() error {
	if t.crew == nil {
		return nil
	}
	all, err := t.crew.vote(int64(t.trainer.Exchanges()), nil)
	if len(slices.Compact(all)) > 1 {
		return errors.New("the ranks lay the model out in different ways; give them all the same kind of device, and the same build of Pith")
	}
	return err
}

// deal returns this rank's rows of each batch, from one step of an epoch up to another.
func (t *training) deal(from, to int) (h hand) {
	for step := from; step < to; step++ {
		first, count := engine.Rows(t.record.batchAt(step), t.crew.ranks())
		first += step % t.record.perEpoch * t.Batch
		rows := t.deck.deal(first, first+count, t.Augment, t.shape)
		h.picks, h.changes = append(h.picks, rows.picks...), append(h.changes, rows.changes...)
	}
	return h
}

// state returns the optimizer's state, in a form that any number of ranks can go on from. Under AdaSum each rank has
// its own, and this is their mean.
func (t *training) state() (map[string]*model.Tensor, error) {
	state, err := t.trainer.State()
	if err = t.crew.meet(err); err != nil || t.crew == nil || t.Parallel.Reduce != ReduceAdaSum {
		return state, err
	}
	var flat []float32
	names := slices.Sorted(maps.Keys(state))
	for _, name := range names {
		flat = append(flat, state[name].F32...)
	}
	if err := t.crew.lose(t.crew.group.AllReduce(flat).Wait()); err != nil {
		return nil, err
	}
	for _, name := range names {
		values := state[name].F32
		for i := range values {
			values[i] = flat[i] / float32(t.crew.group.Size())
		}
		flat = flat[len(values):]
	}
	return state, nil
}

// predict gives every rank the logits of all the images, of which each runs its share. The ranks call report together.
func (c *crew) predict(ctx context.Context, device kernels.Device, m *model.Model, images *data.Images, batch int, report Report) (*model.Tensor, error) {
	count := images.Count()
	if c == nil || count == 0 || batch < 1 {
		return predict(ctx, device, m, images, batch, report)
	}
	// They vote whenever they have progress to tell, and those that have finished keep voting until all have.
	progress := func(own int) int {
		done, err := c.total(own, nil)
		if err == nil { // and if not, the job's context has ended
			report(Event{Done: done, Total: count})
		}
		return done
	}
	rank, ranks, outputs := c.group.Rank(), c.group.Size(), m.Outputs()
	each := c.largestShare(count) * outputs
	all := make([]float32, ranks*each)
	first, own := kernels.Share(count, rank, ranks)
	if own > 0 {
		indices := make([]int, own)
		for i := range indices {
			indices[i] = first + i
		}
		// A rank's last image counts only once it has its logits in place.
		logits, err := predict(ctx, device, m, images.Pick(indices), c.largestShare(batch), func(e Event) { progress(min(e.Done, own-1)) })
		if err = cmp.Or(c.failure, err); err != nil {
			return nil, err
		}
		copy(all[rank*each:], logits.F32)
	}
	for done := 0; done < count && ctx.Err() == nil; {
		done = progress(own)
	}
	if err := cmp.Or(c.failure, ctx.Err()); err != nil {
		return nil, err
	}
	if err := c.lose(c.group.AllGather(kernels.Cast[uint8](all)).Wait()); err != nil {
		return nil, err
	}
	logits := &model.Tensor{Shape: []int{count, outputs}, F32: all[:0]}
	for rank := range ranks {
		_, n := kernels.Share(count, rank, ranks)
		logits.F32 = append(logits.F32, all[rank*each:][:n*outputs]...)
	}
	return logits, nil
}
