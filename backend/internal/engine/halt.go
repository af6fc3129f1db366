package engine

import (
	"cmp"
	"errors"
	"slices"

	"pith/kernels"
)

// A step on the CPU can take many seconds, so an interrupt halts it halfway. Until its gradients are complete, it has
// changed nothing that lasts but the running statistics. Those are few, and are copied before each step and put back
// after a halt. The rest of the step is short, and is never halted.

// firmOps counts the ops at the end of a program, from the first that changes anything else that lasts.
func (t *Trainer) firmOps(ops []kernels.Op) int {
	undone := []*kernels.Tensor{t.running.weights}
	for _, g := range t.learned {
		undone = append(undone, g.grads)
	}
	for _, f := range t.factors {
		undone = append(undone, f.left.estimate, f.right.estimate)
	}
	lasts := func(written *kernels.Tensor) bool {
		return written != nil && written.Buffer == t.statics.buffer && !slices.ContainsFunc(undone, func(u *kernels.Tensor) bool {
			return u != nil && written.Offset >= u.Offset && written.Offset+written.Bytes() <= u.Offset+u.Bytes()
		})
	}
	for i, op := range ops {
		if _, writes := op.Operands(); slices.ContainsFunc(writes, lasts) {
			return len(ops) - i
		}
	}
	return 0
}

// runWhole runs a step's program. If that is halted, it leaves the trainer as it was before the step.
func (t *Trainer) runWhole(v variant) error {
	running := t.running.weights
	if _, halts := t.device.(kernels.Halter); !halts || running == nil {
		return t.run(v)
	}
	if t.before == nil {
		t.before = make([]byte, running.Bytes())
	}
	if err := running.Buffer.Read(running.Offset, t.before); err != nil {
		return err
	}
	err := t.run(v)
	if errors.Is(err, kernels.ErrHalted) {
		return cmp.Or(running.Buffer.Write(running.Offset, t.before), err)
	}
	return err
}
