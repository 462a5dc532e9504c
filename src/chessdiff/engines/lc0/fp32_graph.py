"""An lc0 net's weights as an fp32 ONNX graph."""

import numpy as np

from chessdiff.encoding.policy import POLICY_ORIGINS, POLICY_PLANES
from chessdiff.engines.lc0.graph_writer import PLANES, TYPES, GraphWriter
from chessdiff.engines.lc0.weights import Layer, Weights


def fp32_graph(weights: Weights, boards: int, *, taps: bool = False) -> bytes:
    """A model that gives `trunk` [boards, 64, C], `policy` [boards, 1858], and `wdl` or `value`.

    With `taps` it gives instead each activation [boards, width, 8, 8] that int8 rounds, by its scale's name.
    """
    graph = GraphWriter(boards)
    tapped = {}

    def conv(flow: str, layer: Layer, name: str, *, relu: bool = True) -> str:
        flow = graph.op("Conv", flow, layer.weight, layer.bias, pads=layer.pads)
        tapped[name] = graph.op("Relu", flow) if relu else flow
        return tapped[name]

    trunk = conv(graph.op("Cast", PLANES, to=TYPES["float32"]), weights.stem, "stem")
    for number, block in enumerate(weights.blocks):
        flow = conv(trunk, block.conv1, f"block{number}.conv1")
        flow = conv(flow, block.conv2, f"block{number}.conv2", relu=False)
        if block.se:
            mean = graph.op("Flatten", graph.op("GlobalAveragePool", flow))
            gate, offset = (graph.reshape(part, boards, -1, 1, 1) for part in excite(graph, mean, block.se))
            flow = graph.op("Add", graph.op("Mul", flow, gate), offset)
        trunk = tapped[f"block{number}"] = graph.op("Relu", graph.op("Add", flow, trunk))

    policy = conv(trunk, weights.policy[0], "policy.conv1")
    if weights.has_dense_policy:
        policy = graph.dense(graph.op("Flatten", policy), weights.policy[1])
    else:
        planes = graph.op("Flatten", conv(policy, weights.policy[1], "policy.conv2", relu=False))
        policy = graph.op("Gather", planes, (64 * POLICY_PLANES + POLICY_ORIGINS).astype(np.int64), axis=1)
    value = graph.dense(graph.op("Flatten", conv(trunk, weights.value[0], "value.conv")), weights.value[1])
    trunk = graph.op("Transpose", graph.reshape(trunk, boards, -1, 64), perm=[0, 2, 1])
    outputs = {"trunk": trunk, "policy": policy, **value_output(graph, value, weights)}
    return graph.model(tapped if taps else outputs)


def excite(graph: GraphWriter, mean: str, se: tuple[Layer, Layer]) -> tuple[str, str]:
    """An SE unit's gate and offset, each [boards, C], from the mean over the squares."""
    first, second = se
    hidden = graph.op("Relu", graph.dense(mean, first))
    gate, offset = map(Layer, np.split(second.weight, 2), np.split(second.bias, 2))
    return graph.op("Sigmoid", graph.dense(hidden, gate)), graph.dense(hidden, offset)


def value_output(graph: GraphWriter, hidden: str, weights: Weights) -> dict[str, str]:
    """The end of the value head, from what its first dense layer gives."""
    logits = graph.dense(graph.op("Relu", hidden), weights.value[2])
    return {"wdl": graph.op("Softmax", logits)} if weights.has_wdl else {"value": graph.op("Tanh", logits)}
