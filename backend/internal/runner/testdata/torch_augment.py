"""Augments images with torchvision, for the parameters in a JSON file, and draws crops of its own."""

import json
import math
import sys

import torch
from torchvision.transforms import InterpolationMode, RandomResizedCrop
from torchvision.transforms import functional as F

ADJUSTMENTS = [F.adjust_brightness, F.adjust_contrast, F.adjust_saturation, F.adjust_hue]


def augment(case: dict, pick: list[int], change: list[float]) -> torch.Tensor:
    index, down, right, flip = pick
    height, width = case["Size"]
    image = torch.tensor(case["Pixels"], dtype=torch.float64).view(case["Shape"])[index].permute(2, 0, 1) / 255
    if case["BGR"]:
        image = image.flip(0)
    image = F.resized_crop(image, *map(int, change[:4]), [height, width], antialias=True)
    image = F.crop(image, down, right, height, width)  # pads with black
    if flip:
        image = F.hflip(image)
    image = F.rotate(image, math.degrees(math.atan2(change[5], change[4])), InterpolationMode.BILINEAR)
    for place in range(4):
        kind = int(change[10]) >> 2 * place & 3
        image = ADJUSTMENTS[kind](image, change[6 + kind])
    if case["BGR"]:
        image = image.flip(0)
    image = F.normalize(image, case["Mean"], case["Std"])
    top, left, side = map(int, change[11:])
    image[:, max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)] = 0
    return image.permute(1, 2, 0)


def main() -> None:
    with open(sys.argv[1]) as file:
        cases = json.load(file)
    batches = [
        torch.stack([augment(case, *row) for row in zip(case["Picks"], case["Changes"], strict=True)])
        .flatten()
        .tolist()
        for case in cases
    ]
    torch.manual_seed(0)
    picture = torch.empty(1, 60, 100)
    crops = [RandomResizedCrop.get_params(picture, [0.08, 1.0], [3 / 4, 4 / 3]) for _ in range(4000)]
    json.dump({"Batches": batches, "Crops": crops}, sys.stdout)


main()
