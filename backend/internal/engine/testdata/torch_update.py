"""Train a small net in float64 PyTorch in many ways, as an oracle for the engine's optimizers.

usage: torch_update.py PLAN.json IN.safetensors OUT.safetensors

PLAN has the "Batches" of an epoch, the "Rates" of all steps, and "Cases" by name. IN holds the "labels", and the
"images" and the tensors of each net, as "NET/NAME". OUT gets a net's tensors after each step, as "CASE/STEP/NAME".

PyTorch's own optimizers are used wherever it has the method. The others are written out from their definitions.
"""

import json
import math
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 6, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(6, eps=1e-3)
        self.depthwise = nn.Conv2d(6, 6, 3, padding=1, groups=6)
        self.down = nn.Conv2d(6, 10, (3, 2), stride=2, padding=(1, 0))
        self.hidden = nn.Linear(120, 9)
        self.head = nn.Linear(9, 4)

    def forward(self, x):
        x = self.down(self.depthwise(self.norm(self.stem(x)).relu())).relu()
        return self.head(self.hidden(x.flatten(1)).relu())

    def plain(self):
        return [self.stem, self.down, self.hidden, self.head]


def damped_inverse(matrix, side, shift):
    blocks = [matrix[i : i + side, i : i + side] for i in range(0, len(matrix), side)]
    return torch.linalg.inv(torch.block_diag(*blocks) + shift * torch.eye(len(matrix), dtype=matrix.dtype))


def thor_factors(layer, x, dy, damping, side):
    batch = len(x)
    if isinstance(layer, nn.Conv2d):
        patches = functional.unfold(x, layer.kernel_size, padding=layer.padding, stride=layer.stride).mean(0)
        dy, places = dy.flatten(2).mean(0), patches.shape[1]
        a, g = patches @ patches.T / places, dy @ dy.T / places
    else:
        a, g, places = x.T @ x / batch, dy.T @ dy / batch, 1
    return [damped_inverse(m, side, math.sqrt(damping / places)) / math.sqrt(places) for m in (g * batch**2, a)]


class OneFlow(torch.optim.Optimizer):
    """Adam without bias correction, and RMSProp with epsilon under the root."""

    def __init__(self, groups, options):
        super().__init__(groups, {"lr": 0})
        self.options = options

    def step(self):
        o = self.options
        for group in self.param_groups:
            for p in group["params"]:
                state, decay = self.state[p], group["weight_decay"] * p
                g = p.grad if o["Method"] == "adamw" else p.grad + decay
                state["v"] = o["Memory"] * state.get("v", 0) + (1 - o["Memory"]) * g * g
                if o["Method"] == "rmsprop":
                    p -= group["lr"] * g / (state["v"] + o["Epsilon"]).sqrt()
                else:
                    state["m"] = o["Momentum"] * state.get("m", 0) + (1 - o["Momentum"]) * g
                    p -= group["lr"] * (state["m"] / (state["v"].sqrt() + o["Epsilon"]) + decay)


def make_optimizer(net, o):
    groups = []
    for name, p in net.named_parameters():
        decayed = p.dim() > 1 or o["DecayAll"] or (o["DecayBiases"] and not name.startswith("norm"))
        by_lars = o["Method"] == "lars" and p.dim() > 1
        groups.append({"params": [p], "weight_decay": o["WeightDecay"] if decayed and not by_lars else 0})
    if o["Uncorrected"] or o["EpsilonInside"]:
        return OneFlow(groups, o)
    if o["Method"] in ("adam", "adamw"):
        adam = torch.optim.Adam if o["Method"] == "adam" else torch.optim.AdamW
        return adam(groups, betas=(o["Momentum"], o["Memory"]), eps=o["Epsilon"])
    if o["Method"] == "rmsprop":
        return torch.optim.RMSprop(groups, alpha=o["Memory"], eps=o["Epsilon"], momentum=o["Momentum"])
    return torch.optim.SGD(groups, momentum=o["Momentum"], nesterov=o["Nesterov"])


def load(name):
    """Returns a net, and its images in batches."""
    tensors = {key.removeprefix(name + "/"): value for key, value in given.items() if key.startswith(name + "/")}
    net = Net().double()
    net.load_state_dict(tensors, strict=False)
    return net, tensors["images"].double().split(plan["Batches"])


