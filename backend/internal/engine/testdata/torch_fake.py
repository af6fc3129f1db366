"""Train a small residual net through fake quantizers in float64 PyTorch, as an oracle for the engine.

usage: torch_fake.py PLAN.json IN.safetensors OUT.safetensors

PLAN has the "Rates" of the steps, and a list of "Cases". IN holds the "images", the "labels" and the net's tensors.
OUT gets, as "CASE/NAME", those tensors and each quantizer's range after the steps, the "losses" and the "logits".
The quantizers are written out from PaddlePaddle's definitions.
"""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional


def rounded(x, reach, bits):
    limit = 2 ** (bits - 1) - 1
    return x + (torch.round(torch.clamp(x, -reach, reach) * limit / reach) * reach / limit - x).detach()


class Range:
    def __init__(self, rule):
        self.rule, self.scale, self.weight, self.sum = rule, 0.001, 1, 1

    def observe(self, peak):
        if self.rule == "moving_average_abs_max":
            self.weight, self.sum = 0.9 * self.weight + 1, 0.9 * self.sum + peak
            self.scale = self.sum / self.weight
        else:  # the window is longer than the run
            self.scale = max(self.scale, peak)
        return peak if self.rule == "abs_max" else self.scale


class Net(nn.Module):
    def __init__(self, case):
        super().__init__()
        self.stem = nn.Conv2d(3, 6, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(6, eps=1e-3)
        self.depthwise = nn.Conv2d(6, 6, 3, padding=1, groups=6)
        self.head = nn.Linear(288, 4)
        self.case, self.ranges = case, {}

    def value(self, name, x):
        seen = self.ranges.setdefault(name, Range(self.case["Activations"]))
        return rounded(x, seen.observe(x.abs().max().item()) if self.training else seen.scale, self.case["Bits"])

    def filters(self, layer):
        w = layer.weight
        each = self.case["Weights"] == "channel_wise_abs_max" and w.dim() == 4
        return rounded(w, w.abs().amax((1, 2, 3), keepdim=True) if each else w.abs().max(), self.case["Bits"])

    def forward(self, x):
        x = functional.conv2d(self.value("q0", x), self.filters(self.stem), padding=1)
        x = self.value("q1", self.norm(x).relu())
        y = functional.conv2d(x, self.filters(self.depthwise), self.depthwise.bias, padding=1, groups=6)
        x = self.value("q3", (x + self.value("q2", y)).flatten(1).relu())
        logits = functional.linear(x, self.filters(self.head), self.head.bias)
        self.value("watch", logits)
        return logits


torch.set_num_threads(1)
plan, given = json.loads(Path(sys.argv[1]).read_text()), load_file(sys.argv[2])
images, labels, out = given["images"].double(), given["labels"].long(), {}
for number, case in enumerate(plan["Cases"]):
    net, losses = Net(case).double(), []
    net.load_state_dict(given, strict=False)
    velocities = [torch.zeros_like(p) for p in net.parameters()]
    for rate in plan["Rates"]:
        net.zero_grad()
        loss = functional.cross_entropy(net(images), labels)
        loss.backward()
        for p, velocity in zip(net.parameters(), velocities, strict=True):
            p.data -= rate * velocity.mul_(0.9).add_(p.grad + 5e-4 * p.data)
        losses.append(loss.item())
    results = net.state_dict() | {"losses": torch.tensor(losses), "logits": net.eval()(images).detach()}
    results |= {f"{name}.range": torch.tensor([seen.scale]) for name, seen in net.ranges.items()}
    out |= {f"{number}/{name}": value.float().contiguous() for name, value in results.items()}
save_file(out, sys.argv[3])
