package worker

import (
	"path/filepath"
	"testing"

	"pith/backend/internal/ranks"
	"pith/backend/protocol"
)

func TestAStudentStartsNoRanks(t *testing.T) {
	folder := t.TempDir()
	w := startWith(t, Config{
		Workspace: folder, Notebook: filepath.Join(folder, "n.pith.md"), Device: "cpu", Threads: 1,
		Allowance: StudentAllowance, Ranks: Ranks{Permit: ranks.Permit{{Name: ranks.ThisMachine, Devices: 2}}},
	})
	w.ends(protocol.KindError, "a class shares one device", trained+"train(m, data, devices=2)")
}
