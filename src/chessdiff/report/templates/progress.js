// What each pupil at this device has done, as the browser keeps it.
//
// Storage 2 is {id: record}, and a record is {player, current, puzzles: {key: {moves, first}}}.
// Storage 1 was a single such record, under another key.

class Progress {
  constructor({ key, key_1: oldKey, pupil, puzzles }) {
    this.key = key;
    this.pupil = pupil;
    this.puzzles = puzzles;
    const old = oldKey && stored(oldKey);
    this.records = stored(key) ?? (old ? { 1: old } : {});
    const inThisTab = withStorage(() => sessionStorage.getItem(key));
    // A reload is the same pupil. Whoever opens the page afresh may be another.
    this.inDoubt = !(inThisTab in this.records) && this.begun().length > 0;
    this.id = inThisTab in this.records ? inThisTab : (Object.keys(this.records)[0] ?? "1");
  }

  // The record of the pupil who is playing. On a page that was made for one pupil, the first is theirs.
  get state() {
    return (this.records[this.id] ??= { player: this.id === "1" ? this.pupil : "", current: 0, puzzles: {} });
  }

  // The ids of the records that have a name or a move in them.
  begun() {
    const used = ({ moves, first }) => first || moves.length;
    return Object.keys(this.records).filter((id) => {
      const { player, puzzles } = this.records[id];
      return player || Object.values(puzzles).some(used);
    });
  }

  // The id of the record with this name, if there is one.
  named(name) {
    return Object.keys(this.records).find((id) => this.records[id].player.trim().toLowerCase() === name.toLowerCase());
  }

  switchTo(id = String(Math.max(0, ...Object.keys(this.records)) + 1)) {
    this.id = id;
    this.inDoubt = false;
    this.save();
  }

  reload() {
    this.records = stored(this.key) ?? {};
  }

  // A puzzle's right `moves` so far, in UCI, and its `first` attempt once that is decided.
  of(puzzle) {
    return (this.state.puzzles[puzzle.key] ??= { moves: [], first: null });
  }

  // Only the first call for a puzzle counts, and only that one returns the attempt.
  attempt(puzzle, solved) {
    if (this.of(puzzle).first) return null;
    this.of(puzzle).first = { solved, time: new Date().toISOString() };
    this.save();
    return this.of(puzzle).first;
  }

  save() {
    store(this.key, { ...this.records, [this.id]: this.state });
    withStorage(() => sessionStorage.setItem(this.key, this.id));
  }

  // Delete this pupil's record, and leave the others.
  clear() {
    delete this.records[this.id];
    this.save();
  }

  attempted(record = this.state) {
    return this.puzzles.filter((puzzle) => record.puzzles[puzzle.key]?.first);
  }

  // The first attempts as CSV, for `chessdiff update`. An apostrophe keeps a name from running as a formula.
  log() {
    const player = this.state.player.trim().replace(/^[=+\-@]/, "'$&");
    const cell = (text) => (/[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
    const rows = this.attempted().map((puzzle) => {
      const { solved, time } = this.of(puzzle).first;
      return `${cell(player)},${cell(puzzle.cell)},${Number(solved)},${time}\n`;
    });
    return `player,puzzle,solved,time\n${rows.join("")}`;
  }
}
