"""Every kind of lc0 weights file, as small random nets, against a slow computation of our own."""

import gzip

import chess
import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

from chessdiff.encoding.policy import policy_index
from chessdiff.engines.lc0.int8 import calibrate
from chessdiff.engines.lc0.loading import load_weights
from chessdiff.engines.lc0.nets import find_net
from chessdiff.engines.lc0.runtime import EngineNet
from chessdiff.errors import NetError
from tests.engines.reference import random_planes, relative_error
from tests.fake_nets import field, header, net_bytes, random_layers, write_random_net

PLANES = random_planes(5)
VARIANTS = {
    "usual": {},
    "plain tower": {"se": False, "blocks": 2},
    "dense policy": {"dense_policy": True},
    "scalar value": {"wdl": False},
    "oldest": {"se": False, "dense_policy": True, "wdl": False, "gammas": False},
    "no blocks": {"blocks": 0},
    "odd width": {"channels": 7, "blocks": 3},
}
# Some moves, and the plane on which a convolutional head has each.
PLANE_OF = {"e2e4": 1, "a1h8": 13, "h3a3": 48, "g1h3": 56, "g1f3": 63, "b7a8r": 64, "b7b8b": 68, "b7c8q": 72}


def by_hand(layers, planes):
    """The trunk, the policy head's raw output and the value, in float64 and with no norm folded."""

    def conv(x, stored):
        side = stored[1].shape[-1]
        padded = np.pad(x, [(0, 0), (0, 0), (side // 2,) * 2, (side // 2,) * 2])
        x = np.einsum("nirfhw,oihw->nrfo", sliding_window_view(padded, (side, side), (2, 3)), stored[1])
        x = x + stored.get(2, 0)
        if 3 in stored:
            x = (x - stored[3]) / np.sqrt(stored[4] + 1e-5) * stored.get(5, 1) + stored.get(6, 0)
        return x.transpose(0, 3, 1, 2)

    def dense(x, weight, bias):
        return x.reshape(len(x), -1) @ weight.T + bias

    x = conv(planes.astype(float), layers[1]).clip(0)
    for block in layers[2]:
        y = conv(conv(x, block[1]).clip(0), block[2])
        if se := block.get(3):
            both = dense(dense(y.mean(axis=(2, 3)), se[1], se[2]).clip(0), se[3], se[4])
            gate, offset = np.split(both[:, :, None, None], 2, axis=1)
            y = y / (1 + np.exp(-gate)) + offset
        x = (x + y).clip(0)
    if 11 in layers:
        policy = conv(conv(x, layers[11]).clip(0), layers[3]).reshape(len(x), 80, 64)
    else:
        policy = dense(conv(x, layers[3]).clip(0), layers[4], layers[5])
    raw = dense(dense(conv(x, layers[6]).clip(0), layers[7], layers[8]).clip(0), layers[9], layers[10])
    value = np.tanh(raw[:, 0]) if raw.shape[1] == 1 else np.exp(raw) @ [1, 0, -1] / np.exp(raw).sum(axis=1)
    return x.reshape(len(x), -1, 64).transpose(0, 2, 1), policy, value


def assert_as_by_hand(layers, trunk, policy, value, tolerance=1e-4):
    expected_trunk, expected_policy, expected_value = by_hand(layers, PLANES)
    if expected_policy.ndim == 3:
        moves = [chess.Move.from_uci(uci) for uci in PLANE_OF]
        policy = policy[:, [policy_index(m.from_square, m.to_square, m.promotion or 0, False) for m in moves]]
        expected_policy = expected_policy[:, list(PLANE_OF.values()), [move.from_square for move in moves]]
    for found, expected in ((trunk, expected_trunk), (policy, expected_policy), (value, expected_value)):
        np.testing.assert_allclose(found, expected, atol=tolerance)


def saved(tmp_path, content):
    (tmp_path / "net.pb.gz").write_bytes(gzip.compress(content, 1))
    return find_net(str(tmp_path / "net.pb.gz"))


def run(file):
    output = EngineNet(file).run(PLANES)
    return output.trunk, output.policy, output.value


@pytest.fixture(params=VARIANTS)
def variant(request, tmp_path):
    layers = random_layers(**VARIANTS[request.param])
    return layers, saved(tmp_path, net_bytes(layers, "float32"))


def test_onnxruntime_computes_each_variant(variant):
    layers, file = variant
    assert_as_by_hand(layers, *run(file))


def test_pytorch_computes_each_variant(variant):
    torch = pytest.importorskip("torch")
    from chessdiff.model.lc0 import Lc0Net

    layers, file = variant
    outputs = Lc0Net.from_file(file)(torch.tensor(PLANES).float())
    assert_as_by_hand(layers, *(output.detach().numpy() for output in outputs))


def test_int8_approximates_each_variant(variant):
    _, file = variant
    exact = EngineNet(file).run(PLANES)
    rounded = EngineNet(file, int8=calibrate(file, random_planes(32, seed=1))).run(PLANES)
    assert 0 < relative_error(rounded.trunk, exact.trunk) < 0.03
    assert relative_error(rounded.policy, exact.policy) < 0.04
    np.testing.assert_allclose(rounded.value, exact.value, atol=0.03)


@pytest.mark.parametrize(
    ("encoding", "tolerance"), [("linear16", 2e-3), ("float16", 1e-2), ("bfloat16", 5e-2)]
)
def test_layer_encodings(tmp_path, encoding, tolerance):
    file = find_net(str(write_random_net(tmp_path / "net.pb", encoding=encoding)))
    assert_as_by_hand(random_layers(), *run(file), tolerance)


def test_the_oldest_files_state_no_format(tmp_path):
    layers = random_layers(**VARIANTS["oldest"])
    content = net_bytes(layers, "float32", input=0, structure=0, policy=0, value=0)
    assert_as_by_hand(layers, *run(saved(tmp_path, content)))


def named_as_lc0_does(weights, operator="Relu"):
    """The tensors of `lc0 leela2onnx`, which are all that we read of an export, and one node."""
    convs = {"/inputconv": weights.stem, "/policy/conv": weights.policy[0], "/value/conv": weights.value[0]}
    convs |= {"/block0/conv1": weights.blocks[0].conv1, "/block0/conv2": weights.blocks[0].conv2}
    arrays = {
        "/policy/dense/matmul/w": weights.policy[1].weight.T,
        "/output/policy/w": weights.policy[1].bias,
    }
    for name, layer in convs.items():
        arrays |= {f"{name}/w/kernel": layer.weight, f"{name}/w/bias": layer.bias}
    for name, layer in (("/value/dense1", weights.value[1]), ("/value/dense2", weights.value[2])):
        arrays |= {f"{name}/matmul/w": layer.weight.T, f"{name}/add/w": layer.bias}
    tensors = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = helper.make_graph([helper.make_node(operator, ["x"], ["y"])], "lc0", [], [], tensors)
    return onnx.ModelProto(graph=graph).SerializeToString()


@pytest.mark.parametrize("embedded", [False, True])
def test_an_export_with_a_plain_tower_and_a_dense_policy(tmp_path, embedded):
    layers = random_layers(**VARIANTS["oldest"])
    export = named_as_lc0_does(load_weights(saved(tmp_path, net_bytes(layers, "float32"))))
    content = header(structure=5) + field(11, field(1, export)) if embedded else export
    assert_as_by_hand(layers, *run(saved(tmp_path, content)))


def test_an_export_with_another_activation_is_not_taken_for_relu(tmp_path):
    weights = load_weights(saved(tmp_path, net_bytes(random_layers(**VARIANTS["oldest"]))))
    with pytest.raises(NetError, match=r"Softplus.*name its output tensor"):
        EngineNet(saved(tmp_path, named_as_lc0_does(weights, "Softplus")))


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"structure": 6}, "attention body.*leela2onnx"),
        ({"structure": 7}, "attention body"),
        ({"structure": 134}, "attention body"),
        ({"structure": 9}, "network structure 9"),
        ({"policy": 3}, "attention policy head"),
        ({"value": 3}, "value head 3"),
        ({"activation": 1}, "Mish"),
        ({"input": 5}, "input format 5"),
        ({"encoding": 9}, "layer encoding 9"),
    ],
)
def test_what_is_unsupported_is_refused_by_name(tmp_path, settings, named):
    file = find_net(str(write_random_net(tmp_path / "odd.pb.gz", **settings)))
    with pytest.raises(NetError, match=f"odd.pb.gz: .*{named}"):
        EngineNet(file)


def altered(changes):
    return net_bytes(random_layers() | changes, "float32")


DAMAGE = {
    "cut short": net_bytes(random_layers())[:-100],
    "no weights": header(),
    "neither an lc0 weights file": b"<html>Not Found</html>",
    "neither": b"",
    "text format": b"2\n0.1 0.2\n",
    "attention body": net_bytes(random_layers()) + field(10, field(27, b"")),
    "input format 4": header(input=4, structure=5) + field(11, field(1, b"model")),
    "cannot be a 3×3 convolution": altered({1: {1: np.ones(100)}}),
    "has 3 biases": altered({1: {1: np.ones((8, 112, 3, 3)), 2: np.ones(3)}}),
    "cannot be a dense layer": altered({7: np.ones(9)}),
    "value head has weights of shape": altered({7: np.ones((8, 128))}),
    "not finite": altered({8: np.full(8, np.nan)}),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, cause):
    with pytest.raises(NetError, match=f"net.pb.gz: .*{cause}"):
        EngineNet(saved(tmp_path, DAMAGE[cause]))
