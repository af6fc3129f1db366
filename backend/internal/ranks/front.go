package ranks

import (
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"pith/backend/internal/link"
	"pith/backend/internal/runner"
)

// patience is how long the front waits for its owner to connect, and for the ranks to end once the owner has gone.
const patience = 30 * time.Second

// front is the job's end of the socket.
type front struct {
	listener *net.UnixListener
	// owner is sent an empty string when the ranks are ready, and the cause if they fail.
	owner *link.Conn
	// answered gets a value at each response that is not an event: first the ranks' Info, and then the end of each job.
	answered chan struct{}

	mu sync.Mutex
	// hello is the first response, which every worker gets.
	hello runner.Response
	// worker is the connection that jobs come from, and job the one in hand.
	worker *link.Conn
	job    any
}

// listen returns once the owner has connected.
func listen(path string) (*front, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	f := &front{listener: listener, answered: make(chan struct{}, 1)}
	abandoned := time.AfterFunc(patience, f.shut)
	if f.owner, err = f.accept(); err != nil {
		return nil, err
	}
	abandoned.Stop()
	go func() {
		_ = f.owner.Receive(new(string)) // It sends nothing.
		f.shut()
		time.Sleep(patience)
		os.Exit(1) // The launcher ends the rest.
	}()
	return f, nil
}

func (f *front) accept() (*link.Conn, error) {
	socket, err := f.listener.AcceptUnix()
	if err != nil {
		return nil, err
	}
	return link.Over(socket)
}

// shut takes no more jobs, and removes the socket with its folder.
func (f *front) shut() {
	_ = f.listener.Close() // fails only if it is closed already
	_ = os.Remove(filepath.Dir(f.listener.Addr().String()))
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.worker != nil {
		f.worker.Close()
	}
}

// serve attends to one connection after another, until the owner has gone.
func (f *front) serve(o *orders) error {
	<-f.answered
	_ = f.owner.Send("") // If it has gone, so has the listener.
	for {
		worker, err := f.accept()
		if err != nil {
			return o.end()
		} else if err := f.attend(worker, o); err != nil {
			return err
		}
		worker.Close()
	}
}

// attend passes a worker's requests on until it hangs up, which stops its job.
func (f *front) attend(worker *link.Conn, o *orders) error {
	f.mu.Lock()
	f.worker = worker
	gone := worker.Send(f.hello)
	f.mu.Unlock()
	for asked := false; gone == nil; {
		var request runner.Request
		if gone = worker.Receive(&request); gone != nil {
			request = runner.Request{}
			_ = worker.Send(runner.Response{Error: gone.Error()}) // It may be there still, with a job that cannot be read.
		}
		if request.Job != nil && asked {
			<-f.answered
		}
		f.note(request)
		if err := o.give(request); err != nil {
			return err
		}
		if asked = asked || request.Job != nil; gone != nil && asked {
			<-f.answered
		}
	}
	return nil
}

// note keeps track of the job in hand. Ranks stop only between steps, which may be long, so a training that is told
// to stop announces its checkpoint at once. The worker then has the time for it.
func (f *front) note(request runner.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if request.Job != nil {
		f.job = request.Job
	} else if _, training := f.job.(runner.Train); training {
		_ = f.worker.Send(runner.Response{Event: &runner.Event{Saving: true}, Memory: f.hello.Memory})
	}
}

// deliver passes a response of rank 0 to the worker. If that has gone, attend finds out.
func (f *front) deliver(response runner.Response) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if response.Info != nil {
		f.hello = response
	} else if err := f.worker.Send(response); err != nil && response.Event == nil {
		_ = f.worker.Send(runner.Response{Error: err.Error()})
	}
	if response.Event == nil {
		f.job = nil
		f.answered <- struct{}{}
	}
}

// fail tells the owner, and a worker that waits, why the ranks have ended.
func (f *front) fail(cause error) {
	message := cause.Error()
	_ = f.owner.Send(message) // Nothing more can be done for one that has gone.
	f.mu.Lock()
	if _, training := f.job.(runner.Train); training {
		message += resumeAdvice
	}
	if f.job != nil {
		_ = f.worker.Send(runner.Response{Error: message})
	}
	f.mu.Unlock()
	f.shut()
}

const resumeAdvice = "; run again to continue from the last checkpoint, with any number of ranks"
