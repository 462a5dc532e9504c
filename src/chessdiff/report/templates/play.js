// The course of a puzzle. Python has listed each turn's legal moves, and how to take each: see play.py.

const REPLY_MS = 450;
const TAKE_BACK_MS = 900;
const REFUTATION_MS = 800;
const DOUBLE_TAP_MS = 600;
const DOUBLE_TAP_PIXELS = 24;

const homework = JSON.parse(byId("homework").textContent);
const { puzzles, link } = homework;
const progress = new Progress(homework);
const outbox = link && new Outbox(link, showWaiting);
const board = new Board(byId("board"), answer);
let puzzle; // the one on the board
let timer; // what the board does next by itself
let lastInput = board.squares[56]; // where the pupil last moved
let lastTap;

const capital = (text) => text[0].toUpperCase() + text.slice(1);
const lineOf = (moves) => moves.map((move) => move.san).join(" ").replace(/ \d+\.\.\./g, "");
const opponent = () => (puzzle.side === "white" ? "Black" : "White");
const turn = () => puzzle.turns[progress.of(puzzle).moves.length];
const solution = () => turn().moves.find((move) => move.uci === turn().solution);

// The moves played so far with their replies. A mate other than the solution's gets none.
function movesOf(one) {
  return progress.of(one).moves.flatMap((uci, index) => {
    const { moves, solution, reply } = one.turns[index];
    const move = moves.find((each) => each.uci === uci);
    return reply && uci === solution ? [move, reply] : [move];
  });
}

const isFinished = (one) => movesOf(one).length % 2 === 1;

function attempt(solved) {
  const first = progress.attempt(puzzle, solved);
  if (first) outbox?.add({ homework: link.homework, puzzle: puzzle.id, ...first });
  drawSteps();
}

function later(act, milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(act, milliseconds);
}

function say(text, tone = "") {
  byId("message").textContent = text;
  byId("message").className = tone;
}

// Show just these controls. If the one in use goes away, another gets the keyboard.
function offer(...ids) {
  const used = document.activeElement;
  for (const id of ["retry", "next", "hint", "replay", "follow", "typing"]) byId(id).hidden = !ids.includes(id);
  const heir = ids.includes("typing") ? lastInput : byId(ids[0]);
  if (used.closest("[hidden]")) heir.focus({ preventScroll: true });
}

// Go to a puzzle, or to the results, which come after the last.
function visit(index) {
  progress.state.current = index;
  progress.save();
  show();
}

function show() {
  const index = progress.state.current;
  clearTimeout(timer);
  puzzle = puzzles[index];
  byId("puzzle").hidden = !puzzle;
  byId("results").hidden = Boolean(puzzle);
  if (!link) drawPupil(progress);
  if (puzzle) {
    byId("place").textContent = `${index + 1} of ${puzzles.length}`;
    byId("typed").value = "";
    const last = movesOf(puzzle).at(-1) ?? puzzle.last;
    resume(`${last ? `${opponent()} played ${last.san}. ` : ""}Find the best move.`);
    if (last) board.slide(last);
    if (link?.refutations) fetchRefutations(index).then(() => fetchRefutations(index + 1));
  } else {
    drawResults(progress, outbox);
    drawSteps();
    byId("score").focus();
  }
  byId("steps").children[index]?.scrollIntoView({ block: "nearest", inline: "center" });
}

// Stockfish needs a moment for each puzzle, so a link's page opens without its answers, and asks while the pupil thinks.
async function fetchRefutations(index) {
  const one = puzzles[index];
  if (!one || one.asked) return;
  one.asked = true;
  const turns = await fetch(link.refutations + index).then((response) => response.json()).catch(() => null);
  one.asked = Array.isArray(turns);
  if (one.asked) turns.forEach(({ moves }, ply) => moves.forEach((move, place) => Object.assign(one.turns[ply].moves[place], move)));
}

