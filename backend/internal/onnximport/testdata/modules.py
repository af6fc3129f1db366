"""Small PyTorch modules, each of which takes and gives a map of 8 channels or more."""

import torch
import torch.nn.functional as F
from torch import nn


class Fn(nn.Module):
    """Calls a function with the input and with some modules or parameters."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function, self.names = function, list(parts)
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(x, *(getattr(self, name) for name in self.names))


class Branches(nn.Module):
    """Flattens and joins what several modules make of one input."""

    def __init__(self, *branches):
        super().__init__()
        self.branches = nn.ModuleList(b if isinstance(b, nn.Module) else Fn(b) for b in branches)

    def forward(self, x):
        return torch.cat([branch(x).flatten(1) for branch in self.branches], 1)


def weight(*shape):
    return nn.Parameter(torch.rand(shape) + 0.5)


def shuffle(x):
    n, c, h, w = x.shape
    return x.view(n, 2, c // 2, h, w).transpose(1, 2).contiguous().view(n, -1, h, w)


def select(x):
    pair = torch.stack([x, x.relu()], 1)
    return (pair * pair.mean((3, 4), keepdim=True).softmax(1)).sum(1)


def channels_last(x, norm, linear, scale):
    return x + (scale * F.gelu(linear(norm(x.permute(0, 2, 3, 1))))).permute(0, 3, 1, 2)


def excite(x, linear):
    gate = linear(F.adaptive_avg_pool2d(x, 1).view(x.size(0), -1)).sigmoid()
    return x * gate.view(x.size(0), 8, 1, 1).expand_as(x)


def across_channels(x, conv):
    gate = conv(x.mean((2, 3), keepdim=True).squeeze(-1).transpose(-1, -2))
    return x * gate.transpose(-1, -2).unsqueeze(-1).sigmoid()


def conv(kernel, **options):
    return nn.Conv2d(8, 8, kernel, **options)


GROUPS = {
    "convolutions": lambda: [
        conv((3, 2), stride=(2, 1), padding=(2, 0), bias=False),
        conv(3, dilation=(2, 3), padding=2, groups=2),
        conv(4, padding="same"),
        conv(2, padding="same", dilation=3),
        conv(3, padding="valid"),
        nn.Conv2d(8, 16, 3, groups=8),
        conv(3, padding=(1, 2), padding_mode="reflect"),
        conv(3, padding=2, padding_mode="replicate"),
        conv(3, padding=(2, 1), padding_mode="circular"),
        nn.ConvTranspose2d(8, 6, 3, 2, 1, output_padding=1, groups=2),
        nn.ConvTranspose2d(8, 4, (2, 3), (3, 1), (2, 0), dilation=2),
        nn.Sequential(nn.Flatten(2), nn.Conv1d(8, 4, 3, 2, 1), nn.MaxPool1d(2)),
        nn.Sequential(nn.ZeroPad2d((0, 1, 2, 1)), conv(3, stride=2)),
        nn.utils.parametrizations.weight_norm(conv(3)),
    ],
    "norms": lambda: [
        nn.BatchNorm2d(8, eps=0.1, momentum=0.3),
        nn.BatchNorm2d(8, affine=False),
        nn.Sequential(conv(1), nn.BatchNorm2d(8)),
        nn.Sequential(nn.Flatten(), nn.BatchNorm1d(8 * 9 * 10), nn.Dropout()),
        nn.GroupNorm(2, 8),
        nn.InstanceNorm2d(8, affine=True),
        nn.LayerNorm([9, 10]),
        nn.LocalResponseNorm(3, alpha=0.5),
        nn.Dropout2d(),
        lambda x: F.normalize(x, dim=1),
    ],
    "pools": lambda: [
        nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        nn.MaxPool2d(2, 2, 1, ceil_mode=True),
        nn.MaxPool2d((2, 3), (1, 2), dilation=2),
        nn.AvgPool2d(3, 2, 1),
        nn.AvgPool2d(3, 2, 1, count_include_pad=False),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True),
        nn.AvgPool2d(2, ceil_mode=True, count_include_pad=False),
        nn.AdaptiveAvgPool2d(1),
        nn.AdaptiveAvgPool2d((3, 5)),
        nn.AdaptiveAvgPool2d((9, 1)),
        nn.AdaptiveMaxPool2d(1),
        nn.AdaptiveMaxPool2d((3, 2)),
        nn.LPPool2d(2, 2),
        nn.Sequential(nn.Upsample(scale_factor=3), nn.MaxPool2d(20, 4, 2)),
        lambda x: F.max_pool2d(x, 2, return_indices=True)[0],
        lambda x: F.max_pool2d(F.pad(x, (0, 1, 0, 1), value=-torch.inf), 3, 2),
    ],
    "activations": lambda: [
        *(nn.ReLU(), nn.ReLU6(), nn.LeakyReLU(0.2), nn.PReLU(), nn.PReLU(8)),
        *(nn.ELU(0.7), nn.SELU(), nn.CELU(0.7), nn.GELU()),
        *(nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Sigmoid(), nn.Tanh()),
        *(nn.Hardswish(), nn.Hardsigmoid(), nn.Hardtanh(-0.5, 0.3), nn.GLU(1)),
        *(nn.Softplus(), nn.Softplus(2, 10), nn.Softsign(), nn.LogSigmoid()),
        *(nn.Tanhshrink(), nn.Softshrink(), nn.Hardshrink(), nn.Threshold(0.0, 0.0)),
        *(nn.Softmax(1), nn.LogSoftmax(3)),
        lambda x: x * F.relu6(x + 3) / 6,
        lambda x: x.clamp(min=0.1),
        lambda x: x.clamp(max=0.1),
    ],
    "arithmetic": lambda: [
        lambda x: 2 - x / 3,
        lambda x: 1 / (1 + x * x),
        lambda x: (-x).exp() + (x.abs() + 1).sqrt().log() + (x**2 + 1).rsqrt(),
        lambda x: 2**x,
        lambda x: torch.add(x, x.relu(), alpha=2),
        lambda x: torch.maximum(x, x.mean(1, keepdim=True)) - x.amin((2, 3), True),
        lambda x: x.mean(2, keepdim=True) * x.sum(3, keepdim=True),
        lambda x: x.max(1)[0] + x.std(1),
        lambda x: torch.where(x > 0.1, x, x.tanh()),
        Fn(lambda x, a, b: a * x + b, a=weight(8, 1, 1), b=weight(1, 8, 9, 10)),
        Fn(lambda x, a, b: a / (x.abs() + b), a=weight(10), b=weight(1)),
        Fn(excite, linear=nn.Linear(8, 8)),
        Fn(across_channels, conv=nn.Conv1d(1, 1, 3, padding=1, bias=False)),
        select,
    ],
    "moves": lambda: [
        lambda x: torch.cat([x, x.relu(), x], 1),
        lambda x: torch.cat([x, x[:, :, :2]], 2),
        lambda x: torch.cat([x.mean(3, keepdim=True), x], -1),
        lambda x: torch.cat([x, torch.zeros_like(x)], 1),
        lambda x: torch.cat(x.chunk(2, 1)[::-1], 1),
        lambda x: x.split([3, 5], 1)[1],
        lambda x: F.pad(x[:, :, ::2, 1::2], (0, 0, 0, 0, 2, 2)),
        lambda x: F.pad(x, (1, -2, -1, 2), value=0.5),
        lambda x: x.flip(3)[:, 2],
        lambda x: x[:, [5, 0, 1, 2]],
        lambda x: x.permute(0, 3, 1, 2).reshape(-1, 6, 120).transpose(1, 2),
        lambda x: x.repeat(1, 2, 1, 1),
        shuffle,
        nn.PixelShuffle(2),
        nn.Sequential(Fn(lambda x: x[:, :, 1:]), nn.PixelUnshuffle(2)),
        Fn(channels_last, norm=nn.LayerNorm(8), fc=nn.Linear(8, 8), scale=weight(8)),
    ],
}

# What only one of the exporters can write, by whether it is the newer one.
ONLY = {
    False: lambda: [nn.RReLU()],
    True: lambda: [
        nn.AdaptiveAvgPool2d((4, 3)),
        nn.AdaptiveAvgPool2d((12, 12)),
        nn.AdaptiveAvgPool2d((None, 1)),
        nn.Threshold(0.1, 2.0),
    ],
}


def in_opset(opset):
    """Lists operators whose attributes became inputs, or whose meaning changed."""
    return [
        nn.Sequential(conv(3), nn.ReLU6(), nn.BatchNorm2d(8), nn.AvgPool2d(3, 2, 1)),
        lambda x: F.pad(x[:, 2:5], (1, 0, 0, 2)),
        lambda x: x.sum(2).unsqueeze(1).mean(3).squeeze(1),
        lambda x: x.split([3, 5], 1)[1].softmax(1),
        lambda x: F.silu(x) + x * F.relu6(x + 3) / 6,
        lambda x: F.mish(x) + 0.5 * x * (1 + (0.7978846 * (x + 0.044715 * x**3)).tanh()),
        nn.GELU() if opset > 8 else nn.ReLU(),
        shuffle,
    ]


def classifier(branches):
    """Puts a stem before the branches, and returns them as the logits."""
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), Branches(*branches))
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1 and name.endswith(("weight", "running_var")):
            tensor.uniform_(0.5, 1.5)
        elif name.endswith(("bias", "running_mean")):
            tensor.uniform_(-0.5, 0.5)
    return model.eval()
