"""Find the tactics in played games, and count those that a player found, missed and allowed."""

from chessdiff.compose.mining.miner import MinedGame, mine, mine_games
from chessdiff.compose.mining.reading import read_games
from chessdiff.compose.mining.summary import PlayerSummary, summarize

__all__ = ["MinedGame", "PlayerSummary", "mine", "mine_games", "read_games", "summarize"]
