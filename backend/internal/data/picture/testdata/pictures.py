"""Writes pictures to a folder, and prints as JSON what Pillow makes of each."""

import base64
import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

folder = Path(sys.argv[1])
cases = []


def expect(name, image, resize="crop", within=0, crop=0, scaler=""):
    cases.append(
        {
            "File": name,
            "Resize": resize,
            "Crop": crop,
            "Filter": scaler,
            "Shape": {"c": len(image.mode), "h": image.height, "w": image.width},
            "Pixels": base64.b64encode(image.tobytes()).decode(),
            "Within": within,
        }
    )


def save(name, image, within=0, **options):
    image.save(folder / name, **options)
    seen = ImageOps.exif_transpose(Image.open(folder / name)).convert("RGBA")
    white = Image.new("RGBA", seen.size, "white")
    expect(name, Image.alpha_composite(white, seen).convert("RGB"), within=within)


y, x = np.mgrid[:96, :160]
ramps = np.stack([x * 255 // 159, y * 255 // 95, 255 - x - y], axis=2)
smooth = Image.fromarray(ramps.astype(np.uint8))
clear = smooth.copy()
clear.putalpha(Image.fromarray((x + y).astype(np.uint8)))

save("colour.png", smooth)
save("palette.png", smooth.quantize(16))
save("alpha.png", clear, within=1)
save("png-named.jpg", smooth, format="PNG")
save("picture.gif", smooth)
save("picture.bmp", smooth)
save("lossless.webp", smooth, lossless=True)
save("lossy.webp", smooth, within=8)
save("lossy-alpha.webp", clear, within=8)
save("grey.jpg", smooth.convert("L"), within=1)
save("cmyk.jpg", smooth.convert("CMYK"), within=2)
save("progressive.jpg", smooth, within=3, progressive=True)
plain = (folder / "cmyk.jpg").read_bytes()
marker = plain.index(b"\xff\xee")
(folder / "no-adobe.jpg").write_bytes(plain[:marker] + plain[marker + 16 :])
expect("no-adobe.jpg", Image.open(folder / "no-adobe.jpg").convert("RGB"), within=2)
for turn in range(1, 9):
    exif = Image.Exif()
    exif.endian = "<>"[turn % 2]
    exif[0x10F], exif[0x112] = "camera", turn
    save(f"turned{turn}.jpg", smooth, within=3, exif=exif, subsampling=0)
    save(f"turned{turn}.png", smooth, exif=exif)
    save(f"turned{turn}.webp", smooth, exif=exif, lossless=True)
Image.fromarray((x * 257).astype(np.uint16)).save(folder / "deep.png")
expect("deep.png", Image.fromarray(x.astype(np.uint8)))

# Noise shows any aliasing, and any shift by a part of a pixel.
noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (96, 160, 3), "u1"))
noise.save(folder / "noise.png")
linear = Image.Resampling.BILINEAR
expect("noise.png", noise.convert("L"))
expect("noise.png", noise.resize((28, 21), linear), "stretch")
expect("noise.png", noise.resize((200, 300), linear), "stretch")
expect("noise.png", ImageOps.pad(noise, (30, 30), linear), "pad")
# As torchvision's Resize(32) and CenterCrop(28).
expect("noise.png", noise.resize((53, 32), linear).crop((12, 2, 40, 30)))
# As timm, which scales the shorter side to floor(size / crop).
cubic = Image.Resampling.BICUBIC
for crop, size, scaled, corner in [
    (0.95, (56, 56), (96, 58), (20, 1)),
    (0.8, (56, 56), (116, 70), (30, 7)),
    (0.8, (160, 96), (200, 120), (20, 12)),
]:
    box = (*corner, corner[0] + size[0], corner[1] + size[1])
    cropped = noise.resize(scaled, cubic).crop(box)
    expect("noise.png", cropped, crop=crop, scaler="bicubic")
# Noise also shows how the chroma is enlarged, up to an odd edge.
for sampling in ["4:2:2", "4:2:0"]:
    odd = noise.crop((0, 0, 51, 37))
    save(f"noise{sampling[-1]}.jpg", odd, within=4, subsampling=sampling)
json.dump(cases, sys.stdout)
