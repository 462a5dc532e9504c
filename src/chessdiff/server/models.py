"""The JSON that the API takes and gives. FastAPI checks requests by these, and documents them."""

from typing import Annotated, Any, Literal, get_type_hints

from pydantic import BaseModel, Field, SkipValidation, create_model

from chessdiff.compose.mining.kinds import DEFAULT_KINDS
from chessdiff.compose.mining.summary import Counts
from chessdiff.formats.reading import ROLES
from chessdiff.puzzle import FirstMove
from chessdiff.rating.refutation import Verdict
from chessdiff.rating.result import Generated, Mined, Updated
from chessdiff.server.limits import Limits

_PUZZLE = {"fen": "kbK5/pp6/1P6/8/8/8/8/R7 w - -", "moves": "Ra6 bxa6 b7#"}
_GAME = "1. e4 e5 2. Nf3 d6 3. Bc4 Bg4 4. Nc3 g6 5. Nxe5 Bxd1 6. Bxf7+ Ke7 7. Nd5# 1-0"

Role = Literal[ROLES]  # type: ignore[valid-type]
Moves = Annotated[str | list[str], Field(description="The solution, in SAN or UCI.")]
FirstMover = Annotated[FirstMove | None, Field(description="Who plays first. By default it is worked out.")]
Language = Annotated[
    str | None, Field(description="Of the piece letters, as in `de`. By default worked out.")
]
Solve = Annotated[bool, Field(description="Let Stockfish find, finish and check solutions.")]


def example(**fields: Any) -> Any:
    """The `model_config` that shows these fields as a request's example."""
    return {"json_schema_extra": {"examples": [fields]}}


class RequestBody(BaseModel, extra="forbid", strict=True):
    """The base of every request: an unknown field, or a value of another type, is refused."""


class GivenPuzzle(BaseModel, extra="allow"):
    """A puzzle. Any other shape that a JSON file of puzzles may have will do too."""

    fen: str | None = None
    moves: Moves = ""
    id: str | int | None = None
    first_move: FirstMover = None


class RateRequest(RequestBody):
    """Puzzles to rate."""

    model_config = example(puzzles=[{"id": "morphy", **_PUZZLE}])
    puzzles: list[SkipValidation[GivenPuzzle]]  # the readers check each, so that a bad one fails alone
    columns: dict[Role, str] = Field(
        default_factory=dict, description='Which key has a role, where in doubt: `{"moves": "best"}`.'
    )
    first_move: FirstMover = None
    language: Language = None
    solve: Solve = False


class ExplainRequest(RequestBody):
    """One puzzle to explain."""

    model_config = example(**_PUZZLE, player=1400)
    fen: str
    moves: Moves = ""
    id: str | int | None = None
    player: float | None = Field(None, description="A puzzle rating: adds that player's chance of solving.")
    tried: str | None = Field(None, description="A pupil's move, for Stockfish to answer.")
    first_move: FirstMover = None
    language: Language = None
    solve: Solve = False


class MineRequest(RequestBody):
    """Games to find tactics in, and which tactics to keep."""

    model_config = example(pgn=f'[White "Legal"]\n[Black "Saint Brie"]\n\n{_GAME}')
    pgn: str = Field(description="The games' text: PGN, or a Lichess or chess.com export.")
    player: str | list[str] | None = Field(None, description="Only this player's, under one name or several.")
    kind: str | list[str] = Field(",".join(DEFAULT_KINDS), description="Of missed, found and allowed.")
    rating: str | None = Field(None, description="Only these ratings, as in `900-1200`.")
    theme: str | list[str] = Field(default_factory=list, description="Only these themes, as in `fork`.")
    count: int | None = Field(None, description="So many, spread over the range of ratings.")
    language: Language = None


class Temptation(BaseModel):
    """A turn's likeliest wrong move in UCI, and how often Maia-1500 plays it."""

    move: str
    chance: float


class Setup(BaseModel):
    """The opponent's last move in UCI, and the position before it."""

    fen: str
    move: str


_ADDED: dict[str, Any] = {
    name: (kind | None, None)
    for part in (Mined, Generated, Updated)
    for name, kind in get_type_hints(part).items()
}
_AddedFields: Any = create_model("AddedFields", **_ADDED)


class ResultRow(_AddedFields, extra="allow"):  # type: ignore[misc, call-arg]
    """A row of `--format jsonl`. Only a mined, generated or updated puzzle has the optional fields."""

    id: str
    fen: str | None = Field(description="With the solver to move.")
    moves: str | None = Field(description="The solution in UCI.")
    rating: int | None = Field(description="On Lichess's puzzle scale. Null if there is an error.")
    low: int | None = Field(description="The start of the 80% range.")
    high: int | None = Field(description="The end of the 80% range.")
    model: str | None
    warnings: list[str]
    error: str | None = Field(description="Why this puzzle has no rating.")
    themes: list[str]
    chances: list[float] = Field(description="How often Maia-1500 plays each solver move in a game.")
    temptations: list[Temptation | None]
    setup: Setup | None
    chances_estimated: bool = Field(description="Whether the model estimated the chances without Maia-1500.")
    rule: str | None = Field(description="Which rule decided who solves.")
    file: str | None
    file_line: int | None = Field(description="The puzzle's place in the request, or its game's line.")
    rescaled: bool = False


class Results(BaseModel):
    """A row for each puzzle, in order."""

    results: list[ResultRow]


class PlayerSummary(BaseModel):
    """What a player found, missed and allowed: in all, by theme, and by band of ratings."""

    total: Counts
    by_theme: dict[str, Counts]
    by_band: dict[str, Counts]
    weakest: list[str]


class Tactics(Results):
    """A row for each tactic that was kept, and then one for each bad game."""

    shortfall: str | None = Field(description="A sentence, if there are none or fewer than `count`.")
    summary: PlayerSummary | None
    notes: list[str] = Field(description="Spellings of the `player` that were counted in, or left out.")


class Refutation(BaseModel):
    """A move, what comes of it, and the best play that shows this."""

    move: str
    uci: str
    verdict: Verdict
    outcome: str
    line: str
    line_uci: str


class Step(BaseModel):
    """One of the solver's moves and the likeliest wrong one, with how often Maia-1500 plays each."""

    move: str
    reply: str | None
    chance: float | None
    wrong_move: str | None
    wrong_chance: float | None
    refutation: Refutation | None
    reason: str | None


class Explanation(BaseModel):
    """What `chessdiff explain --format json` prints. `hardest` and `most_tempting` index the `steps`."""

    version: int
    rating: ResultRow
    side: Literal["white", "black"]
    headline: str
    steps: list[Step]
    chances_estimated: bool
    hardest: int | None
    most_tempting: int | None
    tried: Refutation | None
    player: float | None
    solve_chance: float | None
    findings: list[str]
    notes: list[str]


class Health(BaseModel):
    """The model, the limits, the work in hand, and the batches so far."""

    status: str
    version: str
    model: str
    stockfish: bool
    limits: Limits
    queued_puzzles: int
    engine_requests: int
    batches: int
    batched_puzzles: int


class Failure(BaseModel):
    """Why a whole request failed."""

    error: str
