package ranks

import (
	"encoding/gob"
	"errors"
	"io"

	"pith/backend/internal/mpi"
	"pith/backend/internal/runner"
)

// news takes rank 0's responses to the front, in this process or in a relay. Those of other ranks go nowhere.
type news struct {
	// outbox lets training go on while a response travels.
	outbox chan runner.Response
	// done gives the end of the goroutine that carries them.
	done chan error
}

// newNews takes the group of rank 0 with a relay, and the front. Each is nil for a process that has no part in it.
func newNews(pair *mpi.Group, f *front) *news {
	n := &news{outbox: make(chan runner.Response, 2), done: make(chan error, 1)}
	go func() {
		switch {
		case pair == nil:
			for response := range n.outbox {
				if f != nil {
					f.deliver(response)
				}
			}
			n.done <- nil
		case f == nil:
			n.done <- n.write(&mpi.Stream{Group: pair})
		default:
			n.done <- read(&mpi.Stream{Group: pair}, f)
		}
	}()
	return n
}

func (n *news) send(response any) error {
	n.outbox <- response.(runner.Response)
	return nil
}

func (n *news) write(stream *mpi.Stream) error {
	encoder := gob.NewEncoder(stream)
	for response := range n.outbox {
		if err := encoder.Encode(response); err != nil {
			_ = encoder.Encode(runner.Response{Error: err.Error()}) // This fails too only if the job has ended.
		}
	}
	return stream.Close()
}

func read(stream *mpi.Stream, f *front) error {
	for decoder := gob.NewDecoder(stream); ; {
		var response runner.Response
		if err := decoder.Decode(&response); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		f.deliver(response)
	}
}

func (n *news) close() error {
	close(n.outbox)
	return <-n.done
}