// Draw the puzzle as far as it has been solved, and wait for a move.
function resume(message, tone) {
  clearTimeout(timer);
  const moves = movesOf(puzzle);
  board.setUp(puzzle.side, puzzle.pieces, puzzle.last, puzzle.check);
  for (const move of moves) board.play(move, false);
  byId("played").textContent = lineOf(moves);
  byId("reasons").replaceChildren();
  drawSteps();
  if (isFinished(puzzle)) return finish(moves.at(-1));
  board.offer(turn().moves);
  byId("turn").className = `turn ${puzzle.side}`;
  byId("turn").textContent = `${capital(puzzle.side)} to move`;
  byId("about").textContent = "Only your first try counts.";
  byId("hint").textContent = progress.of(puzzle).first ? "Hint" : "Hint (counts as a miss)";
  byId("hint").onclick = () => {
    if (progress.of(puzzle).first) hint();
    else if (board.moves.length) byId("asking").showModal();
  };
  say(message, tone);
  offer("hint", "typing");
}

function finish(last) {
  byId("turn").className = "";
  byId("turn").textContent = last.san.endsWith("#") ? "Checkmate!" : "You got there!";
  say(progress.of(puzzle).first.solved ? "Solved at the first try." : "That is the whole solution.", "right");
  byId("about").textContent = puzzle.about;
  byId("next").textContent = nextIndex() < puzzles.length ? "Next puzzle" : "See results";
  // Another mate than the solution's has neither its reasons nor its follow-up.
  const asSolved = last.uci === puzzle.turns.at(-1).solution;
  const reasons = asSolved ? puzzle.reasons : [];
  byId("reasons").replaceChildren(...reasons.map((text) => Object.assign(document.createElement("li"), { textContent: text })));
  offer("next", "replay", ...(asSolved && puzzle.follow_up.length ? ["follow"] : []));
}

function followUp() {
  resume();
  say(`It could go on: ${lineOf(puzzle.follow_up)}`);
  playOut(puzzle.follow_up);
}

// The next unfinished puzzle, or else the results.
function nextIndex() {
  const index = puzzles.findIndex((one, place) => place > progress.state.current && !isFinished(one));
  const skipped = puzzles.findIndex((one) => !progress.of(one).first);
  return [index, skipped, puzzles.length].find((place) => place >= 0);
}

function answer(move, slide) {
  if (move.right) return accept(move, slide);
  board.play(move, slide);
  if (move.spared) {
    say(`${move.san} is good too, so it does not count against you. Now find the other way.`);
  } else {
    attempt(false);
    board.mark("mistake", [origin(move), target(move)]);
    say(move.why ?? `${move.san} is not the move. Try again.`, "wrong");
  }
  if (move.line?.length) {
    offer("retry");
    byId("retry").focus({ preventScroll: true });
    playOut(move.line);
  } else {
    later(() => resume(byId("message").textContent, byId("message").className), TAKE_BACK_MS);
  }
}

function accept(move, slide) {
  progress.of(puzzle).moves.push(move.uci);
  progress.save();
  const last = movesOf(puzzle).at(-1);
  if (last === move) {
    attempt(true);
    resume();
    if (slide) board.slide(move);
    byId("next").focus({ preventScroll: true });
    return;
  }
  board.play(move, slide);
  say("That's it.", "right");
  later(() => {
    resume(`That's it. ${opponent()} played ${last.san}. Keep going.`, "right");
    board.slide(last);
  }, REPLY_MS);
}

function playOut([move, ...rest]) {
  later(() => {
    board.play(move);
    if (rest.length) playOut(rest);
  }, REFUTATION_MS);
}

// First the piece, then the move. Either way the puzzle was not solved unaided.
function hint() {
  if (!board.moves.length) return;
  attempt(false);
  const square = origin(solution());
  board.mark("hinted", [square]);
  say(`Move the ${board.nameAt(square)} on ${square}.`);
  byId("hint").textContent = "Show the move";
  byId("hint").onclick = () => board.moves.length && accept(solution(), true);
}

