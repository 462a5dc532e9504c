"""ONNX nets whose layers we do not know, read at a named tensor."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from chessdiff.engines.lc0.int8 import calibrate
from chessdiff.engines.lc0.nets import find_net
from chessdiff.engines.lc0.runtime import EngineNet
from chessdiff.errors import NetError
from tests.engines.reference import random_planes
from tests.fake_nets import field, header, write_random_net

PLANES = random_planes(19, clock=3)
_rng = np.random.default_rng(0)
EMBED, POLICY, VALUE = (_rng.normal(0, 0.2, shape) for shape in [(112, 6), (384, 1858), (384, 1)])


def attention_model(*, heads=True, batch="batch", dtype=np.float32, planes=112):
    """One layer of self-attention over the squares, with tensors of each shape that a trunk may have."""
    arrays = {"embed": EMBED.astype(dtype), "policy": POLICY.astype(dtype), "value": VALUE.astype(dtype)}
    shapes = {"tokens": [-1, 64, 112], "rows": [-1, 6], "board": [-1, 6, 8, 8], "flat": [-1, 384]}
    arrays |= {f"{name}_shape": np.array(shape, np.int64) for name, shape in shapes.items()}
    node = helper.make_node
    nodes = [
        node("Transpose", ["/input/planes"], ["last"], perm=[0, 2, 3, 1]),
        node("Reshape", ["last", "tokens_shape"], ["planes"]),
        node("MatMul", ["planes", "embed"], ["embedded"]),
        node("Transpose", ["embedded"], ["keys"], perm=[0, 2, 1]),
        node("MatMul", ["embedded", "keys"], ["scores"]),
        node("Softmax", ["scores"], ["attention"], axis=2),
        node("MatMul", ["attention", "embedded"], ["trunk"]),
        node("Reshape", ["trunk", "rows_shape"], ["/encoder0/ln2"]),
        node("Transpose", ["trunk"], ["first"], perm=[0, 2, 1]),
        node("Reshape", ["first", "board_shape"], ["board"]),
        node("Reshape", ["trunk", "flat_shape"], ["flat"]),
        node("MatMul", ["flat", "policy"], ["/output/policy"]),
        node("MatMul", ["flat", "value"], ["raw"]),
        node("Tanh", ["raw"], ["/output/value"]),
    ]
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    outputs = ["/output/policy", "/output/value"] if heads else ["flat"]
    graph = helper.make_graph(
        nodes,
        "attention",
        [helper.make_tensor_value_info("/input/planes", kind, [batch, planes, 8, 8])],
        [helper.make_tensor_value_info(name, kind, None) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def expected_trunk():
    embedded = PLANES.reshape(-1, 112, 64).transpose(0, 2, 1) @ EMBED
    odds = np.exp(embedded @ embedded.transpose(0, 2, 1))
    return odds / odds.sum(axis=2, keepdims=True) @ embedded


def saved(tmp_path, model):
    onnx.save(model, tmp_path / "attention.onnx")
    return find_net("attention", folder=tmp_path)


@pytest.mark.parametrize("tensor", ["/encoder0/ln2", "trunk", "board"])
def test_each_layout_comes_out_by_square(tmp_path, tensor):
    output = EngineNet(saved(tmp_path, attention_model()), output=tensor).run(PLANES)
    flat = expected_trunk().reshape(-1, 384)
    np.testing.assert_allclose(output.trunk, expected_trunk(), atol=1e-4)
    np.testing.assert_allclose(output.policy, flat @ POLICY, atol=1e-3)
    np.testing.assert_allclose(output.value, np.tanh(flat @ VALUE)[:, 0], atol=1e-3)
    assert output.wdl is None


def test_a_flat_tensor_and_no_heads(tmp_path):
    output = EngineNet(saved(tmp_path, attention_model(heads=False)), output="flat").run(PLANES)
    np.testing.assert_allclose(output.trunk, expected_trunk().reshape(-1, 1, 384), atol=1e-4)
    assert (output.policy, output.value, output.wdl) == (None, None, None)


@pytest.mark.parametrize("settings", [{"batch": 1}, {"batch": 64}, {"dtype": np.float16}])
def test_a_fixed_batch_or_half_precision(tmp_path, settings):
    output = EngineNet(saved(tmp_path, attention_model(**settings)), output="/encoder0/ln2").run(PLANES)
    np.testing.assert_allclose(output.trunk, expected_trunk(), atol=0.02)


def test_a_model_inside_a_weights_file(tmp_path):
    content = header(structure=5) + field(11, field(1, attention_model().SerializeToString()))
    (tmp_path / "wrapped.pb").write_bytes(content)
    output = EngineNet(find_net("wrapped", folder=tmp_path), output="trunk").run(PLANES)
    np.testing.assert_allclose(output.trunk, expected_trunk(), atol=1e-4)


def test_it_runs_only_in_fp32(tmp_path):
    file = saved(tmp_path, attention_model())
    assert calibrate(file, PLANES) is None
    with pytest.raises(NetError, match="only in fp32"):
        EngineNet(file, output="trunk", int8={"stem": 0.1})


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (None, "name its output tensor"),
        ("/encoder9/ln2", "nearest names are /encoder0/ln2"),
        ("keys", "none of"),
    ],
)
def test_a_missing_or_unusable_tensor_is_explained(tmp_path, tensor, message):
    with pytest.raises(NetError, match=message):
        EngineNet(saved(tmp_path, attention_model()), output=tensor)


def test_other_input_planes_are_refused(tmp_path):
    with pytest.raises(NetError, match=r"must take \[batch, 112, 8, 8\]"):
        EngineNet(saved(tmp_path, attention_model(planes=18)), output="trunk")


def test_weights_in_another_file_are_refused(tmp_path):
    model = attention_model()
    model.graph.initializer[0].data_location = TensorProto.EXTERNAL
    (tmp_path / "split.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(NetError, match="separate file"):
        EngineNet(find_net("split", folder=tmp_path), output="trunk")


def test_an_unknown_operator_is_named(tmp_path):
    model = attention_model()
    model.graph.node[5].op_type = "Smolgen"
    with pytest.raises(NetError, match="Smolgen"):
        EngineNet(saved(tmp_path, model), output="trunk")


def test_a_weights_file_has_no_named_tensors(tmp_path):
    with pytest.raises(NetError, match="not an ONNX net"):
        EngineNet(find_net(str(write_random_net(tmp_path / "net.pb.gz"))), output="trunk")
