// Package ranks gets jobs to the processes that train together, and brings their news back.
//
// A rank is a process that holds MPI and one device, and runs a runner.Ranked on it. One process of the job is its front.
// It takes jobs from a worker over a Unix socket, broadcasts those that are shared, and returns what rank 0 answers.
//
//	under a launcher    pith run --- worker --- rank 0, the front --- ranks 1, 2, ...
//	train(devices=2)    worker --- a relay, the front --- ranks 0 and 1
//
// The relay is one more process of the job, without a device. It runs beside the worker, so rank 0 can be on any host.
//
// The first to connect to the socket is the job's owner, a Team. When that connection closes, every rank exits.
package ranks

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"pith/kernels"
)

// Subcommand is the hidden command of a rank's process. Options follow it.
const Subcommand = "rank"

// Hardware is a kind of device.
type Hardware interface {
	// Kind must be the same on every rank.
	Kind() string
	// Locate chooses a seat's device, and returns its PCI address if it has one.
	Locate(Seat) (address string, err error)
	// Open is called on every rank at once, after it has been pinned.
	Open(Seat) (kernels.Device, error)
}

// Seat is a rank's place.
type Seat struct {
	// Group has the ranks that train.
	Group kernels.Group
	// Local is this rank's place among the Locals on its machine.
	Local, Locals int
	// Device is as after --device. Threads is the rank's own number, and is not known yet to Locate.
	Device  string
	Threads int
}

// Options are what a rank's process is told.
type Options struct {
	// Device is as after --device. Threads is zero for one on each core of the rank's share.
	Device  string
	Threads int
	// NoPin leaves each rank on the cores that it was started on.
	NoPin bool
	// Relayed says that the job's last process is a relay. Threads is then divided among a machine's ranks.
	Relayed bool
	// Socket is given to the front alone.
	Socket string
	// Launcher, if set, says that the process is no rank, and only makes sure that the mpirun with this number ends.
	Launcher int
}

// HasDevice reports whether the process is a rank that trains.
func (o Options) HasDevice() bool { return o.Launcher == 0 && (!o.Relayed || o.Socket == "") }

func (o *Options) flags() *flag.FlagSet {
	flags := flag.NewFlagSet(Subcommand, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.Device, "device", o.Device, "")
	flags.IntVar(&o.Threads, "threads", o.Threads, "")
	flags.BoolVar(&o.NoPin, "no-pin", o.NoPin, "")
	flags.BoolVar(&o.Relayed, "relayed", o.Relayed, "")
	flags.StringVar(&o.Socket, "socket", o.Socket, "")
	flags.IntVar(&o.Launcher, "launcher", o.Launcher, "")
	return flags
}

// Command returns the command line of a program as a rank. No word has a dash in front, which mpirun might take for its own.
func (o Options) Command(program string) []string {
	args := []string{program, Subcommand}
	o.flags().VisitAll(func(f *flag.Flag) { args = append(args, f.Name+"="+f.Value.String()) })
	return args
}

// ParseOptions reads the words that follow the Subcommand.
func ParseOptions(words []string) (o Options, err error) {
	flags := o.flags()
	for _, word := range words {
		err = cmp.Or(err, flags.Parse([]string{"-" + word}))
	}
	if err != nil || len(words) == 0 {
		return o, fmt.Errorf("the command %s is for Pith to start; use mpirun -np N pith run NOTEBOOK", Subcommand)
	}
	return o, nil
}

// silenceVariable names the environment variable that holds the seconds after which a silent rank is lost.
const silenceVariable = "PITH_RANK_TIMEOUT_SECONDS"

func silenceLimit() (time.Duration, error) {
	text := cmp.Or(os.Getenv(silenceVariable), "8")
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || !(seconds >= 1 && seconds <= 1e6) {
		return 0, fmt.Errorf("%s must be a number of seconds from 1 to a million, not %q", silenceVariable, text)
	}
	return time.Duration(seconds * float64(time.Second)), nil
}
