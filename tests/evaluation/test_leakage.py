import numpy as np
import pytest

from chessdiff.bundle import Bundle
from chessdiff.data.leakage import (
    POSITIONS,
    Overlap,
    TrainingPositions,
    position_hashes,
    warn_of_overlap,
)
from chessdiff.encoding.lines import Packed
from chessdiff.errors import BundleError
from chessdiff.puzzle import Puzzle
from tests.support import LEGAL_FEN, LEGAL_MOVES, colour_mirror, random_puzzles


def hashes(puzzles, **options):
    return position_hashes(Packed.from_puzzles(puzzles, **options)).tolist()


def made_up(count, seed):
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64)


def bundle_of(folder, files):
    return Bundle.write(folder, files, kind="neural", name="mine", model={}, training={}, scores={})


@pytest.fixture(scope="module")
def millions(tmp_path_factory):
    trained = made_up(4_000_000, seed=0)
    return trained, bundle_of(
        tmp_path_factory.mktemp("large") / "bundle", TrainingPositions.of(trained).file()
    )


def test_a_position_has_one_hash_however_it_was_saved():
    puzzles = random_puzzles(300)
    plain = hashes(puzzles)
    assert len(set(plain)) == 300
    assert hashes(puzzles, use_setup_move=True) == hashes([*map(colour_mirror, puzzles)]) == plain
    assert hashes([]) == []


def test_the_hash_is_the_stored_one_and_ignores_rights_and_solution():
    same = [Puzzle.parse(LEGAL_FEN, LEGAL_MOVES), Puzzle.parse(LEGAL_FEN.replace("KQkq", "-"), "Kxd1")]
    assert hashes(same) == [0x4E673FE2B925CFD8] * 2


def test_a_small_record_is_exact(tmp_path):
    trained = made_up(9000, seed=0)
    record = TrainingPositions.read(bundle_of(tmp_path / "bundle", TrainingPositions.of(trained).file()))
    assert record.overlap(np.append(made_up(50_000, seed=1), trained[:1])) == Overlap(1, exact=True)
    assert record.overlap(made_up(50_000, seed=1)) is None
    assert (tmp_path / "bundle" / POSITIONS).stat().st_size < 73_000


def test_a_record_of_millions_is_small_and_notices_what_the_docs_promise(millions):
    trained, bundle = millions
    record = TrainingPositions.read(bundle)
    assert (bundle.folder / POSITIONS).stat().st_size < 769 * 1024
    assert all(record.overlap(few) == Overlap(24, exact=False) for few in trained[:2400].reshape(-1, 24))
    assert not any(record.overlap(made_up(size, seed)) for seed, size in enumerate([5, 24, 3000] * 20, 1))
    assert not record.overlap(np.repeat(made_up(10, seed=1), 100))
    for leaked, slack in (1000, 0.7), (20_000, 0.1):
        overlap = record.overlap(np.append(trained[:leaked], made_up(40_000, seed=1)))
        assert overlap.count == pytest.approx(leaked, rel=slack)


def test_a_model_inherits_the_positions_of_its_bases(millions, tmp_path):
    (trained, large), own = millions, made_up(100, seed=1)
    small = bundle_of(tmp_path / "small", TrainingPositions.of(own).file())
    merged = TrainingPositions.of(bases=[large, small])
    assert merged.file() == TrainingPositions.of(np.append(trained, own)).file()

    released = bundle_of(tmp_path / "released", {})
    assert TrainingPositions.read(released) is None
    stack = bundle_of(tmp_path / "stack", TrainingPositions.of(own, [released]).file())
    assert TrainingPositions.read(stack).overlap(own).count == 100
    assert merged.complete and not TrainingPositions.of(bases=[small, stack]).complete


def test_a_record_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(BundleError, match=r"positions\.msgpack is damaged or too new"):
        TrainingPositions.read(bundle_of(tmp_path / "bundle", {POSITIONS: b"\x81\xa6format\x02"}))


def test_validation_on_training_positions_is_counted(caplog):
    train = made_up(100, seed=0)
    warn_of_overlap(train, made_up(30, seed=1))
    assert not caplog.text
    warn_of_overlap(train, np.append(train[:7], made_up(23, seed=1)))
    assert "7 of the 30 validation puzzles" in caplog.text
