"""The GPU path, against a stand-in for onnxruntime's CUDA build that computes on the CPU."""

import os

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

from chessdiff import Rater
from chessdiff._runtime.sessions import onnxruntime
from chessdiff.cli.main import app
from chessdiff.data.cache import Cache
from chessdiff.data.labels import read_labelled
from chessdiff.engines.lc0 import runtime
from chessdiff.engines.lc0.int8 import calibrate
from chessdiff.engines.lc0.nets import find_net
from chessdiff.engines.lc0.runtime import EngineNet
from chessdiff.errors import SettingError
from chessdiff.features.calibration import make_recipe
from tests.engines.reference import random_planes, relative_error
from tests.fake_nets import write_random_net
from tests.support import LEGAL_FEN, LEGAL_MOVES, ROOT, random_puzzles, shared

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
LEGAL = ["--fen", LEGAL_FEN, "--moves", LEGAL_MOVES]


@pytest.fixture
def gpu(monkeypatch):
    class Pretender(onnxruntime.InferenceSession):
        opened, fault = [], None

        def __init__(self, model, options, providers, **settings):
            self.model, self.on_gpu = model, providers != [CPU] and providers[0][0] == CUDA
            if self.fault == "no driver":
                raise RuntimeError("CUDA failure 35")
            super().__init__(model, options, [CPU], **settings)
            self.opened.append(self)

        def get_providers(self):
            return [CUDA, CPU] if self.on_gpu and self.fault != "no libraries" else [CPU]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Pretender)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)
    monkeypatch.setattr(runtime, "GPU_CHUNK", 24)
    return Pretender


@pytest.mark.parametrize("command", ["rate", "explain"])
def test_a_build_without_cuda_says_what_to_install(monkeypatch, command):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    result = CliRunner().invoke(app, [command, *LEGAL, "--device=cuda"], catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "pip install 'onnxruntime-gpu" in result.stderr


def test_an_unknown_device_is_refused():
    with pytest.raises(SettingError, match="cpu or cuda, not 'gpu'"):
        Rater.load(device="gpu")


@pytest.mark.parametrize("fault", ["no driver", "no libraries"])
def test_the_cpu_never_stands_in(gpu, tmp_path, fault):
    gpu.fault = fault
    with pytest.raises(SettingError, match="CUDA did not start"):
        Rater.load(device="cuda")
    with pytest.raises(SettingError, match="CUDA did not start"):
        EngineNet(find_net(str(write_random_net(tmp_path / "net.pb.gz"))), device="cuda")


def test_every_graph_of_best_goes_to_the_gpu_and_rates_alike(gpu):
    puzzles = random_puzzles(10)
    ratings = Rater.load("best", nets=shared("nets"), device="cuda").rate(puzzles)
    assert len(gpu.opened) > 1
    assert all(session.on_gpu and not session._enable_fallback for session in gpu.opened)
    expected = Rater.load("best", nets=shared("nets")).rate(puzzles)
    np.testing.assert_allclose([one.rating for one in ratings], [one.rating for one in expected], atol=1)


@pytest.mark.parametrize("dense_policy", [False, True])
def test_an_int8_trunk_keeps_its_numbers_in_operators_that_cuda_has(gpu, tmp_path, dense_policy):
    file = find_net(str(write_random_net(tmp_path / "net.pb.gz", blocks=2, dense_policy=dense_policy)))
    planes = random_planes(30)
    scales = calibrate(file, planes)
    fp32, int8, floats = (
        EngineNet(file, **settings).run(planes)
        for settings in ({}, {"int8": scales}, {"int8": scales, "device": "cuda"})
    )
    for name in ("trunk", "policy", "wdl"):
        expected = getattr(int8, name)
        assert (
            relative_error(getattr(floats, name), expected)
            < relative_error(getattr(fp32, name), expected) / 10
        )
    graph = onnx.load_from_string(gpu.opened[-1].model).graph
    assert {node.domain for node in graph.node} == {""}
    assert not [node.op_type for node in graph.node if "Linear" in node.op_type or "Integer" in node.op_type]


def test_the_cache_runs_its_trunks_on_the_gpu(gpu, tmp_path):
    recipe = make_recipe([f"trunk_squares/1:{write_random_net(tmp_path / 'net.pb.gz')}"])
    cache = Cache(folder=tmp_path, device="cuda")
    cache.build(lambda: read_labelled(ROOT / "examples/generated.csv", limit=8), lambda _: recipe, [])
    assert gpu.opened[-1].on_gpu


def test_a_fork_is_refused_in_words(gpu, monkeypatch):
    rater = Rater.load(device="cuda")
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(SettingError, match="does not survive a fork"):
        rater.rate(random_puzzles(1))
