package ranks

import (
	"encoding/gob"
	"errors"
	"runtime"
	"sync/atomic"

	"pith/backend/internal/data/cache"
	"pith/backend/internal/mpi"
	"pith/backend/internal/runner"
)

// order is a message from the front to every other process. It holds one of these.
type order struct {
	// Files are needed before the job that follows can be decoded.
	Files []file
	// Request without a job stops the one in hand.
	Request runner.Request
	End     bool
}

// orders is the stream of them.
type orders struct {
	*process
	stream  *mpi.Stream
	encoder *gob.Encoder
	// stopping says that the last order was no job.
	stopping atomic.Bool
}

func newOrders(p *process) *orders {
	stream := &mpi.Stream{Group: p.world, Writer: p.hub}
	return &orders{process: p, stream: stream, encoder: gob.NewEncoder(stream)}
}

// give sends a request to the ranks that have a part in it.
func (o *orders) give(request runner.Request) error {
	o.stopping.Store(request.Job == nil)
	switch {
	case request.Job == nil || runner.Shared(request.Job):
		if blobs := blobsOf(request.Job); len(blobs) > 0 {
			files := describe(blobs)
			if err := o.encoder.Encode(order{Files: files}); err != nil {
				return err
			} else if err := o.shareFiles(files, blobs); err != nil {
				return err
			}
		}
		if err := o.encoder.Encode(order{Request: request}); err != nil {
			return err
		}
	case o.member == nil:
		return errors.New("a relay takes only the jobs that ranks share")
	}
	if o.member != nil {
		o.member.obey(request)
	}
	return nil
}

func (o *orders) end() error {
	o.stopping.Store(true)
	return o.encoder.Encode(order{End: true})
}

// follow obeys the orders until the last.
func (o *orders) follow() error {
	var held []*cache.Blob // These cannot be evicted before their job has opened them.
	for decoder := gob.NewDecoder(o.stream); ; {
		var next order
		if err := decoder.Decode(&next); err != nil {
			return err
		}
		runtime.KeepAlive(held)
		o.stopping.Store(next.Files == nil && next.Request.Job == nil)
		switch {
		case next.End:
			return nil
		case next.Files != nil:
			held = make([]*cache.Blob, len(next.Files))
			if err := o.shareFiles(next.Files, held); err != nil {
				return err
			}
		default:
			o.member.obey(next.Request)
		}
	}
}
