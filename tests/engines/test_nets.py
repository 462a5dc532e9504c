"""Finding and downloading nets. Every address here is a server of our own, on loopback."""

import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import zstandard
from typer.testing import CliRunner

from chessdiff.cli.nets import app
from chessdiff.data.labels import fetch_puzzle_database
from chessdiff.engines.lc0 import nets
from chessdiff.engines.lc0.nets import PUBLISHED, Published, find_net
from chessdiff.errors import FormatError, NetError, SettingError
from tests.fake_nets import net_bytes, random_layers

CONTENT, OTHER = (net_bytes(random_layers(seed=seed)) for seed in (0, 1))
SHA256, OTHER_SHA256 = (hashlib.sha256(content).hexdigest() for content in (CONTENT, OTHER))
PACKED = gzip.compress(CONTENT)


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        assert self.headers["User-Agent"].startswith("chessdiff/")
        self.send_response(404 if self.server.body is None else 200)
        self.send_header("Content-Length", str(len(self.server.body or b"") + self.server.withheld))
        self.end_headers()
        self.wfile.write(self.server.body or b"")

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Publishes `pinned` and `unpinned`, in place of the real nets, to an empty cache."""
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.body, server.withheld, server.requests = PACKED, 0, 0
        server.url = f"http://127.0.0.1:{server.server_port}/file"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CHESSDIFF_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("chessdiff._runtime.download.PAUSES", [0])
        real = dict(PUBLISHED)
        PUBLISHED.clear()
        PUBLISHED.update(
            pinned=Published("1×8", server.url, SHA256), unpinned=Published("1×8", server.url, None)
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
        PUBLISHED.clear()
        PUBLISHED.update(real)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "own").mkdir()
    return tmp_path / "own"


def cached(tmp_path):
    return [path.name for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_published_net_is_downloaded_once(server, tmp_path, capsys):
    first = find_net("pinned")
    assert first == find_net("pinned") == find_net("pinned", download=False)
    assert (first.name, first.sha256, first.read()) == ("pinned", SHA256, CONTENT)
    assert (server.requests, cached(tmp_path)) == (1, ["pinned.pb.gz"])
    printed = capsys.readouterr()
    assert not printed.out
    assert server.url in printed.err


def test_a_terminal_gets_a_progress_bar(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    find_net("pinned")
    assert f"Bytes: {len(PACKED):,}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("body", "withheld", "cause"),
    [
        (None, 0, "404"),
        (gzip.compress(OTHER), 0, OTHER_SHA256),
        (PACKED[:999], 99, ""),
        (PACKED[:999], 0, ""),
    ],
    ids=["absent", "another net", "connection lost", "cut short"],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, tmp_path, body, withheld, cause):
    server.body, server.withheld = body, withheld
    with pytest.raises(NetError, match=f"cannot download pinned: .*{cause}.*CHESSDIFF_NETS"):
        find_net("pinned")
    assert not cached(tmp_path)


def test_a_net_with_no_pin_comes_with_a_warning(caplog):
    assert find_net("unpinned").sha256 == SHA256
    assert "no pinned hash" in caplog.text


def test_a_net_with_no_pin_must_still_be_a_net_and_match_a_bundle(server, tmp_path):
    with pytest.raises(NetError, match=OTHER_SHA256):
        find_net("unpinned", sha256=OTHER_SHA256)
    server.body = b"<html>Sign in</html>"
    with pytest.raises(NetError, match="not an lc0 net"):
        find_net("unpinned")
    assert not cached(tmp_path)


def test_downloads_can_be_turned_off(server):
    with pytest.raises(NetError, match="chessdiff nets fetch pinned"):
        find_net("pinned", download=False)
    assert server.requests == 0


def test_the_user_s_folder_is_only_read(server, folder, monkeypatch):
    monkeypatch.setenv("CHESSDIFF_NETS", str(folder))
    with pytest.raises(NetError, match=f"Save {server.url} there as pinned.pb.gz"):
        find_net("pinned")
    with pytest.raises(NetError, match="not a folder"):
        find_net("pinned", folder=folder / "typo")
    assert (server.requests, list(folder.iterdir())) == (0, [])


@pytest.mark.parametrize("file_name", ["pinned.pb.gz", "pinned.pb"])
@pytest.mark.parametrize("content", [CONTENT, PACKED], ids=["plain", "gzip"])
def test_the_hash_is_of_the_content_however_it_is_packed(folder, file_name, content):
    (folder / file_name).write_bytes(content)
    assert find_net("pinned", folder=folder).sha256 == SHA256


def test_a_stem_prefers_weights_to_an_export_unless_the_hash_says_otherwise(folder):
    (folder / "mine.pb.gz").write_bytes(PACKED)
    (folder / "mine.onnx").write_bytes(OTHER)
    assert find_net("mine", folder=folder).path.name == "mine.pb.gz"
    assert find_net("mine.onnx", folder=folder).path.name == "mine.onnx"
    assert find_net("mine", folder=folder, sha256=OTHER_SHA256).path.name == "mine.onnx"


@pytest.mark.parametrize("gone", ["/moved/away/mine.pb.gz", r"C:\nets\mine.pb.gz"])
def test_a_path_that_is_gone_is_looked_for_by_name(folder, gone):
    (folder / "mine.pb.gz").write_bytes(OTHER)
    assert find_net(gone, folder=folder, sha256=OTHER_SHA256).path == folder / "mine.pb.gz"


def test_a_path_that_is_gone_is_downloaded_if_its_hash_is_published():
    assert find_net("/moved/away/mine.pb.gz", sha256=SHA256.upper()).name == "pinned"


def test_no_net_stands_in_for_another(server, folder):
    (folder / "pinned.pb.gz").write_bytes(OTHER)
    with pytest.raises(NetError, match=f"is {OTHER_SHA256}, not {SHA256}"):
        find_net("pinned", folder=folder)
    with pytest.raises(NetError, match="not the expected net"):
        find_net(str(folder / "pinned.pb.gz"), sha256="0" * 64)
    with pytest.raises(NetError, match="does not have the hash asked for"):
        find_net("pinned", sha256=OTHER_SHA256)
    assert server.requests == 0


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(NetError, match=r"no net 'maia'.*pinned, unpinned"):
        find_net("maia")


def test_a_file_that_changes_after_its_check_is_refused(folder):
    (folder / "mine.pb").write_bytes(CONTENT)
    file = find_net("mine", folder=folder)
    file.path.write_bytes(OTHER)
    with pytest.raises(NetError, match="has changed"):
        file.read()


def test_unpacking_has_a_limit(folder, monkeypatch):
    monkeypatch.setattr(nets, "MAX_BYTES", 10_000)
    (folder / "large.pb.gz").write_bytes(gzip.compress(bytes(10_001)))
    with pytest.raises(NetError, match="over 10,000 bytes"):
        find_net("large", folder=folder)


@pytest.mark.parametrize("prefix", [b"", b"\x50\x2a\x4d\x18\x04\0\0\0size"], ids=["zstd", "parallel zstd"])
def test_the_puzzle_database_is_downloaded_once(server, prefix):
    server.body = prefix + zstandard.compress(b"PuzzleId,FEN,Moves\n")
    path = fetch_puzzle_database(server.url)
    assert fetch_puzzle_database(server.url) == path
    assert (path.name, path.read_bytes(), server.requests) == ("lichess_db_puzzle.csv.zst", server.body, 1)


@pytest.mark.parametrize(
    ("body", "withheld"), [(None, 0), (b"<html>", 0), (zstandard.compress(b"Puzzle"), 99)]
)
def test_a_failed_database_download_leaves_nothing(server, tmp_path, body, withheld):
    server.body, server.withheld = body, withheld
    with pytest.raises(FormatError, match=f"Get {server.url} yourself"):
        fetch_puzzle_database(server.url)
    assert not cached(tmp_path)


def listing(*arguments):
    result = CliRunner().invoke(app, ["list", *arguments])
    assert result.exit_code == 0
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_the_command_lists_and_fetches(server, tmp_path):
    assert listing() == ["pinned missing 1×8", "unpinned missing, no pinned hash 1×8"]
    assert server.requests == 0
    fetched = CliRunner().invoke(app, ["fetch", "--all"])
    assert fetched.exit_code == 0
    assert fetched.stdout.splitlines() == [
        str(tmp_path / "cache/nets" / f"{name}.pb.gz") for name in PUBLISHED
    ]
    assert listing() == ["pinned ready 1×8", "unpinned present, no pinned hash 1×8"]


def test_the_list_shows_wrong_files_and_other_nets(folder):
    for name in ("pinned.pb.gz", "mine.onnx", "notes.txt"):
        (folder / name).write_bytes(OTHER)
    wrong, _, other = listing("--nets", str(folder))
    assert (wrong, other) == ("pinned wrong or damaged 1×8", "mine.onnx not checked a file in the folder")


def test_fetching_goes_on_after_a_failure(tmp_path):
    some = CliRunner().invoke(app, ["fetch", "nonsense", "pinned"])
    assert (some.exit_code, cached(tmp_path)) == (1, ["pinned.pb.gz"])
    assert "no net 'nonsense'" in some.stderr
    assert CliRunner().invoke(app, ["fetch", "nonsense"]).exit_code == 2
    assert isinstance(CliRunner().invoke(app, ["fetch"]).exception, SettingError)
