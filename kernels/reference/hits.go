package reference

import (
	"math"

	"pith/kernels"
	"pith/kernels/host"
)

func hits(o *kernels.Hits) {
	all, count := load(o.Logits), int32(0)
	for n, target := range host.View[int32](o.Targets) {
		logits, before := all[n*o.Logits.Channels():][:o.Classes], 0
		for c, v := range logits {
			if v > logits[target] || v == logits[target] && c < int(target) {
				before++
			}
		}
		if before < o.K && !math.IsNaN(logits[target]) {
			count++
		}
	}
	host.View[int32](o.Log)[host.View[int32](o.Clock)[kernels.ClockStep]] = count
}
