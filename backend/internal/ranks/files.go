package ranks

import (
	"errors"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"pith/backend/internal/data"
	"pith/backend/internal/data/cache"
)

// file is a file of decoded images in the front's cache. Its name is the hash of its contents.
type file struct {
	Path  string
	Bytes int64
}

// blobsOf returns the files of a job's images. Images that are in memory travel inside the job.
func blobsOf(job any) (blobs []*cache.Blob) {
	if job == nil {
		return nil
	}
	for field, value := range reflect.ValueOf(job).Fields() {
		if field.Type == reflect.TypeFor[*data.Images]() {
			if blob := value.Interface().(*data.Images).File(); blob != nil {
				blobs = append(blobs, blob)
			}
		}
	}
	return blobs
}

func describe(blobs []*cache.Blob) (files []file) {
	for _, blob := range blobs {
		files = append(files, file{blob.Path(), blob.Len()})
	}
	return files
}

// shareFiles fills in the blobs that this process lacks. A rank that sees the front's file, or has a copy from an earlier
// job, uses that. Otherwise one rank of each machine writes a copy to its cache, where the others then find it. If they
// do not, as in containers, they get their own.
func (o *orders) shareFiles(files []file, blobs []*cache.Blob) error {
	rank, find := o.world.Rank(), cache.FindCopy
	if o.cards[rank].Host == o.cards[o.hub].Host {
		find = cache.Attach
	}
	for i, f := range files {
		for _, oneForAll := range []bool{true, false} {
			if blobs[i] == nil {
				blobs[i], _ = find(f.Path) // It stays nil if there is none.
			}
			lacking, err := gather(o.world, blobs[i] == nil)
			if err != nil {
				return err
			} else if !slices.Contains(lacking, true) {
				break
			}
			keep := lacking[rank]
			for other := range rank {
				if oneForAll && lacking[other] && o.cards[other].Host == o.cards[rank].Host {
					keep = false
				}
			}
			switch {
			case rank == o.hub:
				err = o.sendFile(blobs[i])
			case keep:
				blobs[i], err = o.receiveFile(f)
			default:
				_, err = io.Copy(io.Discard, o.stream)
			}
			if err == nil {
				_, err = gather(o.world, true) // Every copy is complete before anyone looks again.
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *orders) sendFile(blob *cache.Blob) error {
	if _, err := io.CopyBuffer(o.stream, io.NewSectionReader(blob, 0, blob.Len()), make([]byte, 4<<20)); err != nil {
		return err
	}
	return o.stream.Close()
}

func (o *orders) receiveFile(f file) (*cache.Blob, error) {
	writer := cache.Cache{Memory: -1}.NewWriter()
	defer writer.Discard()
	if err := writer.Expect(f.Bytes); err != nil {
		return nil, err
	} else if _, err := io.Copy(writer, o.stream); err != nil {
		return nil, err
	}
	blob, err := writer.Finish(true)
	if err == nil && !strings.HasPrefix(filepath.Base(f.Path), blob.Sum()) {
		err = errors.New("the images that arrived differ from those that were decoded, in " + f.Path + "; delete that file, and run again")
	}
	return blob, err
}
