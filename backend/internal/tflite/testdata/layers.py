"""Runs each layer of some .tflite files on its own in LiteRT, from Pith's inputs.

The argument is a JSON file of probes. For each layer and each set of kernels, this
prints how far the results are from Pith's. It also checks each whole file.
"""

import base64
import json
import sys
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SETTINGS = {
    "xnnpack": OpResolverType.AUTO,
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "reference": OpResolverType.BUILTIN_REF,
}


def load(content, kernels):
    interpreter = Interpreter(model_content=content, num_threads=1, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    return interpreter


def check_whole(content, model):
    for kernels in SETTINGS.values():
        interpreter = load(content, kernels)
        interpreter.invoke()
    (image,) = interpreter.get_input_details()
    (logits,) = interpreter.get_output_details()
    assert image["dtype"] == logits["dtype"] == np.int8
    assert image["shape"][0] == logits["shape"][0] == 1 and len(logits["shape"]) == 2
    ports = {"inputs": ["input"], "outputs": ["logits"]}
    assert interpreter.get_signature_list() == {"serving_default": ports}
    integers = (schema.TensorType.INT8, schema.TensorType.INT32)
    assert all(t.type in integers for t in model.subgraphs[0].tensors)
    assert all(code.customCode is None for code in model.operatorCodes)


def cut(model, operators, inputs, output):
    """Returns a file with only the operators between some tensors and another."""
    needed, kept = {output}, []
    for op in reversed(operators):
        if op.outputs[0] in needed and op.outputs[0] not in inputs:
            kept.insert(0, op)
            needed.update(op.inputs)
    graph = model.subgraphs[0]
    graph.operators, graph.inputs, graph.outputs = kept, inputs, [output]
    model.signatureDefs = None
    builder = flatbuffers.Builder(0)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def gaps(probe):
    content = base64.b64decode(probe["File"])
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    check_whole(content, model)
    tensors, operators = model.subgraphs[0].tensors, model.subgraphs[0].operators
    index = {t.name.decode(): i for i, t in reversed(list(enumerate(tensors)))}

    def pith(name):
        _, h, w, c = tensors[index[name]].shape
        steps = np.int8(probe["Steps"][name]).reshape(-1, 1, c, h, w)
        return steps.transpose(0, 1, 3, 4, 2)

    for layer, names in probe["Inputs"].items():
        inputs = {index[name]: pith(name) for name in names}
        part, want = cut(model, operators, list(inputs), index[layer]), pith(layer)
        for setting, kernels in SETTINGS.items():
            interpreter, got = load(part, kernels), []
            for image in range(len(want)):
                for i, values in inputs.items():
                    interpreter.set_tensor(i, np.ascontiguousarray(values[image]))
                interpreter.invoke()
                got.append(interpreter.get_tensor(index[layer]))
            assert np.shape(got) == want.shape, (probe["Name"], layer)
            gap = np.abs(np.int32(got) - want)
            yield {
                "Probe": probe["Name"],
                "Layer": layer,
                "Setting": setting,
                "Steps": int(gap.max()),
                "Share": float(np.mean(gap > 0)),
            }


probes = json.loads(Path(sys.argv[1]).read_text())
json.dump([gap for probe in probes for gap in gaps(probe)], sys.stdout)