def projector(net):
    """Returns a function that gives equal weights the mean of their gradients, and weights of zero none."""
    sets = {layer: layer.weight.detach().unique(return_inverse=True) for layer in net.plain()}

    def project():
        for layer, (values, index) in sets.items():
            if layer.weight.grad is not None:
                means = values.scatter_reduce(
                    0, index.flatten(), layer.weight.grad.flatten(), "mean", include_self=False
                )
                layer.weight.grad = (means * (values != 0))[index]

    return project


def loss_of(case, net, logits, at):
    loss = functional.cross_entropy(logits, given["labels"].long().split(plan["Batches"])[at])
    if taught := case["Teacher"]:
        tau, weight = taught["Temperature"], taught["Weight"]
        answers = teacher(teacher_images[at]).detach()[:, taught["Outputs"]]
        soft = functional.kl_div((logits / tau).log_softmax(1), (answers / tau).softmax(1), reduction="batchmean")
        loss = (1 - weight) * loss + weight * tau**2 * soft
    return loss + case["Update"]["Slimming"] * net.norm.weight.abs().sum()


def adjust(net, o, factors, rate, project):
    """Does what comes between the mean gradients and the optimizer."""
    project()
    if o["Clip"]:
        nn.utils.clip_grad_norm_(net.parameters(), o["Clip"])
    for layer in net.plain():
        if layer.weight.grad is not None:
            g = layer.weight.grad.flatten(1)
            if o["Centralize"]:
                g = g - g.mean(1, keepdim=True)
            if layer in factors:
                g = factors[layer][0] @ g @ factors[layer][1]
            layer.weight.grad = g.reshape_as(layer.weight)
    project()
    for p in net.parameters():
        if o["Method"] == "lars" and p.dim() > 1:
            ratio = o["Trust"] * p.norm() / (p.grad.norm() + o["WeightDecay"] * p.norm() + o["Epsilon"])
            p.grad = (min(ratio / rate, 1) if o["CapTrust"] else ratio) * (p.grad + o["WeightDecay"] * p)


def train(case):
    """Yields the net after each step."""
    o, sizes, (net, images) = case["Update"], plan["Batches"], load(case["Net"])
    project = projector(net)
    for name in o["Frozen"] or []:
        getattr(net, name).eval().requires_grad_(False)
    seen, factors, updates, optimizer = {}, {}, 0, make_optimizer(net, o)

    def watch(layer, x, y):
        y.retain_grad()
        seen[layer] = x[0].detach(), y

    if o["Method"] == "thor":
        for layer in net.plain():
            layer.register_forward_hook(watch)
    every, curvature = max(o["Accumulate"], 1), o["Curvature"]
    for step, rate in enumerate(plan["Rates"]):
        at = step % len(sizes)
        share = sizes[at] / sum(sizes[at // every * every :][:every])
        (share * loss_of(case, net, net(images[at]), at)).backward()
        if seen and step % curvature["Frequency"] == 0:
            damping = curvature["Damping"] * curvature["Decay"] ** ((step + 1) / len(sizes) / 10)
            factors = {k: thor_factors(k, x, y.grad / share, damping, curvature["Block"]) for k, (x, y) in seen.items()}
        if (at + 1) % every == 0 or at == len(sizes) - 1:
            for unit in [[net.stem, net.norm], [net.depthwise], [net.down], [net.hidden]][: case["Levels"][updates]]:
                for layer in unit:
                    layer.zero_grad()
            for group in optimizer.param_groups:
                group["lr"] = rate * case["Rate"]
            with torch.no_grad():
                adjust(net, o, factors, rate * case["Rate"], project)
                optimizer.step()
            optimizer.zero_grad()
            updates += 1
        yield net


torch.set_num_threads(1)  # more would only wait for each other on tensors this small
plan, given = json.loads(Path(sys.argv[1]).read_text()), load_file(sys.argv[2])
teacher, teacher_images = load("teacher")
teacher.eval()
out = {}
for case_name, case in plan["Cases"].items():
    for step, net in enumerate(train(case)):
        out |= {f"{case_name}/{step}/{key}": value.float().contiguous() for key, value in net.state_dict().items()}
save_file(out, sys.argv[3])
