package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pith/kernels"
)

// Local returns a runner that works in this process. Closing it closes the device.
func Local(device kernels.Device) Runner { return local{device} }

type local struct{ device kernels.Device }

func (l local) Info() Info {
	t := l.device.Traits()
	return Info{Name: t.Name, Hardware: t.Hardware, Precisions: t.Precisions}
}

func (l local) Close() error { return l.device.Close() }

func (l local) run(ctx context.Context, job task, report Report) (any, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	result, err := job.do(ctx, l.device, report)
	if errors.Is(err, kernels.ErrOutOfMemory) {
		err = fmt.Errorf("%s: %w; try a smaller batch", l.Info().Name, err)
	}
	return result, err
}

func checkPrecision(device kernels.Device, p kernels.Precision) error {
	if t := device.Traits(); !slices.Contains(t.Precisions, p) {
		return fmt.Errorf("%s does not offer the precision %q, only %v", t.Name, p, t.Precisions)
	}
	return nil
}
