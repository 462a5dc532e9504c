"""Bundles that were altered, or made to reach outside their folder. Every file here is the test's own."""

import hashlib
import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from chessdiff import Rater
from chessdiff._runtime import sessions
from chessdiff.bundle import MANIFEST, Bundle
from chessdiff.engines.lc0.nets import find_net
from chessdiff.engines.lc0.runtime import EngineNet
from chessdiff.errors import BundleError, NetError
from tests.fake_nets import field
from tests.fixtures.make import FIXTURES, points

KINDS = ["neural", "boosting", "generator"]


def copied(tmp_path, fixture="neural/1"):
    return shutil.copytree(FIXTURES / fixture / "bundle", tmp_path / "bundle")


def edit(folder, path, value):
    """Set one value of the manifest, as a text editor would."""
    part = manifest = json.loads((folder / MANIFEST).read_text())
    *parents, last = path.split(".")
    for key in parents:
        part = part[key]
    part[last] = value
    (folder / MANIFEST).write_text(json.dumps(manifest))


def holding(tmp_path, content, file="model.onnx", kind="neural"):
    return Bundle.write(
        tmp_path / "b", {file: content}, kind=kind, name="b", model={}, training={}, scores={}
    )


def graph(*nodes, **parts):
    output = helper.make_tensor_value_info("y", TensorProto.UINT8, [4])
    return helper.make_graph(nodes, "graph", [], [output], **parts)


def model(body, **parts):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("mine", 1)]
    return helper.make_model(body, opset_imports=opsets, ir_version=8, **parts).SerializeToString()


def function(*nodes):
    return helper.make_function("mine", "Own", [], ["y"], nodes, [helper.make_opsetid("", 17)])


OUTSIDE = TensorProto(name="x", data_type=TensorProto.UINT8, dims=[4], data_location=TensorProto.EXTERNAL)
OUTSIDE.external_data.add(key="location", value="private.txt")
INSIDE = numpy_helper.from_array(np.arange(4, dtype=np.uint8), "x")
COPY, OWN = helper.make_node("Identity", ["x"], ["y"]), helper.make_node("Own", [], ["y"], domain="mine")


def places(tensor):
    """A model for each place where one can hold a tensor."""
    constant = helper.make_node("Constant", [], ["y"], value=tensor)
    sparse = helper.make_sparse_tensor(tensor, numpy_helper.from_array(np.arange(4)), [4])
    branch = helper.make_node("If", ["c"], ["y"], then_branch=graph(COPY), else_branch=graph(constant))
    plain = model(graph(COPY, initializer=[tensor]))
    return {
        "initializer": plain,
        "constant": model(graph(constant)),
        "sparse": model(graph(COPY, sparse_initializer=[sparse])),
        "branch": model(graph(branch)),
        "function": model(graph(OWN), functions=[function(constant)]),
        "second graph, which protobuf merges": model(graph(COPY)) + plain,
        "after a group, which protobuf skips": b"\x7b\x08\x01\x7c" + plain,
    }


@pytest.mark.parametrize("place", places(INSIDE))
@pytest.mark.parametrize("file", ["model.onnx", "fold.txt"])
def test_a_graph_cannot_read_another_file(tmp_path, place, file):
    assert holding(tmp_path, places(INSIDE)[place], file).read(file)
    with pytest.raises(BundleError, match=f"{file}: weights in a separate file"):
        holding(tmp_path, places(OUTSIDE)[place], file).read(file)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (places(OUTSIDE)["constant"], "separate file"),
        (model(graph(OWN)), "'Own' of 'mine' needs code"),
        (model(graph(helper.make_node("EPContext", [], ["y"], domain="com.microsoft"))), "'EPContext'"),
        (b"\x14\0\0\0ORTM and so on", "not a whole ONNX model"),
        (places(INSIDE)["constant"][:-3], "not a whole ONNX model"),
        (field(7, b"\x0f"), "not a whole ONNX model"),
    ],
    ids=["external data", "custom operator", "compiled code", "onnxruntime's format", "cut", "malformed"],
)
def test_no_kind_of_bundle_hands_over_such_a_graph(tmp_path, kind, content, cause):
    with pytest.raises(BundleError, match=f"model.onnx: .*{cause}"):
        holding(tmp_path, content, kind=kind).read("model.onnx")


