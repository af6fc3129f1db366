package ranks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"runtime"
	"slices"

	"pith/backend/internal/affinity"
	"pith/backend/internal/link"
	"pith/backend/internal/mpi"
	"pith/backend/internal/runner"
	"pith/kernels"
)

// gather returns every rank's value. Its form never changes, so that different builds can tell each other apart.
func gather[T any](group kernels.Group, own T) ([]T, error) {
	const room = 1024
	text, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	all := bytes.Repeat([]byte(" "), room*group.Size())
	copy(all[room*group.Rank():][:room], text)
	err = group.AllGather(all).Wait()
	values := make([]T, group.Size())
	for rank := range values {
		err = cmp.Or(err, json.Unmarshal(all[room*rank:][:room], &values[rank]))
	}
	return values, err
}

// card is what a process first says of itself. A relay has no Kind.
type card struct{ Build, Host, Kind string }

func (p *process) name(rank int) string {
	if p.Relayed && rank == p.hub {
		return "the notebook on " + p.cards[rank].Host
	}
	return fmt.Sprintf("rank %d on %s", rank, p.cards[rank].Host)
}

// meet checks that the processes can work together, and starts the heartbeats. It returns the group of the ranks that
// train, and that of rank 0 with a relay. Each is nil for a process that is not in it.
func (p *process) meet(hardware Hardware) (team, pair *mpi.Group, err error) {
	own := card{Build: link.Build}
	if own.Host, err = os.Hostname(); err != nil {
		return nil, nil, err
	} else if hardware != nil {
		own.Kind = hardware.Kind()
	}
	if p.cards, err = gather(p.world, own); err != nil {
		return nil, nil, err
	}
	var names []string
	var trainers []int
	for rank, c := range p.cards {
		if front := p.cards[p.hub]; c.Build != front.Build {
			return nil, nil, fmt.Errorf("%s is build %s, but %s is build %s; install the same Pith on every machine", p.name(rank), c.Build, p.name(p.hub), front.Build)
		} else if first := p.cards[0]; c.Kind != "" && c.Kind != first.Kind {
			return nil, nil, fmt.Errorf("%s would train on %s, but %s on %s; choose one with --device", p.name(rank), c.Kind, p.name(0), first.Kind)
		}
		if names = append(names, p.name(rank)); c.Kind != "" {
			trainers = append(trainers, rank)
		}
	}
	if team, err = p.world.Split(trainers); err == nil && p.Relayed {
		pair, err = p.world.Split([]int{0, p.hub})
	}
	limit, wrong := silenceLimit()
	p.world.Watch(p.hub, names, cmp.Or(limit, Linger))
	return team, pair, cmp.Or(err, wrong)
}

// takeSeat opens the rank's device. Rank 0 describes the team as its first news.
func (p *process) takeSeat(team *mpi.Group, hardware Hardware, news *news) (*member, error) {
	seat, host := Seat{Group: team, Device: p.Device}, p.cards[team.Rank()].Host
	seat.Local, seat.Locals = placeAmong(p.cards[:team.Size()], team.Rank(), func(c card) bool { return c.Host == host })
	address, err := hardware.Locate(seat)
	if err != nil {
		return nil, err
	}
	if seat.Threads, err = p.pin(team, seat.Locals, address); err != nil {
		return nil, err
	}
	// The polling of MPI and the reading of images must not wait for the Go scheduler to take a thread from the device.
	runtime.GOMAXPROCS(seat.Threads + 2)
	device, err := hardware.Open(seat)
	if err != nil {
		return nil, err
	}
	m := &member{runner: runner.Ranked(device, team), send: runner.Gauged(device, news.send), giveUp: p.world.GiveUp}
	info := m.runner.Info()
	offers, err := gather(team, info.Precisions)
	if err != nil {
		return nil, err
	}
	for _, offered := range offers {
		info.Precisions = slices.DeleteFunc(slices.Clone(info.Precisions), func(p kernels.Precision) bool { return !slices.Contains(offered, p) })
	}
	info.Ranks = team.Size()
	return m, m.send(runner.Response{Info: &info})
}

// placeAmong counts the items that match: those before an index, and all.
func placeAmong[T any](items []T, index int, matches func(T) bool) (place, count int) {
	for i, item := range items {
		if matches(item) {
			if count++; i < index {
				place++
			}
		}
	}
	return place, count
}

// pin divides the cores near a device among the ranks that want the same ones, and returns this rank's threads.
func (p *process) pin(team *mpi.Group, locals int, address string) (threads int, err error) {
	machine, usable := affinity.Machine{Sys: os.DirFS("/sys")}, runtime.GOMAXPROCS(0)
	wanted := affinity.Allowed(os.Getpid())
	if !p.NoPin {
		wanted = machine.Near(address, wanted)
	}
	own := fmt.Sprint(p.cards[team.Rank()].Host, " ", crc32.ChecksumIEEE(fmt.Append(nil, wanted)))
	wishes, err := gather(team, own)
	if err != nil {
		return 0, err
	}
	place, sharers := placeAmong(wishes, team.Rank(), func(wish string) bool { return wish == own })
	share := machine.Share(wanted, place, sharers)
	if sharers <= usable {
		team.Hurry()
	}
	switch {
	case p.Threads == 0: // A container's quota may allow fewer threads than there are cores.
		threads = min(cmp.Or(len(share), usable), usable/sharers)
	case p.Relayed:
		threads = p.Threads / locals
	default:
		threads = p.Threads
	}
	if threads = max(threads, 1); p.NoPin || threads > len(share) {
		return threads, nil
	}
	_ = affinity.Pin(share) // Where that is forbidden, the rank runs where it is.
	return threads, nil
}

// Unbind frees this process of the cores that mpirun chose by default, which is one core for each of two ranks, so that
// the ranks can divide all those that mpirun itself may use.
func Unbind() {
	if all := affinity.Allowed(os.Getppid()); mpi.Launched().BoundByDefault && len(all) > len(affinity.Allowed(os.Getpid())) {
		_ = affinity.Pin(all) // Where that is forbidden, the binding stands.
		runtime.SetDefaultGOMAXPROCS()
	}
}
