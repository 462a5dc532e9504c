import json
import logging

import chess
import pytest

from chessdiff.compose.mining import read_games
from chessdiff.compose.mining.players import games_of
from chessdiff.errors import SettingError
from chessdiff.formats.records import Record


def kept(players, *pairs):
    """The names under which the players are taken to have played."""
    games = [Record("a.pgn", 1, "", columns={"White": white, "Black": black}) for white, black in pairs]
    found = games_of([players] if isinstance(players, str) else players, games, logging.getLogger().warning)
    return [game.columns[chess.COLOR_NAMES[side].title()] for game, sides in found for side in sides]


@pytest.mark.parametrize("player", ["zoe lee", "LEE", "Zoë", "Lee,Z."])
def test_a_name_is_matched_by_its_words_in_any_case_or_order(player):
    assert kept(player, ("Lee, Zoë", "Bo"), ("Bo", "Cy"), ("Bo", "Zoe Lee")) == ["Lee, Zoë", "Zoe Lee"]


@pytest.mark.parametrize("pairs", [[("Lee, Ann", "Bo"), ("Cy", "Lee, Jo")], [("Lee, Ann", "Lee, Ann Jo")]])
def test_two_people_are_never_pooled(pairs):
    with pytest.raises(SettingError, match=r"'Lee' may be any of 'Lee, Ann', 'Lee, (Ann )?Jo'"):
        kept("Lee", *pairs)


def test_a_longer_name_is_the_same_person_unless_they_met_or_there_are_several(caplog):
    assert kept("Ann", ("Ann", "Ann Lee")) == ["Ann"]
    assert kept("ann_1234", ("ann_1234", "ann_1235")) == ["ann_1234"]
    assert not caplog.text
    assert kept("Ann", ("Ann", "Bo"), ("Ann Lee", "Bo")) == ["Ann", "Ann Lee"]
    assert "'Ann', 'Ann Lee' are counted" in caplog.text
    assert kept("Ann", ("Ann", "Bo"), ("Ann Lee", "Bo"), ("Ann Fox", "Bo")) == ["Ann"]
    assert "'Ann Lee', 'Ann Fox' are left out" in caplog.text


@pytest.mark.parametrize("player", ["Ann Lee", "A. Lee", "Lee"])
def test_an_initial_is_counted_in_and_named(player, caplog):
    assert kept(player, ("Lee, Ann", "Bo"), ("Bo", "Lee, A.")) == ["Lee, Ann", "Lee, A."]
    assert all(text in caplog.text for text in ("'Lee, Ann'", "'Lee, A.'", "are counted as"))


@pytest.mark.parametrize(("player", "name"), [("Ann Lee", "Lee, Ann"), ("A. Lee", "Lee, A.")])
def test_an_initial_that_fits_two_people_is_neither(player, name, caplog):
    assert kept(player, ("Lee, Ann", "Bo"), ("Bo", "Lee, A."), ("Lee, Abe", "Cy")) == [name]
    assert "are left out" in caplog.text


@pytest.mark.parametrize("other", ["Mueller, Ann", "Müller", "AnnMuller"])
def test_another_spelling_is_named_and_can_be_added(other, caplog):
    pairs = ("Müller, Ann", "Bo"), ("Bo", other)
    assert kept(["Ann Müller", other], *pairs) == ["Müller, Ann", other]
    assert "left out" not in caplog.text
    assert kept("Ann Müller", *pairs) == ["Müller, Ann"]
    assert f"{other!r} are left out" in caplog.text


def test_a_name_in_no_game(caplog):
    with pytest.raises(SettingError, match="did you mean 'Steinitz'"):
        kept("Steinits", ("Steinitz", "Bo"))
    with pytest.raises(SettingError, match="the commonest names are 'Ann', 'Bo'"):
        kept("An", ("Ann", "Bo"))
    assert kept(["Bo", "Cy"], ("Ann", "Bo")) == ["Bo"]
    assert "no game has the player 'Cy'" in caplog.text


def test_a_lichess_player_may_have_a_bare_name():
    game = {"id": "x", "moves": "e4", "players": {"white": {"name": "Ann"}, "black": {"name": "Bo"}}}
    [(_, sides)] = games_of(["Bo"], read_games(json.dumps(game)), pytest.fail)
    assert sides == (chess.BLACK,)
