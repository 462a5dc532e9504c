// What the pupil has done. The browser keeps it, and it leaves the page only as the log that they save or copy.

class Progress {
  constructor(key, puzzles) {
    this.key = key;
    this.puzzles = puzzles;
    this.load();
  }

  load() {
    this.state = { player: "", current: 0, puzzles: {} };
    this.withStorage((storage) => Object.assign(this.state, JSON.parse(storage.getItem(this.key))));
  }

  // Some browsers refuse a local file its storage. The page then works until it is closed, and says so.
  withStorage(use) {
    try {
      use(localStorage);
    } catch {
      byId("forgetful").hidden = false;
    }
  }

  // A puzzle's right `moves` so far, in UCI, and its `first` attempt once that is decided.
  of(puzzle) {
    return (this.state.puzzles[puzzle.key] ??= { moves: [], first: null });
  }

  // Only the first call for a puzzle counts.
  attempt(puzzle, solved) {
    this.of(puzzle).first ??= { solved, time: new Date().toISOString() };
    this.save();
  }

  save() {
    this.withStorage((storage) => storage.setItem(this.key, JSON.stringify(this.state)));
  }

  clear() {
    this.withStorage((storage) => storage.removeItem(this.key));
  }

  attempted() {
    return this.puzzles.filter((puzzle) => this.of(puzzle).first);
  }

  // The first attempts as CSV, for `chessdiff update`. An apostrophe keeps a name from running as a formula.
  log() {
    const player = this.state.player.trim().replace(/^[=+\-@]/, "'$&");
    const cell = (text) => (/[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
    const rows = this.attempted().map((puzzle) => {
      const { solved, time } = this.of(puzzle).first;
      return `${cell(player)},${cell(puzzle.id)},${Number(solved)},${time}\n`;
    });
    return `player,puzzle,solved,time\n${rows.join("")}`;
  }
}

function drawResults(progress) {
  const attempted = progress.attempted();
  const solved = attempted.filter((puzzle) => progress.of(puzzle).first.solved).length;
  const left = progress.puzzles.length - attempted.length;
  byId("score").textContent = `${solved} of ${progress.puzzles.length} solved at the first try`;
  byId("remaining").textContent = left
    ? `${left} still to try. You can send your results now, and again later.`
    : "You have tried them all. Send your results to your coach.";
  byId("player").value = progress.state.player;
  byId("log").value = progress.log();
  byId("log").hidden = !progress.state.player.trim();
  byId("sent").textContent = "";
}

function saveLog(progress) {
  const link = document.createElement("a");
  // The mark at the start tells a spreadsheet that this is UTF-8.
  link.href = URL.createObjectURL(new Blob(["\ufeff", progress.log()], { type: "text/csv" }));
  link.download = `${document.title.slice(0, 60)} - ${progress.state.player.trim()}.csv`;
  link.click();
  return "Saved. Look for the file among your downloads.";
}

async function copyLog(progress) {
  try {
    await navigator.clipboard.writeText(progress.log());
    return "Copied. Paste it into a message.";
  } catch {
    byId("log").select();
    return "This browser lets only you copy. The text below is selected for you.";
  }
}

function wireResults(progress) {
  byId("player").oninput = (event) => {
    progress.state.player = event.target.value;
    progress.save();
    drawResults(progress);
  };
  byId("sending").onsubmit = async (event) => {
    event.preventDefault();
    byId("sent").textContent = await (event.submitter.id === "copy" ? copyLog : saveLog)(progress);
  };
  byId("reset").onclick = () => {
    if (!confirm("Clear the name and every result on this page?")) return;
    progress.clear();
    location.reload();
  };
}
