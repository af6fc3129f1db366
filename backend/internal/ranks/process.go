package ranks

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"pith/backend/internal/mpi"
)

// Linger is how long a process other than the front waits before it exits with a failure. The launcher then ends all the
// others, and by that time the user should have been told the cause, once.
const Linger = 3 * time.Second

// Main makes this process one of a job, and exits when the job ends. Only one that HasDevice needs hardware.
func Main(o Options, hardware Hardware) {
	if o.Launcher > 0 {
		endLauncher(o.Launcher)
	}
	p := &process{Options: o}
	if o.Socket != "" {
		var err error
		if p.front, err = listen(o.Socket); err != nil {
			fmt.Fprintln(os.Stderr, "pith:", err)
			os.Exit(1)
		}
	}
	err := p.run(hardware)
	switch {
	case err == nil:
		os.Exit(0)
	case p.front != nil:
		p.front.fail(err)
		time.Sleep(Linger / 10) // for the cause to reach the others
	default:
		time.Sleep(Linger)
		silence := errors.As(err, &mpi.SilenceError{})
		if p.world == nil || silence { // Anything else is known to the front.
			fmt.Fprintln(os.Stderr, "pith:", err)
		}
		if silence && !o.Relayed {
			outliveLauncher()
		}
	}
	os.Exit(1)
}

// process is a rank or a relay.
type process struct {
	Options
	world *mpi.World
	// cards describes every process. hub is the front's place among them.
	cards []card
	hub   int
	// Under a launcher, rank 0 has both of these. Any other process has one.
	front  *front
	member *member
	orders *orders
}

func (p *process) run(hardware Hardware) error {
	world, err := mpi.Join()
	if err != nil {
		return fmt.Errorf("%w; %s", err, mpi.Remedy)
	}
	if launch := mpi.Launched(); world.Size() != launch.Size {
		return fmt.Errorf("the launcher started %d processes, but Open MPI joined %d; use the mpirun of the same installation, or srun --mpi=pmix", launch.Size, world.Size())
	}
	if p.world = world; p.Relayed {
		p.hub = world.Size() - 1
	}
	p.orders = newOrders(p)

	// A job may be stuck in a device's own exchange when a rank is lost, so nothing waits for it.
	done := make(chan struct{})
	go func() {
		if err := p.serve(hardware); err != nil {
			world.GiveUp(err)
		} else {
			close(done)
		}
	}()
	go p.heedSignals()
	select {
	case <-done:
		return world.Leave()
	case <-world.Ended():
		return world.Err()
	}
}

// serve returns when the owner has ended the job.
func (p *process) serve(hardware Hardware) error {
	team, pair, err := p.meet(hardware)
	if err != nil {
		return err
	}
	news := newNews(pair, p.front)
	if team != nil {
		if p.member, err = p.takeSeat(team, hardware, news); err != nil {
			return err
		}
	}
	if p.front != nil {
		err = p.front.serve(p.orders)
	} else {
		err = p.orders.follow()
	}
	if err != nil {
		return err
	}
	if p.member != nil {
		p.member.close()
	}
	return news.close()
}

// heedSignals keeps a rank alive through an interrupt. A launcher sends that to every process, and the checkpoint that
// follows needs them all. A rank that alone was told to stop ends the job.
func (p *process) heedSignals() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	<-signals
	for time.Sleep(Linger); p.orders.stopping.Load(); {
		time.Sleep(Linger)
	}
	p.world.GiveUp(errors.New("it was told to stop, by a signal"))
}
