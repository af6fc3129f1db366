"""Writes ONNX files that PyTorch would not, and prints what ONNX Runtime gives.

The first argument is the folder to write to. If more follow, they are files to run
in place of those. Pixels are only divided by 255.
"""

import json
import math
import random
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

rng = np.random.default_rng(0)
random.seed(0)


class Graph:
    """Builds a graph: g.Relu(x) adds a node, and arrays become initializers."""

    def __init__(self, shape, opset=13, dtype=TensorProto.FLOAT):
        self.nodes, self.tensors, self.opset = [], [], opset
        self.input = helper.make_tensor_value_info("x", dtype, shape)

    def name(self, value):
        if isinstance(value, str):
            return value
        name = f"t{len(self.tensors)}"
        self.tensors.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def __getattr__(self, op):
        def add(*inputs, **attributes):
            out = f"v{len(self.nodes)}"
            names = [self.name(value) for value in inputs]
            self.nodes.append(helper.make_node(op, names, [out], **attributes))
            return out

        return add

    def save(self, path, output, **options):
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "g", [self.input], [result], self.tensors)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        onnx.save(model, path, **options)
        return path


def weights(*shape):
    return np.float32(rng.normal(size=shape) / math.sqrt(math.prod(shape[1:])))


def run(path):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options)
    (port,) = session.get_inputs()
    batch, *sides = port.shape
    batch = batch if isinstance(batch, int) else 2
    last = sides[-1] == 3
    pixels = rng.integers(256, size=(4, *(sides if last else sides[1:] + sides[:1])))
    x = pixels if last else pixels.transpose(0, 3, 1, 2)
    x = np.uint8(x) if "uint8" in port.type else np.float32(x / 255)
    logits = [session.run(None, {port.name: p})[0] for p in np.split(x, 4 // batch)]
    return {
        "Path": str(path),
        "Pixels": pixels.ravel().tolist(),
        "Logits": np.ravel(logits).tolist(),
    }


def channels_last(folder):
    g = Graph(["n", 7, 10, 3], dtype=TensorProto.UINT8)
    x = g.Sub(g.Div(g.Cast("x", to=TensorProto.FLOAT), np.float32(127)), weights(3))
    x = g.Transpose(x, perm=[0, 3, 1, 2])
    x = g.Conv(x, weights(4, 3, 2, 4), auto_pad="SAME_LOWER", strides=[2, 1])
    x = g.Relu(g.Add(g.Transpose(x, perm=[0, 2, 3, 1]), weights(4)))
    x = g.Transpose(x, perm=[0, 3, 1, 2])
    x = g.AveragePool(x, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER")
    x = g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1]), [-1, 40])
    x = g.Add(weights(5), g.MatMul(x, weights(40, 5)))
    return g.save(folder / "channels-last.onnx", g.Identity(g.Softmax(x)))


def caffe(folder):
    g = Graph([4, 3, 9, 8], opset=8)
    x = g.LRN(g.Conv("x", weights(6, 3, 3, 3), auto_pad="VALID"), size=3, alpha=0.9)
    x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2], pads=[0, 0, 1, 1])
    x = g.Dropout(g.Reshape(g.Mean(x, g.Relu(x), x), [4, 72]), ratio=0.25)
    x = g.Gemm(x, weights(72, 5), weights(1, 5), alpha=0.5, beta=2.0)
    return g.save(folder / "caffe.onnx", g.LogSoftmax(x))


def newest(folder):
    g = Graph([1, 3, 8, 6], opset=23)
    half = g.Cast(np.float16(weights(6, 3, 1, 1)), to=TensorProto.FLOAT)
    x = g.GroupNormalization(g.Conv("x", half), weights(6), weights(6), num_groups=2)
    x = g.Pad(g.Mish(x), [1, 1], "", [-1], mode="wrap")
    x = g.DepthToSpace(g.SpaceToDepth(g.ThresholdedRelu(x, alpha=0.1), blocksize=2), blocksize=2)
    x = g.Squeeze(g.Add(g.GlobalMaxPool(x), g.ReduceL1(x, [2, 3])))
    x = g.MatMul(x, g.CastLike(np.float64(weights(6, 5)), x))
    options = {"location": "weights/all", "size_threshold": 64}
    (folder / "weights").mkdir()
    return g.save(folder / "newest.onnx", x, save_as_external_data=True, **options)


