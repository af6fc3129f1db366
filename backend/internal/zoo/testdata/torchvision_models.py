"""Writes what the zoo must agree with, for each named torchvision model.

Usage: torchvision_models.py FOLDER full|narrow NAME:SIDE...

FOLDER/NAME.safetensors gets random weights, the pixels they are run on, and the logits. Standard
output gets JSON with the parameter counts, the initial sizes of the tensors and the layers' settings.
"""

import json
import sys

import torch
import torchvision
from safetensors.torch import save_file
from torch import nn

MEAN, STD = 0.45, 0.3
# The module that each auxiliary head reads, and the name of its last layer.
AUXILIARY = {
    "aux1": ("inception4a", "aux1.fc2"),
    "aux2": ("inception4d", "aux2.fc2"),
    "AuxLogits": ("Mixed_6e", "AuxLogits.fc"),
}


def create(name, **options):
    if name in ("googlenet", "inception_v3"):
        options["init_weights"] = True
    return torchvision.models.get_model(name, **options)


def narrow(name):
    """Returns the model with its bulkiest layers narrowed, which leaves its structure alone."""
    if name in ("resnet101", "resnet152"):
        return create(name, width_per_group=8)
    if name not in ("alexnet", "vgg16_bn"):
        return create(name)
    with torch.device("meta"):
        net = create(name)
    dense = [i for i, m in enumerate(net.classifier) if isinstance(m, nn.Linear)]
    sides = [net.classifier[dense[0]].in_features, 96, 80, 1000]
    for i, inputs, outputs in zip(dense, sides[:-1], sides[1:], strict=True):
        net.classifier[i] = nn.Linear(inputs, outputs)
    if name == "vgg16_bn":  # its constructor initialises whatever it is given
        features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"], True)
        with torch.device("meta"):
            torchvision.models.VGG(nn.Sequential(features, net.classifier))
        net.features = features
    else:
        net.features.to_empty(device="cpu")
        for m in net.features:
            if isinstance(m, nn.Conv2d):
                m.reset_parameters()
    return net


def randomise(net):
    """Gives every tensor values that matter. Each batch norm's statistics are drawn around those of
    its first input, which keeps the activations from dying out or blowing up."""

    def calibrate(norm, inputs):
        variance = inputs[0].var(dim=(0, 2, 3))
        variance += variance.mean()
        noise = torch.randn_like(variance) * variance.sqrt() / 4
        norm.running_mean.copy_(inputs[0].mean(dim=(0, 2, 3)) + noise)
        norm.running_var.copy_(variance * (0.25 + torch.rand_like(variance)))
        hooks.pop(norm).remove()

    hooks = {}
    for m in net.modules():
        if isinstance(m, (nn.Conv2d, nn.Linear)):
            nn.init.kaiming_uniform_(m.weight)
        elif isinstance(m, nn.BatchNorm2d):
            m.weight.uniform_(0.5, 1.25)
            hooks[m] = m.register_forward_pre_hook(calibrate)
        if isinstance(getattr(m, "bias", None), torch.Tensor):
            m.bias.uniform_(-0.2, 0.6)


def run(net, pixels):
    """Returns the logits of the main head, as "", and of the others by name."""
    logits = {}
    for head, (source, last) in AUXILIARY.items():
        if hasattr(net, head):

            def branch(_module, _inputs, output, head=head, last=last):
                logits[last] = getattr(net, head)(output)

            getattr(net, source).register_forward_hook(branch)
    logits[""] = net.eval()((pixels.permute(0, 3, 1, 2) / 255 - MEAN) / STD)
    return logits


@torch.no_grad()
def describe(folder, full, name, side):
    with torch.device("meta"):
        params = sum(p.numel() for p in create(name).parameters())
    net = create(name) if full else narrow(name)
    modules = dict(net.named_modules())
    facts = {
        "Params": params,
        "RMS": {k: v.square().mean().sqrt().item() for k, v in net.state_dict().items() if v.ndim},
        "Settings": {k: [m.eps, m.momentum] for k, m in modules.items() if hasattr(m, "eps")}
        | {k: [m.p] for k, m in modules.items() if isinstance(m, nn.Dropout)},
    }
    randomise(net)
    pixels = torch.randint(256, (2, side, side + 3, 3), dtype=torch.int32)
    pixels[1] //= 2
    tensors = {"logits." + k: v for k, v in run(net, pixels).items()}
    tensors |= {"weights." + k: v for k, v in net.state_dict().items()}
    save_file(tensors | {"pixels": pixels}, f"{folder}/{name}.safetensors")
    return facts


if __name__ == "__main__":
    torch.manual_seed(0)
    folder, widths, *cases = sys.argv[1:]
    sides = dict(case.split(":") for case in cases)
    json.dump({n: describe(folder, widths == "full", n, int(s)) for n, s in sides.items()}, sys.stdout)