function typed(event) {
  event.preventDefault();
  const text = byId("typed").value.trim();
  if (!text || !board.moves.length) return;
  const moves = meant(text, board.moves);
  const ways = new Set(moves.map((move) => origin(move) + target(move)));
  if (ways.size === 1) {
    byId("typed").value = "";
    board.choose(moves);
  } else if (ways.size) {
    say(`More than one piece can play ${text}. Give both squares, as in g1f3.`);
  } else {
    say(`${text} is not a legal move here.`);
  }
}

function drawSteps() {
  [...byId("steps").children].forEach((button, index) => {
    button.setAttribute("aria-current", index === progress.state.current);
    const { first } = progress.of(puzzles[index]);
    button.className = first ? (first.solved ? "solved" : "failed") : "";
    button.setAttribute("aria-label", `Puzzle ${index + 1} ${button.className}`.trim());
  });
  byId("to-results").setAttribute("aria-current", !puzzle);
}

// An arrow at either end of the strip says that there are more puzzles that way.
function drawArrows() {
  const { scrollLeft, scrollWidth, clientWidth } = byId("steps");
  byId("earlier").hidden = scrollLeft < 8;
  byId("further").hidden = scrollLeft + clientWidth > scrollWidth - 8;
}

// The first tap of two may put another button under the finger, and the second is not meant for that one.
function dropSecondTap(event) {
  const button = event.target.closest("button, dialog");
  if (!button || !event.detail) return; // a key's click has no place
  const [last, { x, y }] = [lastTap, event];
  const again = last && Date.now() - last.time < DOUBLE_TAP_MS && Math.hypot(x - last.x, y - last.y) < DOUBLE_TAP_PIXELS;
  if (again && button !== last.button && ![button, last.button].every((one) => one.matches(".square"))) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.type === "click") {
    lastTap = { button, x, y, time: Date.now() };
  }
}

// What the server has on record counts, whichever device it came from.
function adoptResults() {
  const known = puzzles.filter((one) => Object.hasOwn(link.results, one.id));
  for (const one of known) progress.of(one).first = { solved: link.results[one.id] };
  const untried = puzzles.findIndex((one) => !progress.of(one).first);
  if (known.length && !progress.state.current) progress.state.current = untried < 0 ? puzzles.length : untried;
  progress.save();
}

puzzles.forEach((_, index) => {
  const button = byId("steps").appendChild(document.createElement("button"));
  button.textContent = index + 1;
  button.onclick = () => visit(index);
});
for (const type of ["mousedown", "click"]) addEventListener(type, dropSecondTap, { capture: true });
byId("steps").onscroll = drawArrows;
new ResizeObserver(drawArrows).observe(byId("steps"));
byId("earlier").onclick = () => byId("steps").scrollBy(-0.7 * byId("steps").clientWidth, 0);
byId("further").onclick = () => byId("steps").scrollBy(0.7 * byId("steps").clientWidth, 0);
byId("to-results").onclick = () => visit(puzzles.length);
byId("take-hint").onclick = hint;
byId("follow").onclick = followUp;
byId("typing").onsubmit = typed;
byId("retry").onclick = () => resume("Find a better move.");
byId("next").onclick = () => visit(nextIndex());
byId("replay").onclick = () => {
  progress.of(puzzle).moves = [];
  visit(progress.state.current);
};
// The keyboard goes back to where the pupil last moved: the board, or the box.
byId("board").addEventListener("focusin", (event) => (lastInput = event.target));
byId("typed").onfocus = (event) => (lastInput = event.target);
// The same page in another tab must not undo a first attempt.
addEventListener("storage", (event) => {
  if (event.key !== progress.key) return;
  progress.reload();
  show();
});
if (link) adoptResults();
else wirePupils(progress, show);
show();
