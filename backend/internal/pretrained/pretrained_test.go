package pretrained

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pith/backend/internal/model"
	"pith/backend/internal/model/modeltest"
	"pith/backend/internal/testenv"
	"pith/backend/internal/workspace"
	"pith/backend/internal/zoo"
	"pith/kernels"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

// desk is a workspace.
type desk struct {
	*testing.T
	folder string
}

func newDesk(t *testing.T) desk { return desk{t, t.TempDir()} }

func (d desk) write(name string, content []byte) {
	path := filepath.Join(d.folder, name)
	check(d.T, os.MkdirAll(filepath.Dir(path), 0o755))
	check(d.T, os.WriteFile(path, content, 0o644))
}

func (d desk) try(r Request) (*model.Model, []string, error) {
	guard, err := workspace.NewGuard(d.folder, d.folder, nil)
	check(d.T, err)
	r.Resolve = guard.Readable
	return Load(d.Context(), r)
}

func (d desk) load(r Request) (m *model.Model, notes string) {
	d.Helper()
	m, list, err := d.try(r)
	check(d.T, err)
	return m, strings.Join(list, "\n")
}

func (d desk) refuses(r Request, want string) string {
	d.Helper()
	_, _, err := d.try(r)
	if err == nil || !strings.Contains(err.Error(), want) {
		d.Fatalf("%s gives the error %v; want %q", r.Source, err, want)
	}
	return err.Error()
}

// narrow returns one of the zoo's architectures with three outputs, in which every tensor is random.
func narrow(t *testing.T, arch string, side int, widths ...int) *model.Model {
	m, err := zoo.Build(arch, zoo.Options{Input: modeltest.Input(3, side, side), Outputs: 3, Widths: widths})
	check(t, err)
	return modeltest.New(m.Input, m.Layers...)
}

// snapshot writes a model as Dubhe does, with Adam's state.
func (d desk) snapshot(folder string, m *model.Model, withMeta bool) {
	names := strings.NewReplacer(
		"_bn.weight", "_bn-gamma", "_bn.bias", "_bn-beta", ".running_mean", "-moving_mean", ".running_var", "-moving_variance")
	var profile string
	for name, t := range m.Weights {
		if name = strings.Replace(names.Replace(name), ".", "_", 1); strings.HasPrefix(name, "dense") {
			name = strings.Replace(name, "_", "-", 1)
		}
		sides := strings.Fields(strings.Trim(fmt.Sprint(t.Shape), "[]"))
		for suffix, content := range map[string][]byte{"": t.Bytes(), "-m": make([]byte, len(t.Bytes()))} {
			profile += fmt.Sprintf("%s__{\"dtype\": 2, \"shape\": [%s]}\r\n", name+suffix, strings.Join(sides, ", "))
			if d.write(filepath.Join(folder, name+suffix, "out"), content); withMeta {
				d.write(filepath.Join(folder, name+suffix, "meta"), []byte("shape {\n  dim: "+strings.Join(sides, "\n  dim: ")+"\n}\ndata_type: kFloat\n"))
			}
		}
	}
	if d.write(filepath.Join(folder, "System-Train-TrainStep-TrainNet/out"), make([]byte, 8)); !withMeta {
		d.write(filepath.Join(filepath.Dir(folder), profileName), []byte(profile))
	}
}

