"""Prints, for each .onnx, .onnx.gz or .tflite file, the layers with two zeros in every four input channels."""

import gzip
import sys
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert.schema_py_generated import ModelT


def weights(path):
    """Yields each tensor's name and values, with the input channels last."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if path.suffix == ".tflite":
        model = ModelT.InitFromPackedBuf(content, 0)
        for t in model.subgraphs[0].tensors:
            if t.name.endswith(b".weight"):
                yield t.name.decode(), model.buffers[t.buffer].data.reshape(t.shape)
        return
    for t in onnx.load_from_string(content).graph.initializer:
        if t.name.endswith(".weight"):
            values = np.moveaxis(onnx.numpy_helper.to_array(t), 1, -1)
            yield t.name, values ^ 128 if values.dtype == np.uint8 else values.astype(np.float32)


def two_of_four(values):
    return values.shape[-1] % 4 == 0 and np.count_nonzero(values.reshape(-1, 4), axis=1).max() == 2


for path in sys.argv[1:]:
    print(*(name.removesuffix(".weight") for name, values in weights(Path(path)) if two_of_four(values)))
