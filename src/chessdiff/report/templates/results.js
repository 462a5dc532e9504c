// The results, and whose they are. On a pupil's link the server knows the name, and nothing has to be saved.

function drawResults(progress, outbox) {
  const attempted = progress.attempted();
  const solved = attempted.filter((puzzle) => progress.of(puzzle).first.solved).length;
  const left = progress.puzzles.length - attempted.length;
  const advice = outbox ? "Your results go to your coach by themselves." : "Send your results to your coach.";
  byId("score").textContent = `${solved} of ${progress.puzzles.length} solved at the first try`;
  byId("remaining").textContent = attempted.length
    ? `${left ? `${left} still to try.` : "You have tried them all."} ${advice}`
    : "You have tried none yet, so there is nothing to send.";
  if (outbox) return;
  const { player } = progress.state;
  byId("player").value = player;
  // Otherwise the next child would type their name over it.
  byId("player").readOnly = Boolean(player.trim());
  byId("rename").hidden = !player.trim();
  byId("save").disabled = byId("copy").disabled = !attempted.length;
  byId("log").value = progress.log();
  byId("log").hidden = !(player.trim() && attempted.length);
  byId("sent").textContent = "";
}

function saveLog(progress) {
  const link = document.createElement("a");
  // The mark at the start tells a spreadsheet that this is UTF-8.
  link.href = URL.createObjectURL(new Blob(["\ufeff", progress.log()], { type: "text/csv" }));
  link.download = `${document.title.slice(0, 60)} - ${progress.state.player.trim()}.csv`;
  link.click();
  // A page is never told whether a download happened.
  return "Look for the file among your downloads. If it is not there, copy the results instead.";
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

// Put a name on this pupil's record, unless another record has it.
function giveName(progress, name) {
  if (![undefined, progress.id].includes(progress.named(name))) {
    byId("sent").textContent = `Another ${name} has results here. Add your surname, or choose Change pupil.`;
    return false;
  }
  progress.state.player = name;
  progress.save();
  drawResults(progress);
  drawPupil(progress);
  return true;
}

function drawPupil(progress) {
  const name = progress.state.player.trim();
  byId("playing").textContent = name ? `${name} is playing.` : "";
}

function askWho(progress) {
  const buttons = progress.begun().map((id) => {
    const record = progress.records[id];
    const tried = `${progress.attempted(record).length} of ${progress.puzzles.length} tried`;
    const button = document.createElement("button");
    button.textContent = `${record.player.trim() || "No name yet"}: ${tried}`;
    button.onclick = () => progress.switchTo(id);
    return button;
  });
  byId("known").replaceChildren(...buttons);
  byId("newcomer").value = "";
  byId("who").showModal();
}

// `show` draws the page again, for another pupil.
function wirePupils(progress, show) {
  byId("sending").onsubmit = async (event) => {
    event.preventDefault();
    if (!giveName(progress, byId("player").value.trim())) return;
    byId("sent").textContent = await (event.submitter.id === "copy" ? copyLog : saveLog)(progress);
  };
  byId("rename").onclick = () => {
    const { player } = progress.state;
    const name = prompt(`How is ${player}'s name spelt? Someone else should cancel, and choose Change pupil.`, player);
    if (name?.trim()) giveName(progress, name.trim());
  };
  byId("reset").onclick = () => {
    if (!confirm(`Delete ${progress.state.player.trim() || "this pupil"}'s results from this page?`)) return;
    progress.clear();
    show();
  };
  byId("change").onclick = () => askWho(progress);
  byId("joining").onsubmit = () => {
    const name = byId("newcomer").value.trim();
    progress.switchTo(progress.named(name));
    progress.state.player ||= name;
    progress.save();
  };
  byId("who").onclose = () => (progress.inDoubt ? askWho(progress) : show());
  if (progress.inDoubt) askWho(progress);
}
