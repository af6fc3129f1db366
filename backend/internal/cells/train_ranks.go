package cells

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pith/backend/internal/ranks"
	"pith/backend/internal/runner"
)

// rankParameters lists the options of train that say how several devices share it.
func rankParameters() []parameter {
	return []parameter{
		{"devices=1", whole(1, ranks.MostDevices), "How many ranks share each batch, on this machine or on each of `hosts`. Each has a GPU, or a share of the cores. " +
			"[distributed.md](distributed.md) is the manual."},
		{"hosts=[]", listOf(`a list of names, such as ["node1", "node2"]`, text(""), 0), "The machines that train, of those that Pith was allowed to use."},
		{"sync_bn=False", boolean, "Take batch norm's statistics over the whole batch, and not over each rank's share of it."},
		{`reduce="allreduce"`, oneOf(runner.Reductions...), "How the ranks merge their gradients."},
		{"bucket_mb=None", optional(number("a number of megabytes from 0.001 to 2,000", func(x float64) bool { return x >= 0.001 && x <= 2000 })),
			"How many megabytes of gradients are sent together, while the backward pass goes on. By default an eighth of them, within 64 KiB and 25 MiB."},
	}
}

// resolveRanks works out how ranks merge their work, and where they run. The key leaves out where and how many, so that a
// run can continue with others, and also whatever changes only the rounding.
func (t *trainCall) resolveRanks(_ *cell, a arguments) error {
	t.Parallel = runner.Parallel{SyncBN: get[bool](a, "sync_bn"), Reduce: get[string](a, "reduce"), BucketBytes: int(get[float64](a, "bucket_mb") * 1e6)}
	t.keyUnless("sync_bn", t.Parallel.SyncBN, false)
	t.keyUnless("adasum", t.Parallel.Reduce == runner.ReduceAdaSum, false)

	names, devices := getList[string](a, "hosts"), get[int](a, "devices")
	if len(names) == 0 {
		names = []string{ranks.ThisMachine}
	}
	for _, name := range names {
		if err := ranks.CheckHost(name); err != nil {
			return fmt.Errorf("hosts: %w", err)
		} else if slices.ContainsFunc(t.hosts, func(h ranks.Host) bool { return strings.EqualFold(h.Name, name) }) {
			return fmt.Errorf("hosts has %s twice; for several ranks on each host, give devices=", name)
		} else if len(t.hosts) == ranks.MostDevices {
			return fmt.Errorf("hosts can have at most %d names", ranks.MostDevices)
		}
		t.hosts = append(t.hosts, ranks.Host{Name: name, Devices: devices})
	}
	if slices.Equal(t.hosts, []ranks.Host{{Name: ranks.ThisMachine, Devices: 1}}) {
		t.hosts = nil
	}
	return t.Parallel.Check()
}

// onRanks calls train with the runner of the ranks that a call asks for, or else the session's own, and records their number.
func (c *cell) onRanks(hosts []ranks.Host, work making, train func(making) error) error {
	if launched := work.runner.Info().Ranks; hosts != nil && launched > 0 {
		c.note("train: the launcher's %d ranks take the place of devices= and hosts=", launched)
	} else if hosts != nil {
		team, err := c.startRanks(hosts)
		if err != nil {
			return err
		}
		defer func() {
			if c.ctx.Err() == nil {
				team.Close()
			} else {
				go team.Close() // An interrupt does not wait for mpirun.
			}
		}()
		if work.runner, err = team.Runner(); err != nil {
			return err
		}
		own := c.runner
		c.runner = work.runner
		defer func() {
			_ = work.runner.Close() // It only hangs up.
			c.runner = own
		}()
	}
	info := work.runner.Info()
	if work.Device = Describe(info); info.Ranks > 0 {
		work.Device = fmt.Sprintf("%d %s of %s", info.Ranks, map[bool]string{true: "rank", false: "ranks"}[info.Ranks == 1], work.Device)
	}
	return train(work)
}

func (c *cell) startRanks(hosts []ranks.Host) (*ranks.Team, error) {
	if c.config.StartRanks == nil {
		return nil, errors.New("a class shares one device; leave devices= and hosts= out")
	}
	progress := &bar{cell: c, label: "train: starting the ranks"}
	defer progress.close()
	progress.draw(0, 1)
	return c.config.StartRanks(c.ctx, hosts)
}
