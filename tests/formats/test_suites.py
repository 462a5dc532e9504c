import pytest

from tests.formats.samples import FEN, LEGAL, SAN, UCI, outcomes, read

EPD = FEN.removesuffix(" 0 6")


@pytest.mark.parametrize(
    ("operations", "moves", "warnings"),
    [
        (f'bm Bxf7+; id "a; b"; pv {SAN};', UCI, ()),
        (f'0 6 pv {UCI}; c0 "pv Nxd1;"', UCI, ()),
        (f'pv "6. {SAN}";', UCI, ()),
        (f'bm Bxf7+ id "a" pv {SAN}', UCI, ()),
        (f"bm #2; 00:00; PV: {UCI};", UCI, ()),
        (f"\tBM Bxf7+;\tPV {SAN};", UCI, ()),
        ('bm Bxf7+ c0 "no semicolons" dm 2', "c4f7", ()),
        ("bm Bxf7+; am Nxd1;", "c4f7", ()),
        ("bm Bxf7+ Nxd1;", "c4f7", ("several_best_moves",)),
        ("bm Bxf7+, Nxd1;", "c4f7", ("several_best_moves",)),
        (f"bm Nxd1; pv {SAN};", UCI, ("several_best_moves",)),
        ("pv Bxf7+ Ke7;", "c4f7", ("reply_dropped",)),
        ("pv Bxf7+ Ke7 Nd;", "c4f7", ("pv_cut", "reply_dropped")),
        ("pv c4f7 e8e", "c4f7", ("pv_cut",)),
        ("bm Bxf7+; pv Bx", "c4f7", ("pv_cut",)),
        ('bm Bxf7+; c0 "White to draw";', "c4f7", ("drawing_goal",)),
    ],
)
def test_epd(tmp_path, operations, moves, warnings):
    [record] = read(tmp_path, "suite", f"# a suite\n{EPD} {operations}\n")
    assert (record.puzzle.uci, record.warnings, record.rule) == (moves, warnings, "format")


@pytest.mark.parametrize(
    ("operations", "cause"),
    [
        ("am Nxd1;", "no moves"),
        ("bm #2;", "no moves"),
        ("bm Bxf7+; pv Bxf7+ Ke7 Nd6;", "illegal move 'Nd6'"),
        ("pv Bxf7+ Kd7 Nd;", "illegal move 'Kd7'"),
        (f'bm Bxf7+; id "a; pv {SAN};', "cut off: a quote"),
        ("pv Bxf7+; pv Nxd1;", "ambiguous"),
    ],
)
def test_bad_epd(tmp_path, operations, cause):
    bad, good = read(tmp_path, "a.epd", f"{EPD} {operations}\n{EPD} pv {SAN};\n")
    assert bad.error.startswith(f"line 1: {cause}")
    assert good.puzzle.uci == UCI


def test_epd_has_its_id_and_clocks_in_operations(tmp_path):
    [record] = read(tmp_path, "a.epd", f'{EPD} hmvc 0; fmvn 6; id "a; \\"b\\""; pv {SAN};\n')
    assert (outcomes([record]), record.id) == ([LEGAL], 'a; "b"')


@pytest.mark.parametrize("name", ["a.fns", "unnamed"])
def test_fns(tmp_path, name):
    lines = [
        f'{FEN}|Paris<br><b>Légal</b>|6.Bxf7+ (6.Nxd1) Ke7 7.Nd5# 1-0|[Result "1-0"] 1. e4 e5',
        f"{FEN}||6. Bxf7+ Ke7 0-1",
        f"{FEN}|Play it out",
    ]
    whole, even, bare = read(tmp_path, name, "\n".join(lines))
    assert outcomes([whole, even]) == [LEGAL, (FEN, "c4f7")]
    assert (whole.id, even.rule, bare.position) == ("Paris Légal", "format", FEN)


def test_a_last_line_that_ends_unlike_the_others_may_be_cut(tmp_path):
    records = read(tmp_path, "a.epd", f"{EPD} pv {SAN};\n{EPD} pv Bxf7+")
    assert [record.warnings for record in records] == [(), ("maybe_cut",)]
