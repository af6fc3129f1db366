"""Quantize a CIFAR-10 classifier with ONNX Runtime's own quantizer, and print its accuracy and logit error.

The result is static QDQ: int8 weights with a scale for each filter, uint8 activations, and ranges from 512 training
images. It runs with exact sums, which on x86 without VNNI is not the default. ptq.pith.md does the same with Pith.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray
from onnxruntime import quantization
from PIL import Image

Floats = NDArray[np.float32]

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)
SAMPLES = 512


def read(folder: Path, count: int | None = None) -> tuple[Floats, NDArray[np.int64]]:
    """Return the standardised images (N,C,H,W) of a folder of class folders, or some evenly spaced ones, and labels."""
    paths = sorted(folder.glob("*/*.png"))
    classes = sorted({path.parent.name for path in paths})
    if count is not None:
        paths = [paths[i * len(paths) // count] for i in range(count)]
    pixels = np.stack([np.asarray(Image.open(path).convert("RGB"), np.float32) for path in paths])
    images = ((pixels / 255 - MEAN) / STD).transpose(0, 3, 1, 2).astype(np.float32, order="C")
    return images, np.array([classes.index(path.parent.name) for path in paths])


class Batches(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, name: str, images: Floats) -> None:
        self.rest = ({name: part} for part in np.split(images, 16))

    def get_next(self) -> dict[str, Floats] | None:
        return next(self.rest, None)


def fold_batch_norm(source: str, target: str) -> str:
    """Write the model with its batch norms folded, and return the name of its input."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = target
    return str(ort.InferenceSession(source, options).get_inputs()[0].name)


def logits(path: str, name: str, images: Floats) -> Floats:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = ort.InferenceSession(path, options)
    return np.concatenate([session.run(None, {name: part})[0] for part in np.array_split(images, 100)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a float .onnx file")
    parser.add_argument("data", type=Path, help="a folder with train/CLASS/*.png and test/CLASS/*.png")
    arguments = parser.parse_args()

    images, labels = read(arguments.data / "test")
    with tempfile.TemporaryDirectory() as scratch:
        folded, int8 = f"{scratch}/folded.onnx", f"{scratch}/int8.onnx"
        name = fold_batch_norm(arguments.model, folded)
        quantization.quantize_static(
            folded,
            int8,
            Batches(name, read(arguments.data / "train", SAMPLES)[0]),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        want, got = logits(arguments.model, name, images), logits(int8, name, images)
    result = {
        "float": 100 * np.mean(want.argmax(1) == labels),
        "top1": 100 * np.mean(got.argmax(1) == labels),
        "rms": np.sqrt(np.mean((got - want) ** 2)),
        "mean_abs": np.mean(np.abs(got - want)),
    }
    print(json.dumps({key: round(float(value), 4) for key, value in result.items()}))


if __name__ == "__main__":
    main()
