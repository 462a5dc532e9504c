"""Warnings: stable codes for programs, each with a message for people."""

from collections.abc import Mapping

from chessdiff.encoding.material import takes_free_piece
from chessdiff.puzzle import Puzzle

__all__ = ["MESSAGES", "cautions_for"]

LONGEST_USUAL_LINE = 15
"""Plies. Longer solutions are too rare in the training data for a rating's range to hold."""

DOUBTFUL = "line_doubtful"
"""The code of a line that a model takes for no solution. Whatever chooses puzzles leaves those out."""

_UNLIKE = "so the rating's range does not hold; --solve has Stockfish work out a Lichess-style line."

MESSAGES: Mapping[str, str] = {
    # A record unlike the training data.
    "single_move": (
        "The solution is one move that neither mates nor takes a free piece. lite and best rate it as the "
        "key move of a puzzle that goes on, with a wider range; a model trained without key moves may rate "
        "it as trivial. rate --solve has Stockfish work out the rest."
    ),
    "long_line": f"The solution has more than {LONGEST_USUAL_LINE} plies, {_UNLIKE}",
    "drawing_goal": f"The goal is a draw, which is rare in the training data, {_UNLIKE}",
    "several_best_moves": f"The record gives several best moves and only one is rated, {_UNLIKE}",
    # A line that is no solution.
    DOUBTFUL: (
        "The line does not look like a solution, so check it (--solve). Its rating means little, and it is "
        "left out when puzzles are chosen."
    ),
    "mate_passed_up": "The solver passes up a mate in one, so check the line (--solve).",
    "material_given_away": (
        "The line's last move gives material away: it is no solution, or it stops before the point of its "
        "sacrifice. Check it with --solve."
    ),
    # What a reader left out or mended.
    "reply_dropped": "The line ended on the opponent's reply, which was dropped.",
    "solver_mated": "The line ends with the solver mated, so check who solves (--first-move).",
    "solver_doubtful": (
        "Nothing says who solves, or the Result, a ? mark or a stated side speaks against the solver: "
        "check it (--first-move)."
    ),
    "bad_variation": "A side variation has an illegal move; only the main line is rated.",
    "pv_cut": "The pv is cut off in the middle of a move; the whole moves before it are rated.",
    "maybe_cut": "The record looks cut short, or has lost a brace, so moves may be missing.",
    "marks_wrong": "A capture sign, mate sign or move number does not fit the position, so check the FEN.",
    "bad_tag": "A PGN tag is broken, and was read as far as it goes.",
    "letters_doubtful": (
        "The moves were read in English letters, but are also legal in another language (--language)."
    ),
    "column_guessed": "No column is named Moves or Solution, so the one that holds legal moves was taken.",
    "probabilities_ignored": "Some of the 22 success probabilities are missing, so none is used.",
    "rights_dropped": "The FEN has a castling or en passant right that its pieces rule out; it was ignored.",
    # What --solve found.
    "solved": "The record had no solution, so the line is Stockfish's.",
    "line_extended": "The solution stopped early, and Stockfish extended it.",
    "line_cut": "The solution ran past the last forced move, and was cut there.",
    "solution_wrong": "Stockfish finds a move of the solution wrong.",
    "solution_not_unique": "Stockfish finds that another move than the solution's also wins.",
    "unverified": "Stockfish found no Lichess-style puzzle here, so the line is rated as given.",
    "slower_wins": "At one turn another move wins about as much, only later: accept it too.",
    "several_mates": "Another move mates just as fast, so the solution is not the only one.",
    "save": (
        "The solution is a save, the only move that holds a lost-looking position. Saves are rare in the "
        "training data, and the rating may be too high."
    ),
    "goal_not_met": "The line does not reach the goal that the record states.",
    # What mining left out.
    "game_cut": "The game has a null or illegal move, and was mined up to it.",
}
"""Each warning's message, by its code."""

USUAL_IN_GAMES = (
    "single_move",
    "long_line",
    "drawing_goal",
    "save",
    "material_given_away",
    DOUBTFUL,
)
"""The codes that a mined row goes without. Stockfish has checked its line, so they only describe it."""


def cautions_for(puzzle: Puzzle) -> tuple[str, ...]:
    """The codes that follow from a puzzle's length and ending. A rater adds those that need its boards."""
    is_lone = len(puzzle.moves) == 1 and puzzle.ending != "mate"
    applies = {
        "single_move": is_lone and not takes_free_piece(puzzle.board(), puzzle.moves[0]),
        "long_line": len(puzzle.moves) > LONGEST_USUAL_LINE,
        "drawing_goal": puzzle.ending == "draw",
    }
    return tuple(code for code, holds in applies.items() if holds)
