"""Prints the logits of published models for some pictures, as timm computes them.

The arguments are a folder for the pictures, and then names on the hub.
"""

import json
import sys
from pathlib import Path

import timm
import torch
from PIL import Image

folder = Path(sys.argv[1])
picture = Image.merge(
    "RGB",
    [
        Image.effect_mandelbrot((400, 300), (-2, -1.2, 1, 1.2), 60),
        Image.radial_gradient("L").resize((400, 300)),
        Image.linear_gradient("L").resize((400, 300)),
    ],
)
picture.save(folder / "picture.png")
logits = {}
for name in sys.argv[2:]:
    model = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
    settings = timm.data.resolve_model_data_config(model)
    with torch.no_grad():
        batch = timm.data.create_transform(**settings)(picture)[None]
        logits[name] = model(batch)[0].tolist()
json.dump(logits, sys.stdout)
