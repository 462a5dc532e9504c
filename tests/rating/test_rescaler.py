import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chessdiff.errors import BundleError, SettingError
from chessdiff.rating.rescaler import Rescaler, Side

CURVE = Rescaler(1500, 1650, lower=Side(0.5, 200), upper=Side(2, 400), model="lite@0", puzzle_hashes=(3, 7))
sides = st.builds(Side, slope=st.floats(0.01, 10), knee=st.floats(1, 1e6))
rescalers = st.builds(Rescaler, st.floats(0, 3000), st.floats(0, 3000), sides, sides)


def test_each_side_is_its_own_logarithm():
    expected = [1650 - 100 * math.log(3), 1650, 1650 + 800 * math.log(2)]
    assert CURVE(np.array([1100, 1500, 1900])) == pytest.approx(expected)


def test_shape_is_kept():
    assert CURVE(np.zeros((4, 3), dtype=np.float32)).shape == (4, 3)
    assert CURVE(np.array([])).shape == (0,)


@given(rescalers)
def test_order_is_kept_far_beyond_real_ratings(rescaler):
    assert (np.diff(rescaler(np.linspace(-5000, 8000, 1001))) > 0).all()


@given(rescalers)
def test_there_is_no_jump_at_the_centre(rescaler):
    near = rescaler(rescaler.centre + np.array([-1e-6, 0, 1e-6]))
    assert near == pytest.approx(rescaler.level, abs=1e-4)


@pytest.mark.parametrize(("slope", "knee"), [(0, 1), (-1, 1), (1, 0), (1, math.inf), (math.nan, 1)])
def test_a_side_that_would_not_rise_is_refused(slope, knee):
    with pytest.raises(SettingError, match="must be positive"):
        Side(slope, knee)


def test_the_hashes_keep_their_stored_name(tmp_path):
    CURVE.save(tmp_path / "curve.json")
    assert json.loads((tmp_path / "curve.json").read_text())["witnesses"] == [3, 7]


def test_it_reads_back_equal(tmp_path):
    CURVE.save(tmp_path / "curve.json")
    assert Rescaler.load(tmp_path / "curve.json") == CURVE


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format version 2"),
        ({"kind": "neural"}, "not a rescaler"),
        ({"upper": {"slope": -1, "knee": 5}}, "must be positive"),
        ({"upper": {"slope": 1}}, "knee"),
        ({"centre": "middle"}, "damaged"),
        ({"level": math.nan}, "finite"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault(tmp_path, change, message):
    path = tmp_path / "curve.json"
    CURVE.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(BundleError, match=rf"curve\.json.*{message}"):
        Rescaler.load(path)


@pytest.mark.parametrize("content", [b"", b"\xff\x00\x01", b"[1]", b'{"kind":"rescaler","format_version":1}'])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(BundleError, match="other"):
        Rescaler.load(tmp_path / "other")


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(BundleError, match=r"cannot read.*absent"):
        Rescaler.load(tmp_path / "absent")
    with pytest.raises(BundleError, match=r"cannot write.*absent"):
        CURVE.save(tmp_path / "absent" / "curve.json")
