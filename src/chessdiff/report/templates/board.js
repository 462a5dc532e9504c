// The board: it draws a position, and turns taps, drags and keys into one of the moves on offer.
// It knows no rule of chess. A move is {uci, changes}, and `changes` says what each square then holds.

const byId = (id) => document.getElementById(id);
const origin = (move) => move.uci.slice(0, 2);
const target = (move) => move.uci.slice(2, 4);
// Where a piece may be put down to make a move. To castle, the king may also go onto its rook.
const landings = (move) =>
  move.san.includes("O-O") ? [target(move), (target(move)[0] === "g" ? "h" : "a") + target(move)[1]] : [target(move)];

const PIECE_NAMES = { k: "king", q: "queen", r: "rook", b: "bishop", n: "knight", p: "pawn" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DRAG_PIXELS = 6;
const SLIDE_MS = matchMedia("(prefers-reduced-motion)").matches ? 0 : 180;

class Board {
  constructor(element, onMove) {
    this.element = element;
    this.onMove = onMove;
    this.squares = Array.from({ length: 64 }, (_, place) => {
      const square = element.appendChild(document.createElement("button"));
      square.className = (place + (place >> 3)) % 2 ? "square dark" : "square";
      square.tabIndex = place === 56 ? 0 : -1;
      square.innerHTML =
        '<svg viewBox="0 0 45 45"><use/></svg><small class="rank"></small><small class="file"></small>';
      square.onclick = () => this.pick(square.dataset.square);
      square.onkeydown = (event) => this.key(event, place);
      square.onpointerdown = (event) => this.grab(event, square);
      return square;
    });
    // Otherwise a quick drag counts as a flick, and the next tap is spent on stopping it.
    const keepStill = (event) => element.querySelector(".moving") && event.preventDefault();
    element.addEventListener("touchmove", keepStill, { passive: false });
  }

  // Show `pieces` from `side`'s end of the board.
  setUp(side, pieces, last, check) {
    this.side = side;
    this.pieces = { ...pieces };
    this.squares.forEach((square, place) => {
      const seen = side === "white" ? place : 63 - place;
      const [file, rank] = ["abcdefgh"[seen % 8], 8 - (seen >> 3)];
      square.dataset.square = file + rank;
      square.querySelector(".rank").textContent = place % 8 ? "" : rank;
      square.querySelector(".file").textContent = place < 56 ? "" : file;
    });
    this.draw(last, check);
  }

  play(move, slide = true) {
    Object.assign(this.pieces, move.changes);
    this.draw(move, move.check);
    if (slide) this.slide(move);
  }

  draw(last, check) {
    for (const square of this.squares) {
      const name = square.dataset.square;
      const piece = this.pieces[name];
      square.querySelector("use").setAttribute("href", piece ? `#${piece}` : "");
      square.classList.toggle("occupied", Boolean(piece));
      const colour = piece && (piece === piece.toLowerCase() ? "black" : "white");
      square.setAttribute("aria-label", piece ? `${name}, ${colour} ${this.nameAt(name)}` : name);
    }
    this.mark("last", last ? [origin(last), target(last)] : []);
    this.mark("check", [check]);
    this.mark("mistake", []);
    this.mark("hinted", []);
    this.offer([]);
  }

  slide(move) {
    const [from, to] = [this.at(origin(move)), this.at(target(move))];
    const piece = to.firstChild;
    const start = `${from.offsetLeft - to.offsetLeft}px ${from.offsetTop - to.offsetTop}px`;
    piece.animate({ translate: [start, "0 0"], zIndex: [3, 3] }, { duration: SLIDE_MS, easing: "ease-out" });
  }

  at(name) {
    return this.squares.find((square) => square.dataset.square === name);
  }

  nameAt(name) {
    return PIECE_NAMES[this.pieces[name].toLowerCase()];
  }

  mark(style, names) {
    for (const square of this.squares) square.classList.toggle(style, names.includes(square.dataset.square));
  }

  // Let the pupil choose among `moves`.
  offer(moves) {
    this.moves = moves;
    this.mark("movable", moves.map(origin));
    this.select(null);
  }

  select(name) {
    const moves = this.moves.filter((move) => origin(move) === name);
    this.selected = moves.length ? name : null;
    this.mark("selected", [this.selected]);
    this.mark("target", moves.flatMap(landings));
    for (const square of this.squares) square.ariaPressed = square.dataset.square === this.selected || null;
  }

  // A square was chosen: move the selected piece there, or else select what stands on it.
  pick(name, slide = true) {
    const moves = this.moves.filter((move) => origin(move) === this.selected && landings(move).includes(name));
    if (moves.length) this.choose(moves, slide);
    else this.select(name);
  }

  // One move, or a pawn's four promotions, of which the pupil is asked for one.
  choose(moves, slide = true) {
    if (moves.length === 1) return this.onMove(moves[0], slide);
    const dialog = byId("promotion");
    const buttons = [...dialog.querySelectorAll("button")];
    for (const button of buttons) {
      const move = moves.find((one) => one.uci.endsWith(button.value));
      button.querySelector("use").setAttribute("href", `#${move.changes[target(move)]}`);
      button.onclick = () => this.onMove(move, true);
    }
    dialog.onclick = () => dialog.close();
    dialog.onkeydown = (event) => {
      if (!ARROWS[event.key]) return;
      event.preventDefault();
      const [right, down] = ARROWS[event.key];
      buttons.at((buttons.indexOf(document.activeElement) + right + down) % buttons.length).focus();
    };
    this.select(null);
    dialog.showModal();
  }

  key(event, place) {
    if (event.key === "Escape") this.select(null);
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const [right, down] = ARROWS[event.key];
    const within = (index) => Math.min(Math.max(index, 0), 7);
    const next = this.squares[8 * within((place >> 3) + down) + within((place % 8) + right)];
    for (const square of this.squares) square.tabIndex = square === next ? 0 : -1;
    next.focus();
  }

  // A press becomes a drag once it has travelled. Until then it may still be a tap, which `onclick` gets.
  grab(press, square) {
    if (press.button || !press.isPrimary || !square.classList.contains("movable")) return;
    const piece = square.firstChild;
    const home = square.getBoundingClientRect();
    const held = new AbortController();
    const listen = (type, act) =>
      addEventListener(type, (event) => event.pointerId === press.pointerId && act(event), held);
    const release = () => {
      held.abort();
      piece.classList.remove("moving");
      piece.style.translate = "";
    };
    listen("pointermove", ({ x, y }) => {
      if (!piece.classList.contains("moving")) {
        if (Math.hypot(x - press.x, y - press.y) < DRAG_PIXELS) return;
        piece.classList.add("moving");
        this.select(square.dataset.square);
      }
      piece.style.translate = `${x - home.x - home.width / 2}px ${y - home.y - home.height / 2}px`;
    });
    listen("pointerup", ({ x, y }) => {
      const dragged = piece.classList.contains("moving");
      release();
      if (dragged) this.pick(document.elementFromPoint(x, y)?.closest(".square")?.dataset.square, false);
    });
    listen("pointercancel", release);
  }
}
