import io
import json
import math
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from chessdiff.errors import SettingError
from chessdiff.formats.writing.tables import write_jsonl
from chessdiff.rating.explanation import Step
from chessdiff.rating.explanation.steps import percent, theme_name, themes_in_words
from tests.results import BLACK_TO_MOVE, TEMPTATIONS, rated, rating_of

FIRST_REASON = "Bxf7+ takes the pawn on f7 and forces Ke7."
MATE_REASON = "Nd5# is mate: the bishop on f7 covers e6 and e8, and the knight on e5 covers d7 and f7."


def test_the_reasons_are_in_the_text_and_the_notebook():
    explanation = rating_of().explain()
    assert explanation.reasons == [FIRST_REASON, MATE_REASON]
    assert f"{FIRST_REASON}\n{MATE_REASON}" in str(explanation)
    assert f"<p>{MATE_REASON}</p>" in explanation._repr_html_()


def test_there_is_a_step_for_each_solver_move():
    assert rating_of(temptations=TEMPTATIONS).explain().steps == (
        Step("6. Bxf7+", "Ke7", 0.25, "6. Nxf7", 0.4, reason=FIRST_REASON),
        Step("7. Nd5#", None, 0.8, "7. Kxd1", 0.1, reason=MATE_REASON),
    )


def test_the_hardest_and_the_most_tempting_may_be_different_steps():
    explanation = rating_of(chances=(0.5, 0.0), temptations=TEMPTATIONS).explain()
    assert explanation.hardest.move == "7. Nd5#"
    assert explanation.most_tempting.wrong_move == "6. Nxf7"
    assert "The hardest move is 7. Nd5# (<1%)." in str(explanation)
    assert "wrong move is 6. Nxf7 (40%), instead of 6. Bxf7+." in str(explanation)


def test_a_forced_move_has_no_temptation():
    explanation = rating_of(temptations=(None, TEMPTATIONS[1])).explain()
    assert explanation.steps[0].wrong_move is None
    assert explanation.most_tempting.wrong_move == "7. Kxd1"


def test_chances_are_labelled_by_their_source():
    assert "is Maia-1500's probability" in str(rating_of(temptations=TEMPTATIONS).explain())
    assert "estimate of Maia" in str(rating_of(temptations=TEMPTATIONS, chances_estimated=True).explain())
    unknown = rating_of(chances=()).explain()
    assert unknown.hardest is None
    assert "Maia" not in str(unknown)


def test_with_no_error_the_solve_chance_is_elos():
    exact = rating_of(1600, low=1600, high=1600)
    assert exact.explain(1600).solve_chance == pytest.approx(1 / 2)
    assert exact.explain(2000).solve_chance == pytest.approx(10 / 11)
    assert exact.explain().solve_chance is None


def test_the_solve_chance_is_averaged_over_the_error():
    rng = random.Random(0)
    truths = [rng.gauss(1650, 350 / 1.2816) for _ in range(50_000)]
    sampled = sum(1 / (1 + 10 ** ((truth - 1200) / 400)) for truth in truths) / len(truths)
    assert rating_of(1600, low=1300, high=2000).explain(1200).solve_chance == pytest.approx(
        sampled, abs=0.003
    )


def test_far_off_players_do_not_overflow():
    assert [rating_of().explain(player).solve_chance for player in (-1e9, 1e9)] == [0, 1]


def test_a_player_needs_a_number_and_lichess_s_scale():
    with pytest.raises(SettingError, match="nan"):
        rating_of().explain(math.nan)
    with pytest.raises(SettingError, match="rescaled"):
        rating_of(rescaled=True).explain(1400)


def test_a_notebook_draws_the_board_and_escapes_text():
    rating = rating_of(puzzle=BLACK_TO_MOVE, themes=("<i>",), chances=(0.001,), warnings=("long_line",))
    html = rating._repr_html_()
    assert html.count("<svg") == 1
    assert all(text in html for text in ("Black to move", "1... Rd1#", "&lt;i&gt;", "&lt;1%", "Warning"))
    assert "puzzle rating of 1400" in rating.explain(1400)._repr_html_()


def test_wording():
    assert [percent(chance) for chance in (None, 0.004, 0.5, 0.999)] == ["", "<1%", "50%", ">99%"]
    assert [theme_name(theme) for theme in ("mateIn2", "backRankMate")] == ["mate in 2", "back rank mate"]


def test_themes_in_words():
    assert themes_in_words(("mateIn5", "attackingF2F7", "mate")) == "mate in 5 or more, attacking f2 or f7"
    assert themes_in_words(("mate", "fork", "pin"), 2) == "mate, fork"


def test_a_rating_as_a_dict_is_its_row_of_json_lines():
    result, file = replace(rated(), temptations=TEMPTATIONS), io.StringIO()
    write_jsonl([result], file)
    assert result.to_dict() == json.loads(file.getvalue())
    assert result.to_dict()["temptations"][0] == {"move": "e5f7", "chance": 0.4}


def test_an_explanation_as_a_dict_is_plain_json():
    answer = rating_of(1400, chances=(0.5, 0.01), temptations=TEMPTATIONS).explain(1400).to_dict()
    assert json.loads(json.dumps(answer)) == answer
    assert (answer["hardest"], answer["most_tempting"], answer["solve_chance"]) == (1, 0, 0.5)
    assert answer["steps"][0] == vars(Step("6. Bxf7+", "Ke7", 0.5, "6. Nxf7", 0.4, reason=FIRST_REASON))


def test_an_explanation_needs_nothing_of_the_rating_s_module():
    program = "import sys, chessdiff.rating.explanation; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"chessdiff.rating.result", "chess.engine"} & set(loaded)
