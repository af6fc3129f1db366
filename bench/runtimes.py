"""Run exported models in ONNX Runtime and LiteRT, and print how often each gives Pith's label, as a Markdown table.

The images are standardised from each file's own metadata, as a user's program would do it. Pith's labels for the same
images, in the same order, come from a cell such as:

    export(table([{"label": label} for label in predict(model, data).labels]), "labels.csv")
"""

import argparse
import csv
import gzip
import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # (images, height, width)
Floats = NDArray[np.float32]

IDX_IMAGES = b"\x00\x00\x08\x03"  # bytes, along three axes
BATCH = 250


def read(path: Path) -> bytes:
    content = path.read_bytes()
    return gzip.decompress(content) if path.suffix == ".gz" else content


def read_images(path: Path) -> Pixels:
    content = read(path)
    if not content.startswith(IDX_IMAGES):
        raise ValueError(f"{path} is not an IDX file of images")
    return np.frombuffer(content, np.uint8, offset=16).reshape(np.frombuffer(content, ">u4", count=3, offset=4))


def read_labels(path: Path) -> NDArray[np.int64]:
    """Returns the first column of a CSV file, below its heading."""
    with path.open(newline="") as file:
        return np.array([int(row[0]) for row in list(csv.reader(file))[1:]], np.int64)


def standardise(pixels: Pixels, metadata: dict[str, str]) -> Floats:
    """Returns (images, height, width, channels)."""
    mean, std = (np.array(json.loads(metadata[key]), np.float32) for key in ("mean", "std"))
    return np.asarray((pixels[..., None] / np.float32(255) - mean) / std, np.float32)


def in_onnx_runtime(content: bytes, pixels: Pixels, threads: int) -> dict[str, Floats]:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(content, options, ["CPUExecutionProvider"])
    images = standardise(pixels, session.get_modelmeta().custom_metadata_map).transpose(0, 3, 1, 2)
    batches = np.split(images, range(BATCH, len(images), BATCH))
    return {"ONNX Runtime": np.concatenate([session.run(["logits"], {"input": batch})[0] for batch in batches])}


def in_litert(content: bytes, pixels: Pixels, threads: int, reference: bool) -> dict[str, Floats]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
    from ai_edge_litert.schema_py_generated import ModelT

    model = ModelT.InitFromPackedBuf(content, 0)
    images = standardise(
        pixels, {m.name.decode(): bytes(model.buffers[m.buffer].data).decode() for m in model.metadata}
    )

    def run(kernels: OpResolverType) -> Floats:
        interpreter = Interpreter(model_content=content, num_threads=threads, experimental_op_resolver_type=kernels)
        runner = interpreter.get_signature_runner()
        scale, zero = runner.get_input_details()["input"]["quantization"]
        steps = np.clip(np.round(images / np.float32(scale)) + zero, -128, 127).astype(np.int8)
        return np.concatenate([runner(input=image[None])["logits"] for image in steps]).astype(np.float32)

    results = {"LiteRT": run(OpResolverType.AUTO)}
    if reference:
        results["LiteRT, reference kernels"] = run(OpResolverType.BUILTIN_REF)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("images", type=Path, help="an IDX file, such as t10k-images-idx3-ubyte.gz")
    parser.add_argument("labels", type=Path, help="a CSV file of Pith's labels")
    parser.add_argument("files", type=Path, nargs="+", help=".onnx, .onnx.gz and .tflite files")
    parser.add_argument("--reference", action="store_true", help="also use LiteRT's slow reference kernels")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()

    pixels, labels = read_images(args.images), read_labels(args.labels)
    if len(pixels) != len(labels):
        sys.exit(f"{args.images} has {len(pixels)} images, but {args.labels} has {len(labels)} labels")
    print("| File | Bytes | Runtime | Same label, % |\n|---|--:|---|--:|")
    for path in args.files:
        if path.suffix == ".tflite":
            results = in_litert(read(path), pixels, args.threads, args.reference)
        else:
            results = in_onnx_runtime(read(path), pixels, args.threads)
        for runtime, logits in results.items():
            same = 100 * np.mean(logits.argmax(axis=1) == labels)
            print(f"| {path.name} | {path.stat().st_size:,} | {runtime} | {same:.2f} |", flush=True)


if __name__ == "__main__":
    main()
