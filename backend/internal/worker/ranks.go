package worker

import (
	"context"
	"os/signal"
	"syscall"

	"pith/backend/internal/devices"
	"pith/backend/internal/ranks"
	"pith/backend/internal/runner"
)

// Ranks says how a notebook reaches more than one device. With the zero value it does not.
type Ranks struct {
	// Socket, if set, leads to the ranks of a launcher, which take the place of the worker's own device.
	Socket string
	// Permit lists where train may start ranks. NoPin is passed on to them.
	Permit ranks.Permit
	NoPin  bool
}

// openDevice opens a device that the worker has to itself.
func (c Config) openDevice() (runner.Runner, string, error) {
	if c.Ranks.Socket == "" {
		return devices.Open(c.Device, c.Threads)
	}
	signal.Ignore(syscall.SIGTERM) // A scheduler sends it to every process. The parent makes an interrupt of it.
	r, err := ranks.Connect(c.Ranks.Socket)
	return r, "", err
}

// rankStarter is nil for a worker that waits in a queue or has limits, since ranks would escape both.
func (s setup) rankStarter() func(context.Context, []ranks.Host) (*ranks.Team, error) {
	c := s.Config
	if s.Queued || c.Allowance != (Allowance{}) {
		return nil
	}
	return func(ctx context.Context, hosts []ranks.Host) (*ranks.Team, error) {
		if err := c.Ranks.Permit.Check(hosts); err != nil {
			return nil, err
		}
		return ranks.Launch(ctx, hosts, ranks.Options{Device: c.Device, Threads: c.Threads, NoPin: c.Ranks.NoPin})
	}
}
