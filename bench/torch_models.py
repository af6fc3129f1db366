"""The zoo's models in PyTorch, for the benchmarks and for the tests that use PyTorch as an oracle."""

from itertools import pairwise

import torch
import torchvision
from torch import nn

# Channels, side and classes that each model is measured at. Any other name is torchvision's, on photographs.
SIZES = {"lenet": (1, 28, 10), "resnet20": (3, 32, 10)}


def usual_size(name: str) -> tuple[int, int, int]:
    return SIZES.get(name, (3, 224, 1000))


def conv_bn(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(conv_bn(inputs, outputs, 3, stride), nn.ReLU(True), conv_bn(outputs, outputs, 3, 1))
        self.skip = conv_bn(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.body(x) + self.skip(x))


def build(name: str, channels: int, classes: int) -> nn.Module:
    if name == "lenet":
        return nn.Sequential(
            *(nn.Conv2d(channels, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
            *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, classes)),
        )
    if name == "resnet20":
        blocks = [Block(a, b) for a, b in pairwise([16] * 4 + [32] * 3 + [64] * 3)]
        head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes)]
        return nn.Sequential(conv_bn(channels, 16, 3, 1), nn.ReLU(True), *blocks, *head)
    model: nn.Module = torchvision.models.get_model(name, num_classes=classes)
    return model
