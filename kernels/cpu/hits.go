package cpu

import (
	"errors"
	"fmt"
	"math"

	"pith/kernels"
)

func init() { register((*compiler).hits) }

func (c *compiler) hits(o *kernels.Hits) error {
	padded := o.Logits.Channels()
	if o.Classes < 1 || o.Classes > padded {
		return fmt.Errorf("logits of %v cannot hold %d classes", o.Logits, o.Classes)
	}
	logits, targets, clock, log := floats(o.Logits), int32s(o.Targets), int32s(o.Clock), int32s(o.Log)
	c.serial(func() {
		count := int32(0)
		for n, target := range targets {
			if target < 0 || int(target) >= o.Classes {
				continue
			}
			row := logits[n*padded:][:o.Classes]
			own, room := row[target], o.K
			for class := 0; class < len(row) && room > 0; class++ {
				if row[class] > own || row[class] == own && class < int(target) {
					room--
				}
			}
			if room > 0 && !math.IsNaN(float64(own)) {
				count++
			}
		}
		log[clock[kernels.ClockStep]] = count
	}).check = stepWithin(clock, len(log), "log")
	return errors.Join(
		holds(kernels.F32, len(targets)*padded, o.Logits), holds(kernels.I32, len(targets), o.Targets),
		holds(kernels.I32, kernels.ClockLen, o.Clock), holds(kernels.I32, len(log), o.Log),
	)
}
