package reference

import (
	"pith/kernels"
	"pith/kernels/host"
)

// runAugment runs an op that builds a batch or counts its hits, and reports whether op was one.
func runAugment(op kernels.Op) bool {
	switch o := op.(type) {
	case *kernels.Gather:
		gather(o)
	case *kernels.Augment:
		augment(o)
	case *kernels.Hits:
		hits(o)
	default:
		return false
	}
	return true
}

func gather(o *kernels.Gather) {
	batch, height, width, padded := o.X.NHWC()
	images, channels := host.View[uint8](o.Images), o.Images.Channels()
	cursor := int(host.View[int32](o.Clock)[kernels.ClockCursor])
	table, x := load(o.Table), make([]float64, o.X.Len())
	for n := range batch {
		pick := host.View[int32](o.Picks)[(cursor+n)*kernels.PickLen:]
		image := int(pick[kernels.PickImage])
		if o.Targets != nil {
			host.View[int32](o.Targets)[n] = host.View[int32](o.Labels)[image]
		}
		for to := range height * width {
			i, j := to/width, to%width
			if pick[kernels.PickFlip] == 1 {
				j = width - 1 - j
			}
			i, j = i+int(pick[kernels.PickDown]), j+int(pick[kernels.PickRight])
			for c := range channels {
				pixel := 0
				if 0 <= i && i < height && 0 <= j && j < width {
					pixel = int(images[((image*height+i)*width+j)*channels+c])
				}
				x[(n*height*width+to)*padded+c] = table[c*256+pixel]
			}
		}
	}
	store(o.X, x)
}
