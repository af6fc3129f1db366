package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pith/backend/internal/devices"
	"pith/backend/internal/mpi"
	"pith/backend/internal/ranks"
	"pith/backend/internal/worker"
)

// rankFlags are the flags of the commands whose notebooks may train on several devices.
type rankFlags struct {
	devices int
	hosts   []string
	noPin   bool
}

func (f *rankFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.IntVar(&f.devices, "allow-devices", 0, "let train start up to `N` ranks on this machine")
	flags.StringArrayVar(&f.hosts, "allow-host", nil, "let train start ranks on a host, given as `NAME[:DEVICES]` (repeatable)")
	flags.BoolVar(&f.noPin, "no-pin", false, "leave each rank on the cores that it was started on")
}

// config checks the flags.
func (f *rankFlags) config() (worker.Ranks, error) {
	config := worker.Ranks{NoPin: f.noPin}
	if f.devices < 0 || f.devices > ranks.MostDevices {
		return config, usageError(fmt.Errorf("--allow-devices must be from 0 to %d, not %d", ranks.MostDevices, f.devices))
	} else if f.devices > 0 {
		config.Permit = ranks.Permit{{Name: ranks.ThisMachine, Devices: f.devices}}
	}
	for _, text := range f.hosts {
		host, err := ranks.ParseHost(text)
		if err == nil && slices.ContainsFunc(config.Permit, func(h ranks.Host) bool { return strings.EqualFold(h.Name, host.Name) }) {
			err = fmt.Errorf("%s is given twice", host.Name)
		}
		if err != nil {
			return config, usageError(fmt.Errorf("--allow-host: %w", err))
		}
		config.Permit = append(config.Permit, host)
	}
	return config, nil
}

// underLauncher calls run with the socket of the ranks that a launcher started, or with none if there is no launcher. On
// every rank but the first it serves that one's jobs instead, and does not return.
func underLauncher(command *cobra.Command, o ranks.Options, run func(ctx context.Context, socket string) error) error {
	launch := mpi.Launched()
	if launch.Fault != nil {
		return usageError(launch.Fault)
	} else if launch.Size > 1 && !o.NoPin {
		ranks.Unbind()
	}
	if launch.Rank > 0 {
		devices.BecomeRank(o)
	}
	ctx, stop := interruptible(command.Context())
	defer stop()
	if launch.Size == 1 {
		return run(ctx, "")
	}
	team, err := ranks.Lead(ctx, o)
	if err != nil {
		return err
	}
	defer team.Close()
	running, abandon := context.WithCancel(ctx)
	defer abandon()
	go func() {
		<-team.Ended()
		time.AfterFunc(time.Second, abandon) // A cell that waits for the ranks fails before that, with its line.
	}()
	if err = run(running, team.Socket); errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return team.Err()
	}
	return err
}

// leaveToFirstRank ends a launcher's other processes on a wrong call, which each of them finds alike.
func leaveToFirstRank(err error) {
	if errors.As(err, &wrongCall{}) && mpi.Launched().Rank > 0 {
		time.Sleep(ranks.Linger)
		os.Exit(statusWrongCall)
	}
}
