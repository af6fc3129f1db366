"""Checks the logits of the architecture in nn_test.go against the same one in PyTorch.

Usage: own_model.py WEIGHTS IMAGE MEAN STD LOGIT...
"""

import sys

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file

weights = load_file(sys.argv[1])
mean, std, *logits = map(float, sys.argv[3:])


def of(layer, tensors=("weight", "bias")):
    return [weights.get(f"{layer}.{tensor}") for tensor in tensors]


x = (torch.tensor(np.array(Image.open(sys.argv[2])))[None, None] / 255 - mean) / std
x = F.conv2d(x, *of("stem"), stride=2, padding=1)
x = F.batch_norm(x, *of("batch_norm1", ("running_mean", "running_var", "weight", "bias")), eps=0.1).relu()
x = x + F.conv2d(x, *of("conv1"), groups=8, dilation=(1, 2), padding="same")
x = x * F.linear(x.mean((2, 3)), *of("dense1")).sigmoid()[..., None, None]
x = torch.cat([F.max_pool2d(x, 2), F.avg_pool2d(x, 3, 2, 1), F.conv2d(x, *of("conv2"), 2, 1)], 1)
x = F.conv2d(x, *of("conv3")) * 16
functions = [F.relu6, F.leaky_relu, F.elu, F.tanh, F.hardsigmoid, F.hardswish, F.silu, F.gelu, F.mish]
x = torch.cat([f(x) for f in functions], 1)
x = (1 - x) / (F.softplus(x) + 2) - 3 / (4 + x * x) + -F.leaky_relu(x, 0.3) / 5 - 0.5
torch.testing.assert_close(torch.tensor([logits]), F.linear(x.flatten(1), *of("dense2")), rtol=0, atol=1e-4)