def test_the_check_follows_every_field_that_onnx_has_for_a_node_or_a_tensor():
    names = {"TrainingInfoProto": "training", "SparseTensorProto": "sparse"}
    names |= {f"{kind.title()}Proto": kind for kind in ("model", "function", "graph", "node", "attribute")}
    names["TensorProto"] = "tensor"
    for name, kind in names.items():
        fields = [one for one in getattr(onnx, name).DESCRIPTOR.fields if one.message_type]
        held = {one.number: names[one.message_type.name] for one in fields if one.message_type.name in names}
        assert sessions._HOLDS[kind] == held


def test_the_check_does_not_import_onnx():
    program = "import sys, chessdiff; chessdiff.Rater.load('lite'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "chessdiff._runtime.sessions" in loaded
    assert not loaded & {"onnx", "google.protobuf"}


def test_a_net_cannot_read_another_file_either(tmp_path):
    (tmp_path / "net.onnx").write_bytes(places(OUTSIDE)["branch"])
    with pytest.raises(NetError, match=r"net\.onnx: weights in a separate file"):
        EngineNet(find_net("net", folder=tmp_path), output="y")


@pytest.mark.parametrize(
    ("fixture", "file"), [("neural/1", "model.onnx"), ("neural/1", MANIFEST), ("boosting/1", "rating.txt")]
)
def test_a_link_cannot_lead_out(tmp_path, fixture, file):
    folder = copied(tmp_path, fixture)
    (folder / file).symlink_to((folder / file).rename(tmp_path / file))
    with pytest.raises(BundleError, match=f"{file} is a link that leads out"):
        points(folder)


@pytest.mark.parametrize("file", ["rating.txt", "error.txt", "fold-2.onnx", MANIFEST])
def test_each_cut_off_file_of_a_boosting_bundle_is_named(tmp_path, file):
    path = copied(tmp_path, "boosting/1") / file
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(BundleError, match=f"{path} is (cut short|damaged)"):
        points(path.parent)


def test_a_net_may_be_named_by_its_path(tmp_path):
    folder = copied(tmp_path)
    expected = points(folder)
    edit(
        folder, "model.recipe.nets.random.source", shutil.copy(FIXTURES / "random.pb.gz", f"{tmp_path}/a.gz")
    )
    assert points(folder) == expected


@pytest.mark.parametrize("sha256", [None, "", 7])
def test_but_only_with_its_hash(tmp_path, sha256):
    edit(folder := copied(tmp_path), "model.recipe.nets.random.sha256", sha256)
    with pytest.raises(BundleError, match=r"manifest\.json .*'random' needs .* a SHA-256"):
        Rater.load(folder, nets=FIXTURES, download=False)


def test_nothing_is_told_of_a_file_that_is_no_net(tmp_path):
    (private := tmp_path / "private.txt").write_bytes(b"1234")
    edit(folder := copied(tmp_path), "model.recipe.nets.random.source", str(private))
    with pytest.raises(NetError, match=r"private\.txt is not the expected net") as refusal:
        points(folder)
    assert hashlib.sha256(b"1234").hexdigest() not in str(refusal.value)
    assert "Delete" not in str(refusal.value)


@pytest.mark.parametrize("source", ["~no-such-user/net", "x" * 5000, "a\0b"], ids=["user", "long", "null"])
def test_a_net_that_no_file_could_be_is_just_missing(tmp_path, source):
    edit(folder := copied(tmp_path), "model.recipe.nets.random.source", source)
    with pytest.raises(NetError, match="there is no net"):
        points(folder)


@pytest.mark.parametrize(
    ("path", "value", "named"),
    [
        ("model.normalisation.mean", 1500, "model.normalisation"),
        ("model.recipe.view.final_position", True, "model.recipe"),
        ("model.novelty", 1, "model.novelty"),
        ("files", ["model.onnx"], "files"),
        ("model", None, "model"),
        ("kind", [], "kind"),
        ("training.splits", 3, "training.splits"),
    ],
)
def test_an_altered_manifest_is_named(tmp_path, path, value, named):
    edit(folder := copied(tmp_path, "neural/1-checksums"), path, value)
    with pytest.raises(BundleError, match=f"{folder / MANIFEST} is damaged or altered: .*{named}"):
        Bundle.open(folder)


def test_what_is_for_people_may_be_edited(tmp_path):
    folder = copied(tmp_path, "neural/1-checksums")
    edit(folder, "name", "renamed")
    edit(folder, "scores.test", {"mse": 1})
    assert Bundle.open(folder).label.startswith("renamed@")
