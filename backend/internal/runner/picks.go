package runner

import (
	"math/rand/v2"

	"pith/backend/internal/data"
	"pith/backend/internal/model"
	"pith/kernels"
)

// deck is the images of one epoch, in the order in which they are trained on.
//
// The order depends only on the seed and the epoch, and an image's augmentation on those and its index. Nothing is
// drawn from shared state, so any part can be dealt alone, and a resumed run sees exactly what an unbroken one would.
type deck struct {
	images *data.Images
	key    uint64
	// cards holds indices of images. An image that comes again has the count of images added each time.
	cards []int
}

func newDeck(images *data.Images, balanced bool, seed int64, epoch int) *deck {
	d := &deck{images: images, key: epochKey(seed, epoch)}
	r := rand.New(rand.NewPCG(d.key, mix(d.key)))
	if d.cards = r.Perm(images.Count()); balanced {
		d.balance(r)
	}
	return d
}

// balance gives every class that has images an equal share of the cards. No image comes again before the rest of its
// class have come.
func (d *deck) balance(r *rand.Rand) {
	var classes [][]int
	places := map[int32]int{}
	for _, image := range d.cards {
		label := d.images.Labels[image]
		if _, ok := places[label]; !ok {
			places[label], classes = len(classes), append(classes, nil)
		}
		classes[places[label]] = append(classes[places[label]], image)
	}
	r.Shuffle(len(classes), func(i, j int) { classes[i], classes[j] = classes[j], classes[i] }) // the first get what is left over
	for i := range d.cards {
		class, turn := classes[i%len(classes)], i/len(classes)
		d.cards[i] = class[turn%len(class)] + turn/len(class)*len(d.cards)
	}
	r.Shuffle(len(d.cards), func(i, j int) { d.cards[i], d.cards[j] = d.cards[j], d.cards[i] })
}

// hand is some images to run, as rows of kernels.PickLen and, if they are resampled, of kernels.ChangeLen.
type hand struct {
	picks   []int32
	changes []float32
}

// inOrder returns a range of images as they are.
func inOrder(from, to int) hand {
	h := hand{picks: make([]int32, (to-from)*kernels.PickLen)}
	for i := range to - from {
		h.picks[i*kernels.PickLen+kernels.PickImage] = int32(from + i)
	}
	return h
}

// deal returns a range of the deck, augmented for a model that takes the shape.
func (d *deck) deal(from, to int, a Augment, shape model.Shape) hand {
	source := &rand.PCG{}
	r := rand.New(source)
	h := hand{picks: make([]int32, (to-from)*kernels.PickLen)}
	if a.Resamples(d.images.Shape, shape) {
		h.changes = make([]float32, (to-from)*kernels.ChangeLen)
	}
	for i, card := range d.cards[from:to] {
		image, pick := card%len(d.cards), h.picks[i*kernels.PickLen:]
		source.Seed(d.key, mix(d.key+1+uint64(card)))
		pick[kernels.PickImage] = int32(image)
		pick[kernels.PickDown] = int32(r.IntN(2*a.PadCrop+1) - a.PadCrop)
		pick[kernels.PickRight] = int32(r.IntN(2*a.PadCrop+1) - a.PadCrop)
		if a.Flip {
			pick[kernels.PickFlip] = r.Int32N(2)
		}
		if h.changes != nil {
			a.draw(h.changes[i*kernels.ChangeLen:], r, d.images, image, shape)
		}
	}
	return h
}

func epochKey(seed int64, epoch int) uint64 { return mix(mix(uint64(seed)) + uint64(epoch)) }

// mix is SplitMix64's output function, which makes neighbouring numbers unrelated.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
