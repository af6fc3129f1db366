package runner

import (
	"math/rand/v2"

	"pith/kernels"
)

// picks returns an epoch's images in a shuffled order, each with its augmentation, as rows of kernels.PickLen.
//
// The order depends only on the seed and the epoch, and an image's augmentation on those and its index. Nothing is
// drawn from shared state, so a resumed run sees exactly what an unbroken one would.
func picks(count int, a Augment, seed int64, epoch int) []int32 {
	key := mix(mix(uint64(seed)) + uint64(epoch))
	source := rand.NewPCG(key, mix(key))
	r := rand.New(source)
	rows := make([]int32, count*kernels.PickLen)
	for i, image := range r.Perm(count) {
		row := rows[i*kernels.PickLen:]
		source.Seed(key, mix(key+1+uint64(image)))
		row[kernels.PickImage] = int32(image)
		row[kernels.PickDown] = int32(r.IntN(2*a.PadCrop+1) - a.PadCrop)
		row[kernels.PickRight] = int32(r.IntN(2*a.PadCrop+1) - a.PadCrop)
		if a.Flip {
			row[kernels.PickFlip] = r.Int32N(2)
		}
	}
	return rows
}

// mix is SplitMix64's output function, which makes neighbouring numbers unrelated.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
