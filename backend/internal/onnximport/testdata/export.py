"""Exports PyTorch models as ONNX into a folder, and prints what they give.

The arguments are the folder, and then torchvision's or timm's names for models.
Without any, the models are the groups of small modules in modules.py.
"""

import contextlib
import gc
import json
import logging
import sys
import warnings
from pathlib import Path

import modules
import torch

BATCH = 2


def export(path, model, size, *, newer, open_batch, opset=None):
    pixels = torch.randint(256, (BATCH, *size, 3), dtype=torch.uint8)
    x = (pixels / 255).permute(0, 3, 1, 2).contiguous()
    options = {}
    if open_batch and newer:
        options["dynamic_shapes"] = ({0: "batch"},)
    elif open_batch:
        options["dynamic_axes"] = {"x": {0: "batch"}}
    torch.onnx.export(model, (x,), path, dynamo=newer, opset_version=opset, input_names=["x"], **options)
    logits = model(x).detach()
    return {
        "Path": str(path),
        "Pixels": pixels.ravel().tolist(),
        "Logits": logits.ravel().tolist(),
        "Parameters": [name for name, _ in model.named_parameters()],
    }


def small_models(folder):
    for name, group in {**modules.GROUPS, "own": modules.ONLY[False]}.items():
        path, model = folder / f"{name}-older.onnx", modules.classifier(group())
        # The older exporter's adaptive pools need every size fixed.
        yield export(path, model, (9, 10), newer=False, open_batch=name != "pools")
    # The newer one takes seconds to start, each time.
    groups = [*modules.GROUPS.values(), modules.ONLY[True]]
    model = modules.classifier([branch for group in groups for branch in group()])
    yield export(folder / "all-newer.onnx", model, (9, 10), newer=True, open_batch=False)
    for opset in range(8, 21):
        model = modules.classifier(modules.in_opset(opset))
        path = folder / f"opset-{opset}.onnx"
        yield export(path, model, (9, 10), newer=False, open_batch=False, opset=opset)


def family(folder, name):
    if name.startswith("timm/"):
        import timm

        model = timm.create_model(name.removeprefix("timm/"))
    else:
        import torchvision

        model = torchvision.models.get_model(name)
    size = (299, 299) if "inception" in name else (224, 224)
    # Fresh statistics would let the signal die out, or blow up.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.2, 0.6)
            torch.nn.init.uniform_(module.bias, -0.3, 0.3)
    for key, parameter in model.named_parameters():
        if key.endswith("layer_scale"):  # ConvNeXt's would hide its blocks.
            torch.nn.init.uniform_(parameter, 0.1, 0.3)
    with torch.no_grad():
        model(torch.rand(4, 3, *size) * torch.linspace(0.5, 1.5, 4).view(4, 1, 1, 1))
    for newer in (False, True):
        path = folder / f"{Path(name).name}-{'newer' if newer else 'older'}.onnx"
        yield export(path, model.eval(), size, newer=newer, open_batch=True)


warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
torch.manual_seed(0)
torch.set_num_threads(1)
gc.disable()  # The newer exporter makes so many objects that collecting them is slow.
with contextlib.redirect_stdout(sys.stderr):
    into, names = Path(sys.argv[1]), sys.argv[2:]
    cases = [case for name in names for case in family(into, name)]
    cases = cases or list(small_models(into))
json.dump(cases, sys.stdout)
