package pretrained

import (
	"fmt"
	"path/filepath"
	"strings"
)

// conversion is the Python that turns another framework's file into one that Pith reads. SOURCE and TARGET stand for
// the two paths.
type conversion struct{ framework, target, lines string }

var (
	fromPyTorch = conversion{"PyTorch", ".safetensors", `import torch, safetensors.torch
saved = torch.load(SOURCE, map_location="cpu", weights_only=True)
weights = next((saved[k] for k in ("state_dict", "model_state_dict", "model", "net") if k in saved), saved)
safetensors.torch.save_file({k.removeprefix("model."): v.clone().contiguous() for k, v in weights.items()}, TARGET)`}
	fromModule = conversion{"PyTorch, for any other network, which is built and loaded as net", ".onnx", `import torch
torch.onnx.export(net.eval(), (torch.zeros(1, 3, 224, 224),), TARGET)`}
	fromPaddle = conversion{"PaddlePaddle, with the network built as net", "", `import paddle
net.set_state_dict(paddle.load(SOURCE))
paddle.onnx.export(net, TARGET, input_spec=[paddle.static.InputSpec([1, 3, 224, 224])], opset_version=13)`}
	fromMindSpore = conversion{"MindSpore, with the network built as net", "", `import mindspore
mindspore.load_checkpoint(SOURCE, net)
mindspore.export(net.set_train(False), mindspore.ops.zeros((1, 3, 224, 224)), file_name=TARGET, file_format="ONNX")`}
)

// foreign lists the formats that Pith does not open. They hold no graph, and most are pickles, which can run code.
var foreign = map[string][]conversion{
	".pth": {fromPyTorch, fromModule}, ".pt": {fromPyTorch, fromModule}, ".bin": {fromPyTorch, fromModule}, ".tar": {fromPyTorch, fromModule},
	".ckpt": {fromPyTorch, fromModule, fromMindSpore}, ".pdparams": {fromPaddle},
}

// checkFormat refuses a file that is neither ONNX nor safetensors, with the way to convert it if there is one.
func checkFormat(path string) error {
	kind := extension(path)
	if kind == ".onnx" || kind == ".safetensors" {
		return nil
	}
	if foreign[kind] == nil {
		return fmt.Errorf("source must be a .safetensors or .onnx file, the folder of a snapshot or a repository, or hf:OWNER/NAME, not %q", path)
	}
	var ways strings.Builder
	for _, c := range foreign[kind] {
		paths := strings.NewReplacer("SOURCE", fmt.Sprintf("%q", path), "TARGET", fmt.Sprintf("%q", strings.TrimSuffix(path, filepath.Ext(path))+c.target))
		fmt.Fprintf(&ways, "\n\nWith %s:\n    %s", c.framework, strings.ReplaceAll(paths.Replace(c.lines), "\n", "\n    "))
	}
	return fmt.Errorf("%s: Pith does not open %s files. Convert it in Python, and load the result; a .safetensors file needs arch= too.%s", path, kind, &ways)
}
