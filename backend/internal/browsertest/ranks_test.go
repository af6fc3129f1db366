package browsertest

import (
	"slices"
	"testing"

	"pith/backend/internal/testenv"
	"pith/backend/protocol"
)

func TestThePageFollowsATrainingOnRanks(t *testing.T) {
	testenv.Mpirun(t)
	p := dialSocket(serveNotebook(t, cells(`data = load_data("fashion-mini").sample(train=200, val=20)
train(build_model("lenet", data), data, epochs=10000, devices=2, seed=param("seed", 0))`), "--allow-devices", "2"))
	p.start(0, 1)
	p.until(func() bool {
		grown := func(o protocol.Output) bool { return o.Kind == protocol.KindChart && o.Table.Rows() > 2 }
		return p.cell(0).Status != protocol.Running || slices.ContainsFunc(p.Outputs[p.Cells()[0].ID], grown)
	})
	p.Send(protocol.Command{Action: protocol.ActionInterrupt})
	p.finish(0, protocol.Interrupted)
}
