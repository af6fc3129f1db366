"""Checks ONNX files, runs them in ONNX Runtime, and prints what happened as JSON.

The arguments are pairs of a model and a file of (count, H, W, C) bytes. The images
are standardised from the file's own metadata, as a user's program would do it.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort


def run(path, batch, settings):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    for key, value in settings.items():
        options.add_session_config_entry(key, value)
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = f"{folder}/optimised.onnx"
        session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
        nodes = onnx.load(options.optimized_model_filepath).graph.node
    # The first batch has one image, to show that any size will do.
    parts = np.split(batch, range(1, len(batch), 500))
    logits = np.concatenate([session.run(["logits"], {"input": x})[0] for x in parts])
    return {"Ops": [node.op_type for node in nodes], "Logits": logits.ravel().tolist()}


def check(path, pixels):
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    _, c, h, w = (d.dim_value for d in model.graph.input[0].type.tensor_type.shape.dim)
    mean, std = (np.float32(json.loads(metadata[key])) for key in ("mean", "std"))
    images = np.fromfile(pixels, np.uint8).reshape(-1, h, w, c)
    batch = ((images / np.float32(255) - mean) / std).transpose(0, 3, 1, 2)
    return {
        "Metadata": metadata,
        "Ops": [node.op_type for node in model.graph.node],
        "Settings": {
            "default": run(path, batch, {}),
            "exact sums": run(path, batch, {"session.x64quantprecision": "1"}),
        },
    }


pairs = zip(sys.argv[1::2], sys.argv[2::2], strict=True)
json.dump([check(path, Path(pixels)) for path, pixels in pairs], sys.stdout)
