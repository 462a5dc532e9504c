import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from chessdiff.engines.lc0.int8 import calibrate, round_weights
from chessdiff.engines.lc0.nets import find_net
from chessdiff.engines.lc0.runtime import CHUNK, EngineNet
from chessdiff.errors import NetError
from tests.engines.reference import random_planes, relative_error
from tests.fake_nets import write_random_net

PLANES = random_planes(2 * CHUNK + 3)
FIELDS = ("trunk", "policy", "value", "wdl")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return find_net(
        str(write_random_net(tmp_path_factory.mktemp("nets") / "net.pb.gz", blocks=2, channels=16))
    )


@pytest.fixture(scope="module")
def scales(file):
    return calibrate(file, PLANES)


@pytest.fixture(scope="module", params=["fp32", "int8"])
def net(request, file, scales):
    return EngineNet(file, int8=scales if request.param == "int8" else None)


@pytest.mark.parametrize("count", [0, 1, CHUNK, CHUNK + 1])
def test_any_number_of_boards(net, count):
    output = net.run(PLANES[:count])
    arrays = [getattr(output, name) for name in FIELDS]
    assert [array.shape for array in arrays] == [(count, 64, 16), (count, 1858), (count,), (count, 3)]
    assert all(array.dtype == np.float32 for array in arrays)
    assert (net.squares, net.channels) == (64, 16)


def test_a_board_gets_the_same_bits_in_any_batch(net):
    together, backwards = net.run(PLANES), net.run(PLANES[::-1])
    alone = [net.run(board[None]) for board in PLANES]
    for name in FIELDS:
        np.testing.assert_array_equal(getattr(backwards, name)[::-1], getattr(together, name))
        np.testing.assert_array_equal([getattr(one, name)[0] for one in alone], getattr(together, name))


def test_threads_may_share_a_net(net):
    batches = [np.roll(PLANES, shift, axis=0) for shift in range(8)]
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(net.run, batches))
    for shift, output in enumerate(outputs):
        np.testing.assert_array_equal(output.policy, np.roll(outputs[0].policy, shift, axis=0))


def test_more_threads_give_the_same_int8_trunk(file, scales):
    one, two = (EngineNet(file, int8=scales, threads=threads).run(PLANES) for threads in (1, 2))
    assert relative_error(two.trunk, one.trunk) < 1e-3


@pytest.mark.parametrize("planes", [PLANES.astype(np.float32), PLANES[0], PLANES[:, :100]])
def test_other_planes_are_refused(net, planes):
    with pytest.raises(ValueError, match=r"uint8 \[N, 112, 8, 8\]"):
        net.run(planes)


def test_int8_keeps_the_effect_of_the_clock(file, scales):
    early, late = PLANES.copy(), PLANES.copy()
    early[:, 109], late[:, 109] = 0, 99
    exact, rounded = (
        (net.run(late).trunk - net.run(early).trunk).mean(axis=0)
        for net in (EngineNet(file), EngineNet(file, int8=scales))
    )
    assert relative_error(rounded, exact) < 0.05


def test_scales_are_short_and_survive_json(scales):
    assert json.loads(json.dumps(scales)) == scales
    assert all(scale > 0 and float(f"{scale:.3g}") == scale for scale in scales.values())


def test_calibration_needs_boards(file):
    with pytest.raises(ValueError, match="at least one board"):
        calibrate(file, PLANES[:0])


def test_another_net_s_scales_are_refused(file, scales):
    with pytest.raises(NetError, match="lack 'block1"):
        EngineNet(file, int8={name: scale for name, scale in scales.items() if "block1" not in name})


@pytest.mark.parametrize("scale", [0, -1.0, float("nan"), float("inf"), "0.1", None])
def test_a_damaged_scale_is_refused(file, scales, scale):
    with pytest.raises(NetError, match=r"'stem'.*not a positive number"):
        EngineNet(file, int8=scales | {"stem": scale})


@pytest.mark.parametrize("inputs", [16, 7])
def test_rounded_weights_cannot_overflow_a_16_bit_pair(inputs):
    weight = np.random.default_rng(0).laplace(size=(200, inputs, 3, 3)).astype(np.float32)
    weight[0] = 0
    rounded, steps = round_weights(weight)
    in_memory = rounded.astype(int).transpose(0, 2, 3, 1).reshape(200, -1)
    pairs = in_memory[:, :-1:2] + in_memory[:, 1::2]
    assert 255 * np.abs(pairs).max() < 2**15
    error = weight / steps[:, None, None, None] - rounded
    assert np.abs(error).max() < 1
    assert np.abs(error.sum(axis=(2, 3))).max() < 0.501


def test_the_int8_arithmetic_never_changes(scales):
    """Stored caches and bundles learnt from these very numbers."""
    assert (scales["stem"], scales["block1.conv2"]) == pytest.approx((0.0152, 0.0196), rel=0.01)
    rounded, [step] = round_weights(np.array([100, 26, -3, 50], np.float32).reshape(1, 4, 1, 1))
    assert (rounded.ravel().tolist(), step) == ([100, 26, -3, 50], 1)
