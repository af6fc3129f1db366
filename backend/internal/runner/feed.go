package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"pith/backend/internal/data"
	"pith/backend/internal/engine"
	"pith/kernels"
)

// chunkBytes is about how many pixels go to the device at once. Tests lower it.
var chunkBytes = 16 << 20

// mostPicks bounds a chunk of images that are small, or on the device already.
const mostPicks = 1 << 16

// feed brings a list of images to a device, a chunk at a time. While the device works on one chunk, another goroutine
// prepares the next. So the memory that it takes depends on neither the list's length nor the order of the images.
//
// A resident feed has the whole list on the device, and its chunks are only picks. A staged feed has room there for two
// chunks, and fills them by turns, so it can take one while the device still works on the other.
type feed struct {
	*engine.Images
	source   *data.Images
	resident bool
	// batches is the number of batches in a chunk, and rows the most images.
	batches, rows int
	// stage is where a staged feed reads to, and half the row on the device at which its next chunk starts.
	stage kernels.Stage
	half  int

	// The goroutine owns these from prepare until it answers on ready, which is nil while there is none.
	hand   hand
	pixels []uint8
	labels []int32
	ready  chan error
}

// keeping is how much of its list a feed keeps on the device.
type keeping int

const (
	oneChunk  keeping = iota
	twoChunks         // or one, if the device cannot stage them
	wholeList
)

// newFeed returns a feed for batches of a size. The last batch of a chunk may have one image more.
func newFeed(ctx context.Context, device kernels.Device, source *data.Images, batch int, keep keeping) (*feed, error) {
	if source.Count() == 0 {
		return nil, errors.New("there are no images")
	} else if batch < 1 {
		return nil, fmt.Errorf("a batch cannot have %d images", batch)
	}
	fitting, resident := max(chunkBytes/source.Shape.Len(), 1), keep == wholeList
	f := &feed{source: source, resident: resident, batches: max(min(fitting, mostPicks)/batch, 1)}
	if resident {
		f.batches = max(mostPicks/batch, 1)
	}
	f.rows = min(f.batches*batch+1, source.Count())
	room := f.rows
	if resident {
		room = source.Count()
	} else if stager, ok := device.(kernels.Stager); ok && keep == twoChunks {
		if stage, err := stager.Stage(engine.StageBytes(source.Shape, f.rows)); err == nil {
			f.stage, room = stage, 2*f.rows
		}
	}
	var err error
	if f.Images, err = engine.NewImages(device, source.Shape, room); err != nil {
		f.freeStage()
		return nil, err
	}
	for first := 0; resident && first < room && err == nil; first += fitting {
		if err = f.read(inOrder(first, min(first+fitting, room)).picks); err == nil {
			err = errors.Join(f.Write(first, f.pixels, f.labels), ctx.Err())
		}
	}
	if f.pixels = nil; err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// staysOn reports whether a list is better kept on a device. A small one always is. The CPU would only gain a second
// copy of a larger one, and a GPU takes it if it needs at most half of the free memory.
func staysOn(device kernels.Device, images *data.Images) bool {
	bytes := images.Count() * images.Shape.Len()
	if bytes <= chunkBytes || device.Traits().Name == "cpu" {
		return bytes <= chunkBytes
	}
	trial, err := device.Alloc(2 * bytes)
	if err == nil {
		trial.Free()
	}
	return err == nil
}

// read fetches the images of some picks, and renumbers the picks to count what it fetched.
func (f *feed) read(picks []int32) error {
	indices := make([]int32, len(picks)/kernels.PickLen)
	f.labels = f.labels[:0]
	for i := range indices {
		image := &picks[i*kernels.PickLen+kernels.PickImage]
		indices[i], f.labels, *image = *image, append(f.labels, f.source.Labels[*image]), int32(i)
	}
	bytes := len(indices) * f.source.Shape.Len()
	if f.stage != nil {
		return readTogether(f.source, f.stage.Bytes(), indices)
	} else if bytes > cap(f.pixels) {
		f.pixels = make([]uint8, bytes)
	}
	f.pixels = f.pixels[:bytes]
	return f.source.Read(f.pixels, indices)
}

// readers is how many goroutines fill a stage. One alone copies photographs more slowly than a GPU may train on them.
const readers = 4

func readTogether(source *data.Images, into []uint8, indices []int32) error {
	var group sync.WaitGroup
	errs := make([]error, readers)
	for i := range errs {
		from, to := len(indices)*i/readers, len(indices)*(i+1)/readers
		group.Go(func() { errs[i] = source.Read(into[from*source.Shape.Len():], indices[from:to]) })
	}
	group.Wait()
	return cmp.Or(errs...)
}

// prepare starts on the next chunk. deal runs on the other goroutine.
func (f *feed) prepare(deal func() hand) {
	ready := make(chan error, 1)
	f.ready = ready
	go func() {
		if f.hand = deal(); f.resident {
			ready <- nil
		} else {
			ready <- f.read(f.hand.picks)
		}
	}()
}

// take waits for the prepared chunk, and puts its images on the device. A staged feed replaces those of the chunk before
// the last, so the device must have finished with that one.
func (f *feed) take() (hand, error) {
	err := <-f.ready
	if f.ready = nil; err != nil || f.resident {
		return f.hand, err
	} else if f.stage == nil {
		return f.hand, f.Write(0, f.pixels, f.labels)
	}
	for pick := range slices.Chunk(f.hand.picks, kernels.PickLen) {
		pick[kernels.PickImage] += int32(f.half)
	}
	err = f.Send(f.half, f.stage, f.labels)
	f.half = f.rows - f.half
	return f.hand, err
}

// Close waits for the goroutine, and frees the device's memory.
func (f *feed) Close() {
	if f.ready != nil {
		<-f.ready
	}
	f.freeStage()
	f.Images.Close()
}

func (f *feed) freeStage() {
	if f.stage != nil {
		f.stage.Free()
	}
}
