"""Write a torchvision ResNet-18 and a picture to a folder, and print the logits."""

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from torchvision.io import write_png
from torchvision.models import resnet18

folder = Path(sys.argv[1])
torch.manual_seed(0)
model = resnet18(num_classes=7).eval()
save_file(model.state_dict(), folder / "resnet18.safetensors")

picture = torch.randint(256, (3, 32, 40), dtype=torch.uint8)
write_png(picture, str(folder / "picture.png"))
mean = torch.tensor([0.4, 0.5, 0.6]).view(3, 1, 1)
std = torch.tensor([0.2, 0.3, 0.25]).view(3, 1, 1)
bgr = picture.flip(0)
print(model(((bgr / 255 - mean) / std)[None]).tolist())
