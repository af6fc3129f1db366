"""Take SGD steps on one batch in float64 PyTorch, as an oracle for the engine.

usage: torch_step.py BENCH_FOLDER MODEL SHIFT IN.safetensors OUT.safetensors RATE...

Each batch norm starts with a shift of SHIFT on even channels, and its negative on odd ones.
IN holds "images" (N, C, H, W) and "labels". OUT gets the fresh model's state under "before.", the state after the
steps under "after.", the last gradients under "grad.", the "losses", and the "logits" of the final model.
"""

import sys

import torch
from safetensors.torch import load_file, save_file

bench, name, shift, source, target, *rates = sys.argv[1:]
sys.path.insert(0, bench)
from torch_models import build  # noqa: E402

given = load_file(source)
images, labels = given["images"].double(), given["labels"].long()
torch.manual_seed(0)
model = build(name, channels=images.shape[1], classes=10).double()
for module in model.modules():
    if isinstance(module, torch.nn.BatchNorm2d):
        module.bias.data[0::2], module.bias.data[1::2] = float(shift), -float(shift)
out = {f"before.{key}": value.clone() for key, value in model.state_dict().items()}

optimizer = torch.optim.SGD(model.parameters(), lr=0, momentum=0.9, weight_decay=5e-4)
losses = []
for rate in rates:
    optimizer.param_groups[0]["lr"] = float(rate)
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(images), labels, label_smoothing=0.1)
    loss.backward()
    optimizer.step()
    losses.append(loss.item())

out |= {f"after.{key}": value for key, value in model.state_dict().items()}
out |= {f"grad.{key}": value for key, value in model.state_dict().items()}
out |= {f"grad.{key}": value.grad for key, value in model.named_parameters()}
out |= {"losses": torch.tensor(losses), "logits": model.eval()(images).detach()}
save_file({key: value.float().contiguous() for key, value in out.items()}, target)
