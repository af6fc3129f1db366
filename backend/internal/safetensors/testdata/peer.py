"""Checks ours.safetensors in a folder with the reference library, and writes theirs."""

import sys
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file

folder = Path(sys.argv[1])
expected = {
    "a": torch.tensor([-127, 0, 127], dtype=torch.int8),
    "b.weight": torch.tensor([[1.5, -2, 3], [4, 5, 1e-40]]),
    "größe <&>": torch.tensor([-(2**31), 2**31 - 1], dtype=torch.int32),
    "scalar": torch.tensor(7.0),
    "empty": torch.zeros(0, 3),
}
with safe_open(folder / "ours.safetensors", "pt") as ours:
    assert ours.metadata() == {"note": 'a "line"\né'}, ours.metadata()
    assert sorted(ours.keys()) == sorted(expected), ours.keys()
    for name, tensor in expected.items():
        torch.testing.assert_close(ours.get_tensor(name), tensor, rtol=0, atol=0)

norm = torch.nn.BatchNorm1d(2)
norm(torch.tensor([[0.0, 0.0], [20.0, 0.0]]))
every = torch.arange(-(2**15), 2**15).to(torch.int16)
theirs = expected | {
    "norm.num_batches_tracked": norm.num_batches_tracked,
    "i16": torch.tensor([-300], dtype=torch.int16),
    "u8": torch.tensor([255], dtype=torch.uint8),
    "bool": torch.tensor([True, False]),
}
for name, values in {
    "f16": every.clone().view(torch.float16),
    "bf16": every.clone().view(torch.bfloat16),
    "f64": torch.tensor([0.1, -1e-50, 1e50], dtype=torch.float64),
}.items():
    theirs |= {name: values, name + ".float": values.float()}
save_file(theirs, folder / "theirs.safetensors", {"format": "pt"})
