"""ONNX Runtime as a peer of side_by_side.py, on the CPU.

Its int8 model is its own quantizer's: int8 weights with a scale for each filter, and uint8 activations. On x86 without
VNNI, the default kernels add pairs of products in 16 bits, which saturate, and the exact ones are slower.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray
from onnxruntime import quantization
from peer import resident, serve
from ptq_peer import Batches


def random_images(session: ort.InferenceSession, count: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((count, *session.get_inputs()[0].shape[1:]), np.float32)


def quantize(source: Path, target: Path) -> None:
    batches = Batches("input", random_images(ort.InferenceSession(source), 16))
    quantization.quantize_static(
        source, target, batches, per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a float .onnx file that Pith wrote")
    parser.add_argument("batch", type=int)
    parser.add_argument("mode", choices=["float", "exact", "default", "quantize"])
    parser.add_argument("--threads", type=int, default=0)
    args = parser.parse_args()

    path = args.model if args.mode == "float" else args.model.with_suffix(".ort-int8.onnx")
    if args.mode == "quantize":
        return quantize(args.model, path)
    if not path.exists():  # in a process of its own, so that its memory does not count
        subprocess.run([sys.executable, __file__, args.model, "1", "quantize"], check=True)
    options = ort.SessionOptions()
    options.intra_op_num_threads = args.threads
    if args.mode == "exact":
        options.add_session_config_entry("session.x64quantprecision", "1")
    idle = resident("VmRSS")
    session = ort.InferenceSession(path, options)
    feed = {"input": random_images(session, args.batch)}
    serve(args.batch, lambda: session.run(None, feed), lambda: resident("VmHWM") - idle)


if __name__ == "__main__":
    main()