func TestOneFlowSnapshots(t *testing.T) {
	d := newDesk(t)
	thin := make([]int, 48)
	for i := range thin {
		thin[i] = 2 + i%3
	}
	models := map[string]*model.Model{
		"dubhe_lenet": narrow(t, "dubhe_lenet", 32, 4, 5, 7, 6), "dnn_2": narrow(t, "dnn_2", 32, 9), "dubhe_resnet": narrow(t, "dubhe_resnet", 224, thin...),
	}
	for arch, want := range models {
		d.snapshot(arch+"/snapshot_last", want, arch == "dnn_2")
		m, notes := d.load(Request{Source: arch + "/snapshot_last/", Arch: arch})
		same(t, arch, []any{m.Input.Shape, m.Layers, m.Weights}, []any{want.Input.Shape, want.Layers, want.Weights})
		same(t, "the note on mean and std", strings.Contains(notes, "only divided by 255"), true)
	}

	dnn := Request{Source: "dnn_2/snapshot_last", Arch: "dnn_2"}
	d.write("dnn_2/snapshot_last/dense1-bias/meta", []byte("shape { dim: 3 } data_type: kFloat16"))
	d.refuses(dnn, "dense1-bias has 12 bytes, which do not make the shape [3]")
	var halves []byte
	for _, v := range []float32{1, -2.5, 0.125} {
		halves = binary.LittleEndian.AppendUint16(halves, kernels.ToF16(v))
	}
	d.write("dnn_2/snapshot_last/dense1-bias/out", halves)
	m, _ := d.load(dnn)
	same(t, "16-bit floats", m.Weights["dense1.bias"].F32, []float32{1, -2.5, 0.125})
	check(t, os.Remove(filepath.Join(d.folder, "dnn_2/snapshot_last/dense1-bias/meta")))
	d.refuses(dnn, "nothing gives the shape of dense1-bias")

	d.refuses(Request{Source: "dubhe_lenet/snapshot_last"}, "arch=")
	d.refuses(Request{Source: "dubhe_lenet/snapshot_last", Arch: "dubhe_vgg"}, "do not fit dubhe_vgg")
	d.refuses(Request{Source: "dubhe_lenet", Arch: "dubhe_lenet"}, "name one of the snapshots in it: snapshot_last")
}

func TestOtherFormatsAreRefusedWithLinesThatConvertThem(t *testing.T) {
	d := newDesk(t)
	d.refuses(Request{Source: "best.pdparams"}, `paddle.load("best.pdparams")`)
	d.refuses(Request{Source: "best.CKPT"}, `mindspore.load_checkpoint("best.CKPT", net)`)
	d.refuses(Request{Source: "m.h5"}, "source must be")

	python := testenv.Python(t, "torch", "safetensors", "onnx")
	script := `import os, sys, onnx, torch
from torch import nn
os.chdir(sys.argv[1])
net = nn.Sequential(nn.Conv2d(3, 2, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(2, 3, 5), nn.ReLU(), nn.MaxPool2d(2),
    nn.Flatten(), nn.Linear(3 * 5 * 5, 4), nn.ReLU(), nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 2)).to(memory_format=torch.channels_last)
nn.init.constant_(net[-1].bias, 0.25)
torch.save(net.state_dict(), 'a "b".pth')
torch.save({"epoch": 3, "model": nn.DataParallel(net).state_dict()}, "wrapped.pt")
torch.save({"state_dict": nn.ModuleDict({"model": net}).state_dict()}, "lightning.ckpt")
`
	converted := map[string]string{`a "b".pth`: `a "b".safetensors`, "wrapped.pt": "wrapped.safetensors", "lightning.ckpt": "lightning.safetensors"}
	for source := range converted {
		ways := strings.Split(regexp.MustCompile(`(?m)^    |^With .*\n`).ReplaceAllString(d.refuses(Request{Source: source}, "Convert it"), ""), "\n\n")
		script += ways[1] + "\n"
	}
	script += `torch.onnx.export(net, (torch.zeros(1, 3, 28, 28),), "whole.onnx", dynamo=False)
onnx.save(onnx.load("whole.onnx"), "wrapped.onnx", save_as_external_data=True, location="wrapped.onnx.data", size_threshold=0)`
	testenv.Run(t, python, "-c", script, d.folder)
	converted["the network"] = "wrapped.onnx"
	for _, target := range converted {
		m, _ := d.load(Request{Source: target, Arch: "lenet"})
		same(t, target, m.Weights[m.Output()+model.Bias].F32, []float32{0.25, 0.25})
	}

	// The guard covers a file of external data too.
	outside, beside := filepath.Join(t.TempDir(), "weights"), filepath.Join(d.folder, "wrapped.onnx.data")
	check(t, os.Rename(beside, outside))
	d.refuses(Request{Source: "wrapped.onnx"}, "keeps its weights in wrapped.onnx.data, which must lie beside it")
	check(t, os.Symlink(outside, beside))
	d.refuses(Request{Source: "wrapped.onnx"}, "outside the workspace")
}
