package devices

import (
	"testing"

	"pith/backend/internal/ranks"
)

func TestEachRankOfAMachineHasItsOwnCard(t *testing.T) {
	const refused = -1
	for _, c := range []struct {
		device, perTask              string
		local, locals, visible, want int
	}{
		{"auto", "", 3, 4, 4, 3}, {"cuda:2", "", 1, 2, 8, 3}, {"cuda", "1", 3, 4, 1, 0},
		{"cuda", "", 0, 2, 1, refused}, {"cuda:3", "", 0, 2, 4, refused},
	} {
		t.Setenv("SLURM_GPUS_PER_TASK", c.perTask)
		got, err := Card(ranks.Seat{Device: c.device, Local: c.local, Locals: c.locals}, c.visible)
		if err != nil {
			got = refused
		}
		if got != c.want {
			t.Errorf("%+v: got %d, %v", c, got, err)
		}
	}
}
