"""Runs each layer of some QDQ files on its own in ONNX Runtime, from Pith's inputs.

The argument is a JSON file of probes. For each layer, with ONNX Runtime's fused
kernels and without them, this prints how far the results are from Pith's.
"""

import base64
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

SETTINGS = {"fused": ort.GraphOptimizationLevel.ORT_ENABLE_ALL, "plain": ort.GraphOptimizationLevel.ORT_DISABLE_ALL}


def gaps(probe):
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(base64.b64decode(probe["File"])))
    extractor = onnx.utils.Extractor(model)
    # A value's integers are what its DequantizeLinear reads.
    integers = {node.output[0].removesuffix(".dq"): node.input[0] for node in model.graph.node if node.input}
    shapes = {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim[1:]] for v in model.graph.value_info}

    def pith(name):
        return np.uint8(np.array(probe["Steps"][name]) + 128).reshape(-1, *shapes[integers[name]])

    for layer, names in probe["Inputs"].items():
        inputs = {integers[name]: pith(name) for name in names}
        part = extractor.extract_model(list(inputs), [integers[layer]]).SerializeToString()
        for setting, level in SETTINGS.items():
            options = ort.SessionOptions()
            options.intra_op_num_threads, options.graph_optimization_level = 1, level
            (got,) = ort.InferenceSession(part, options, ["CPUExecutionProvider"]).run(None, inputs)
            gap = np.abs(np.int32(got) - pith(layer))
            steps, share = int(gap.max()), float(np.mean(gap > 0))
            yield {"Probe": probe["Name"], "Layer": layer, "Setting": setting, "Steps": steps, "Share": share}


probes = json.loads(Path(sys.argv[1]).read_text())
json.dump([gap for probe in probes for gap in gaps(probe)], sys.stdout)
