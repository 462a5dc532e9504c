import pytest

from chessdiff.engines.stockfish.shallow import Report, ShallowSearcher
from chessdiff.errors import EngineError
from tests.stockfishes import StandIn

FEN = "6k1/5ppp/8/8/8/8/8/R5K1 w - - 0 1"
PLAIN = ["depth 1 seldepth 1 multipv 1 score cp 100 nodes 20 nps 20000 tbhits 0 time 1 pv a1a2"]


def test_it_reads_the_fuller_lines_of_later_versions(tmp_path):
    infos = [
        "string NNUE evaluation using nn-0.nnue (133MiB, (22528, 3072, 15, 32, 1))",
        "depth 1 seldepth 2 multipv 1 score cp -208 wdl 0 1 999 nodes 9 nps 9000 hashfull 0 time 1 pv a1a2",
        "depth 2 currmove a1a8 currmovenumber 1",
        "depth 2 seldepth 2 multipv 1 score mate 1 nodes 41 nps 41000 hashfull 0 time 1 pv a1a8 g8h8",
    ]
    engine = ShallowSearcher(StandIn(tmp_path, name="Stockfish 17.1", infos=infos).path)
    assert engine.name == "Stockfish 17.1"
    assert engine.search([[(FEN, 2)]]) == [[Report(1, -361, 0, 9, "a1a2"), Report(2, 0, 1, 41, "a1a8")]]


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_one_fault_costs_no_answer(tmp_path, fault):
    program = StandIn(tmp_path, faults=f"none none {fault}", infos=PLAIN)
    engine = ShallowSearcher(program.path, timeout=2)
    assert engine.search([[(FEN, 1)], [(FEN, 1), (FEN, 1)]]) == [[Report(1, 100, 0, 20, "a1a2")]] * 3
    assert len(program.started()) == 2
    del engine
    assert not program.running()


def test_a_second_fault_names_the_position_and_the_next_search_works(tmp_path):
    engine = ShallowSearcher(StandIn(tmp_path, faults="crash crash", infos=PLAIN).path)
    with pytest.raises(EngineError, match=f"crashed or hung twice in {FEN}"):
        engine.search([[(FEN, 1)]])
    assert len(engine.search([[(FEN, 1)]])) == 1


def test_a_program_that_is_no_engine(tmp_path):
    program = tmp_path / "stockfish"
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)
    with pytest.raises(EngineError, match="did not start as a chess engine"):
        ShallowSearcher(program)
