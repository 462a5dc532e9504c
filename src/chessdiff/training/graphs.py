"""Work on exported ONNX graphs: store them in less space, and average several."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper


def compacted(content: bytes) -> bytes:
    """The same graph, with each large tensor stored in float16 if that changes none of its numbers."""
    model = onnx.load_from_string(content)
    casts = []
    for tensor in model.graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.size > 1000 and np.abs(values).max() < 1000:
            half = values.astype(np.float16)
            if np.array_equal(half, values):
                tensor.CopyFrom(numpy_helper.from_array(half, f"{name}/half"))
                casts.append(helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *model.graph.node]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return bytes(model.SerializeToString())


def summed(contents: Sequence[bytes], weights: Sequence[dict[str, float]]) -> bytes:
    """One graph whose outputs are weighted sums of the given graphs'. Inputs of the same name are shared.

    `weights` has, for each graph, the weight of each output that is kept. Embeddings are put end to end.
    """
    models = [onnx.load_from_string(content) for content in contents]
    inputs = {value.name: value for model in models for value in model.graph.input}
    outputs = [value for value in models[0].graph.output if value.name in weights[0]]
    graph = helper.make_graph([], "ensemble", list(inputs.values()), outputs)
    for n, (model, weight_of) in enumerate(zip(models, weights, strict=True)):
        member = onnx.compose.add_prefix_graph(model.graph, f"{n}/")
        for value in model.graph.input:
            graph.node.append(helper.make_node("Identity", [value.name], [f"{n}/{value.name}"]))
        graph.initializer.extend(member.initializer)
        graph.node.extend(member.node)
        for name, weight in weight_of.items():
            factor = numpy_helper.from_array(np.array(weight, np.float32), f"{n}/{name}/weight")
            graph.initializer.append(factor)
            graph.node.append(helper.make_node("Mul", [f"{n}/{name}", factor.name], [f"{n}/{name}/share"]))
    for name in weights[0]:
        graph.node.append(helper.make_node("Sum", [f"{n}/{name}/share" for n in range(len(models))], [name]))
    if all("embedding" in [value.name for value in model.graph.output] for model in models):
        parts = [f"{n}/embedding" for n in range(len(models))]
        graph.node.append(helper.make_node("Concat", parts, ["embedding"], axis=1))
        graph.output.append(helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, [None, None]))
    merged = helper.make_model(graph, opset_imports=models[0].opset_import, ir_version=models[0].ir_version)
    return bytes(merged.SerializeToString())
