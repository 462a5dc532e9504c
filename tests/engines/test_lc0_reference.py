"""Real nets in both runtimes, against what lc0 itself computes."""

import numpy as np
import pytest

from chessdiff.engines.lc0.int8 import calibrate
from chessdiff.engines.lc0.nets import PUBLISHED
from chessdiff.engines.lc0.runtime import EngineNet
from tests.engines.reference import (
    legal_probabilities,
    real_net,
    reference_cases,
    reference_planes,
    relative_error,
)
from tests.support import shared

NETS = ["maia-1100", "maia-1500", "maia-1900", "maia-2200", "evilgyal-6", "meangirl-8", "tinygyal-8"]
NETS += ["badgyal-3", "maia-1500.onnx"]


def assert_as_lc0(name, policy, value, wdl=None):
    tolerance = 2e-3 if name == "badgyal-3" else 1e-4
    assert len(policy) == len(value) == len(reference_cases()) == 48
    for number, case in enumerate(reference_cases()):
        expected = case["results"][name]
        chances = [expected["policy"][move] for move in case["policy_index"]]
        assert legal_probabilities(policy[number], case) == pytest.approx(chances, abs=tolerance), case[
            "name"
        ]
        assert value[number] == pytest.approx(expected["q"], abs=tolerance), case["name"]
        if wdl is not None:
            assert wdl[number] == pytest.approx(expected["wdl"], abs=tolerance), case["name"]


def test_every_net_in_the_reference_is_checked():
    assert set(reference_cases()[0]["results"]) <= set(NETS)


@pytest.mark.parametrize("net", NETS)
def test_onnxruntime_agrees_with_lc0(net):
    file = real_net(net)
    output = EngineNet(file).run(reference_planes())
    assert (output.wdl is not None) == net.startswith("maia")
    assert_as_lc0(file.name, output.policy, output.value, output.wdl)


@pytest.mark.parametrize("net", NETS)
def test_pytorch_agrees_with_lc0(net):
    torch = pytest.importorskip("torch")
    from chessdiff.model.lc0 import Lc0Net

    file = real_net(net)
    with torch.no_grad():
        _, policy, value = Lc0Net.from_file(file)(torch.tensor(reference_planes()).float())
    assert_as_lc0(file.name, policy.numpy(), value.numpy())


@pytest.mark.parametrize("net", ["maia-1500.onnx", "badgyal-3"])
def test_an_export_run_as_it_is_gives_the_same_trunk(net):
    file = real_net(net)
    named = EngineNet(file, output="/block5/conv2/relu").run(reference_planes())
    assert_as_lc0(file.name, named.policy, named.value, named.wdl)
    np.testing.assert_allclose(named.trunk, EngineNet(file).run(reference_planes()).trunk, atol=1e-3)


@pytest.mark.parametrize("net", ["maia-1500", "evilgyal-6", "tinygyal-8"])
def test_int8_stays_close_to_fp32(net):
    file, planes = real_net(net), reference_planes()
    exact = EngineNet(file).run(planes)
    rounded = EngineNet(file, int8=calibrate(file, planes)).run(planes)
    moved = [
        np.abs(legal_probabilities(ours, case) - legal_probabilities(theirs, case)).sum() / 2
        for ours, theirs, case in zip(rounded.policy, exact.policy, reference_cases(), strict=True)
    ]
    assert np.mean(moved) < 0.06
    assert np.abs(rounded.value - exact.value).mean() < 0.04
    assert 0 < relative_error(rounded.trunk, exact.trunk) < 0.07


def test_the_pins_are_the_hashes_of_the_real_nets():
    lines = shared("nets/SHA256SUMS.uncompressed").read_text().splitlines()
    hashes = {name.removesuffix(".pb"): sha256 for sha256, name in map(str.split, lines)}
    assert {name: net.sha256 for name, net in PUBLISHED.items() if net.sha256} == hashes