def quantized(folder):
    g = Graph(["n", 3, 8, 8])
    x = g.Relu(g.Conv("x", weights(8, 3, 3, 3), weights(8), pads=[1] * 4))
    x = g.MaxPool(g.Add(x, g.Conv(x, weights(8, 8, 1, 1))), kernel_shape=[2, 2])
    x = g.Gemm(g.Flatten(g.GlobalAveragePool(x)), weights(8, 5), weights(5))
    path = g.save(folder / "float.onnx", x)

    class Samples(quantization.CalibrationDataReader):
        def __init__(self):
            # These reach further than the images will, so that no logit is clipped.
            samples = rng.random((16, 3, 8, 8)) * 1.5 * rng.random((16, 1, 1, 1))
            self.left = iter([{"x": np.float32(samples)}])

        def get_next(self):
            return next(self.left, None)

    for each in (False, True):
        target = folder / f"quantized-{each}.onnx"
        quantization.quantize_static(path, target, Samples(), per_channel=each)
        yield target


def regroup(count):
    """Returns a random shape of that many elements."""
    sides = [1] * random.randint(1, 4)
    for prime in range(2, count + 1):
        while count % prime == 0:
            sides[random.randrange(len(sides))] *= prime
            count //= prime
    return sides


def random_step(g, x, shape):
    """Adds a random operator that moves or joins values, and returns its result."""
    axis = random.randrange(1, len(shape))
    side = shape[axis]
    some = sorted(random.sample(range(1, len(shape)), random.randint(1, axis)))
    thin = [1 if i in some else s for i, s in enumerate(shape)]

    def resized(to):
        return [*shape[:axis], to, *shape[axis + 1 :]]

    match random.choice("rrrtttsgpcbklm"):
        case "r":
            shape = [1, *regroup(math.prod(shape))]
            return g.Reshape(x, [-1, *shape[1:]]), shape
        case "t":
            order = [0, *random.sample(range(1, len(shape)), len(shape) - 1)]
            return g.Transpose(x, perm=order), [shape[i] for i in order]
        case "s":
            start, step = random.randrange(side), random.choice([-2, -1, 1, 2])
            taken = g.Slice(x, [start], [step * 10**9], [axis], [step])
            return taken, resized(len(range(side)[start::step]))
        case "g":
            places = rng.integers(-side, side, size=3)
            return g.Gather(x, places, axis=axis), resized(3)
        case "p":
            pads = [int(i in some) for i in range(len(shape))]
            padded = g.Pad(x, pads * 2, mode=random.choice(["constant", "edge"]))
            return padded, [s + 2 * p for s, p in zip(shape, pads, strict=True)]
        case "c":
            return g.Concat(x, g.Tanh(x), axis=axis), resized(2 * side)
        case "b":
            reduce = random.choice([g.ReduceMean, g.ReduceMax])
            return g.Sub(reduce(x, axes=some), x), shape
        case "k":
            return random.choice([g.Add, g.Mul])(x, weights(*thin)), shape
        case "l":
            return g.MatMul(x, weights(4, shape[-1]).T), [*shape[:-1], 4]
    return g.Add(g.ReduceMean(x, axes=some), g.ReduceMean(x, axes=[axis])), [
        1 if i == axis and i in some else s for i, s in enumerate(shape)
    ]


def random_graph(path):
    g, x, shape = Graph(["n", 3, 4, 6]), "x", [1, 3, 4, 6]
    for _ in range(8):
        x, shape = random_step(g, x, shape)
    return g.save(path, g.Flatten(x))


into, paths = Path(sys.argv[1]), sys.argv[2:]
if not paths:
    paths = [channels_last(into), caffe(into), newest(into), *quantized(into)]
    paths += [random_graph(into / f"random-{i}.onnx") for i in range(200)]
json.dump([run(path) for path in paths], sys.stdout)
