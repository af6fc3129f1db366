package runner

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"pith/backend/internal/engine"
	"pith/backend/internal/system"
	"pith/kernels"
)

// Profile times each op of the program that the Time would measure.
type Profile Time

// Profiled is the result of a Profile.
type Profiled struct {
	// Timing is that of the program as a whole.
	Timing
	Ops []TimedOp
}

// TimedOp is one op of a program.
type TimedOp struct {
	Op, Layer string
	kernels.Work
	// Milliseconds is the median of its times.
	Milliseconds float64
	// Arithmetic and Memory are the milliseconds that its MACs, and its bytes, would take at the device's best rates.
	Arithmetic, Memory float64
}

func (Profile) result() Profiled { return Profiled{} }

func (j Profile) do(ctx context.Context, device kernels.Device, report Report) (any, error) {
	return Time(j).with(device, func(program timed, precision string) (any, error) {
		samples, err := Time(j).measure(ctx, device, program, report)
		if err != nil {
			return nil, err
		}
		pieces, err := program.Pieces()
		defer func() {
			for _, piece := range pieces {
				piece.Free()
			}
		}()
		if err != nil {
			return nil, err
		}
		times, err := j.timePieces(ctx, device, program, pieces)
		if err != nil {
			return nil, err
		}
		p := Profiled{Timing: Timing{Milliseconds: samples, Precision: precision, Bytes: program.Bytes()}}
		best := &peaks{device: device, options: kernels.Options{TF32: precision == string(kernels.TF32)}, rates: map[any]float64{}}
		for i, piece := range pieces {
			op := TimedOp{
				Op: reflect.TypeOf(piece.Op).Elem().Name(), Layer: piece.Layer, Work: kernels.WorkOf(piece.Op),
				Milliseconds: Timing{Milliseconds: slices.Sorted(slices.Values(times[i]))}.Percentile(50),
			}
			reads, _ := piece.Op.Operands()
			if op.Arithmetic, op.Memory, err = best.floors(op.Work, reads); cmp.Or(err, ctx.Err()) != nil {
				return nil, cmp.Or(err, ctx.Err())
			}
			p.Ops = append(p.Ops, op)
		}
		return p, nil
	})
}

// timePieces runs the pieces in their order, so that each finds the caches as it would in the whole program.
func (j Profile) timePieces(ctx context.Context, device kernels.Device, program timed, pieces []engine.Piece) ([][]float64, error) {
	times := make([][]float64, len(pieces))
	for began := time.Now(); len(times[0]) < minSamples || time.Since(began) < j.Duration; {
		if err := cmp.Or(ctx.Err(), program.Seek(0, 0)); err != nil {
			return nil, err
		}
		for i, piece := range pieces {
			took, err := timeOnce(device, piece)
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], took)
		}
	}
	return times, nil
}

// timeOnce returns the milliseconds of one run.
func timeOnce(device kernels.Device, program kernels.Program) (float64, error) {
	began := system.Clock()
	err := cmp.Or(program.Run(), device.Wait())
	return float64(system.Clock()-began) / float64(time.Millisecond), err
}
