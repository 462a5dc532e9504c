"""The names of what is kept of an engine's work. They stand apart so that naming them loads no engine."""

SQUARES = ("origin", "target", "king", "mean", "rival_origin", "rival_target")
"""The rows of `trunk_squares/1`."""
OPINION = (
    "chance",
    "log_chance",
    "log_rank",
    "entropy",
    "rival_chance",
    "log_rival_chance",
    "value",
    "chance_of_checks",
    "chance_of_captures",
    "chance_of_same_piece",
    "chance_of_same_target",
    "chance_of_sacrifices",
)
"""The columns of `opinion/1`."""
TOP_MOVES = 8
TOP_MOVE_COLUMNS = ("origin", "target", "promotion", "chance", "right")
BRANCHES = 3
BRANCH_SQUARES = ("target", "reply_target", "mean")
BRANCH_FACTS = (
    "chance",
    "log_chance",
    "takes",
    "exchange",
    "check",
    "same_piece",
    "same_target",
    "lead",
    "value",
    "replies",
    "reply_chance",
    "reply_entropy",
    "chance_of_checks",
    "chance_of_captures",
    "chance_of_recapture",
    "chance_of_mate",
    "expected_exchange",
    "best_exchange",
)
"""The columns of `branch_facts/1`: the wrong move and the position after it, then the defender's replies."""
SEARCHED_MOVES = 5
SEARCH = (
    "found_at",  # the first depth that picks the move, or 7
    "kept_from",  # the depth from which every one picks it, or 7
    "changes",  # of mind, from one depth to the next
    "log_nodes",
    "score_1",  # in pawns, at depth 1
    "score_3",
    "score_6",
    "mate_in",
    "mate_seen_at",
    "score_after",  # at depth 1, once the move is played
    "threat",  # the score if the opponent then passes
    "mate_threat",  # in so many moves, or 0
)
"""The columns of `stockfish/1`."""
