import json

import pytest

from chessdiff.bundle import FORMAT, MANIFEST, Bundle, shipped_names, training_sources
from chessdiff.errors import BundleError


def write(folder, content=b"trees", kind="boosting"):
    return Bundle.write(
        folder, {"trees.txt": content}, kind=kind, name="mine", model={}, training={}, scores={}
    )


def edit(folder, **changes):
    (folder / MANIFEST).write_text(json.dumps(json.loads((folder / MANIFEST).read_text()) | changes))


def test_a_bundle_reads_back_and_its_label_follows_its_content(tmp_path):
    first = write(tmp_path / "b")
    assert Bundle.open(tmp_path / "b") == first
    second = write(tmp_path / "b", b"another")
    assert second.read("trees.txt") == b"another"
    assert first.label != second.label
    assert second.label.startswith("mine@")


def test_another_folder_is_never_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("keep")
    with pytest.raises(BundleError, match="not a bundle"):
        write(tmp_path)
    assert (tmp_path / "notes.txt").exists()


def test_an_unknown_model_names_the_shipped_ones():
    with pytest.raises(BundleError, match=r"'bets'.*lite"):
        Bundle.open("bets")


def test_a_shipped_bundle_that_cannot_rate_opens_but_is_not_offered(tmp_path, monkeypatch):
    write(tmp_path / "trees")
    write(tmp_path / "generator", kind="generator")
    monkeypatch.setattr("chessdiff.bundle.shipped", lambda _: tmp_path)
    assert shipped_names() == ["trees"]
    assert Bundle.open("generator").manifest.kind == "generator"
    with pytest.raises(BundleError, match="give one of trees, or a folder"):
        Bundle.open("bets")


def test_a_link_to_a_bundle_stays_a_link(tmp_path):
    write(tmp_path / "b")
    (tmp_path / "link").symlink_to("b")
    write(tmp_path / "link", b"another")
    assert Bundle.open(tmp_path / "b").read("trees.txt") == Bundle.open(tmp_path / "link").read("trees.txt")
    assert (tmp_path / "b/trees.txt").read_bytes() == b"another"


def test_an_altered_file_is_refused(tmp_path):
    bundle = write(tmp_path / "b")
    (bundle.folder / "trees.txt").write_bytes(b"tre")
    with pytest.raises(BundleError, match=r"trees\.txt is cut short or altered"):
        bundle.read("trees.txt")


@pytest.mark.parametrize("version", [0, FORMAT + 1])
def test_an_unknown_format_is_refused(tmp_path, version):
    edit(write(tmp_path / "b").folder, format=version, novelty=True)
    with pytest.raises(BundleError, match=f"format {version}"):
        Bundle.open(tmp_path / "b")


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', pytest.param("[" * 100_000, id="deep")])
def test_a_damaged_manifest_is_refused(tmp_path, text):
    (tmp_path / MANIFEST).write_text(text)
    with pytest.raises(BundleError, match="damaged"):
        Bundle.open(tmp_path)


def test_a_listed_file_must_be_in_the_folder(tmp_path):
    inner, other = write(tmp_path / "b"), write(tmp_path / "c")
    edit(inner.folder, files={"../c/trees.txt": other.manifest.files["trees.txt"]})
    with pytest.raises(BundleError, match="has no file"):
        Bundle.open(inner.folder).read("../c/trees.txt")


def test_a_model_has_learnt_from_all_that_its_bases_did():
    trainings = {"files": ["b.csv"], "splits": ["train"]}, {}, {"files": ["b.csv", "a.csv"], "seed": 1}
    assert training_sources(*trainings) == {"files": ["a.csv", "b.csv"], "splits": ["train"]}
