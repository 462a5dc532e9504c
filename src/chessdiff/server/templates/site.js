// The server draws the pages. This sends their forms, and works the files, the grid and the board.

const REFRESH_MS = 1000;
const STATES = ["open", "solved", "missed"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const element = (tag, textContent, more = {}) => Object.assign(document.createElement(tag), { textContent }, more);

// Parts of a page are drawn again, so the document listens for them.
function on(type, selector, act) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) act(target, event);
  });
}

// Drawing a page again

let refreshes = 0;

async function fetchPage(address) {
  const response = await fetch(address).catch(() => null);
  return response?.ok ? new DOMParser().parseFromString(await response.text(), "text/html") : null;
}

// The keyboard's place, what is unfolded, and ticks that are not saved yet all stay.
async function refresh() {
  const own = ++refreshes;
  const fresh = await fetchPage(location.href);
  if (own !== refreshes) return;
  if (fresh) {
    const [focused, unfolded, ticks] = [document.activeElement.id, $$("details[open]"), changedCells()];
    $("main").replaceWith($("main", fresh));
    document.title = fresh.title;
    for (const { id } of unfolded) document.getElementById(id)?.setAttribute("open", "");
    for (const old of ticks) {
      const cell = $$(`[data-pupil="${old.closest("tr").dataset.pupil}"] button`).find(({ value }) => value === old.value);
      if (cell) setCell(cell, old.className);
    }
    document.getElementById(focused)?.focus({ preventScroll: true });
  }
  begin();
}

function begin() {
  for (const link of $$("[data-address]")) link.textContent = link.href;
  if ($("[data-working]")) setTimeout(refresh, REFRESH_MS);
  if ($("[data-refute]")) showRefutations();
}

// Sending a form

function say(form, lines) {
  $(".said", form)?.remove();
  if (!lines.length) return;
  const said = form.appendChild(element("div", "", { className: "said", role: "alert" }));
  said.append(...lines.map((line) => element("p", line)));
  said.scrollIntoView({ block: "nearest" });
}

// A file is read here, since a browser reports one that has changed on disk as a failure of the network.
async function contentsOf(form, submitter) {
  const data = new FormData(form, submitter);
  const [files, text] = [[...(form.elements.files?.files ?? [])], data.get("pasted")];
  for (const name of ["files", "pasted"]) data.delete(name);
  if (text?.trim()) data.append("pasted", new Blob([text]), "pasted");
  const most = Number(form.dataset.megabytes);
  if (files.reduce((sum, file) => sum + file.size, 0) > most * 1e6) throw new Error(`That is more than ${most} MB. Send it in parts.`);
  for (const file of files) {
    const bytes = await file.arrayBuffer().catch(() => {
      throw new Error(`${file.name} has changed or moved since you chose it. Choose it again.`);
    });
    data.append("files", new Blob([bytes]), file.name);
  }
  for (const cell of changedCells(form)) data.append("tick", `${cell.closest("tr").dataset.pupil} ${cell.className} ${cell.value}`);
  return data;
}

async function post(form, submitter) {
  const body = await contentsOf(form, submitter);
  const response = await fetch(form.action, { method: "POST", body }).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  return response.json().catch(() => ({ error: `The server answered with the status ${response.status}.` }));
}

// The server doubts which column of a table has a role, so the form gets that question.
function askForColumn(form, { role, candidates }) {
  $$("[data-role]", form).find((label) => label.dataset.role === role)?.remove();
  const label = element("label", `The column with the ${{ fen: "positions", moves: "solutions" }[role] ?? role}`);
  const select = label.appendChild(element("select", "", { name: "column", required: true }));
  label.dataset.role = role;
  select.append(new Option("Choose, and send it again", ""), ...candidates.map((name) => new Option(name, `${role}=${name}`)));
  form.append(label);
  select.focus();
}

on("submit", "form[method=post]", async (form, event) => {
  event.preventDefault();
  if (form.hasAttribute("aria-busy") || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.setAttribute("aria-busy", true);
  const answer = await post(form, event.submitter).catch((error) => ({ error: error.message }));
  if (answer.error) {
    form.removeAttribute("aria-busy");
    say(form, [answer.error]);
    if (answer.candidates) askForColumn(form, answer);
  } else if (answer.location) {
    try {
      sessionStorage.setItem("notes", JSON.stringify(answer.notes));
    } catch {
      for (const note of answer.notes) alert(note);
    }
    form.reset();
    location.assign(new URL(answer.location, document.baseURI));
  } else {
    for (const cell of changedCells(form)) delete cell.dataset.was;
    const id = form.getAttribute("id");
    await refresh();
    form.removeAttribute("aria-busy");
    say(document.getElementById(id) ?? $("#notes"), answer.notes);
  }
});

on("click", "[data-check]", (button) => {
  for (const box of $$("input", button.closest("fieldset"))) box.checked = button.dataset.check === "all";
});

on("click", "[data-copy]", async (button) => {
  const link = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(link.href);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(link);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
});

// Choosing files. The form's own input holds them, and a list shows each with a button to take it out.

function setFiles(form, files) {
  const chosen = new DataTransfer();
  for (const file of new Map(files.map((one) => [one.name, one])).values()) chosen.items.add(file);
  form.elements.files.files = chosen.files;
  form.chosen = [...chosen.files];
  for (const question of $$("[data-role]", form)) question.remove();
  $(".files", form).replaceChildren(...form.chosen.map((file) => {
    const item = element("li", file.name);
    const remove = item.appendChild(element("button", "×", { type: "button", ariaLabel: `Remove ${file.name}` }));
    remove.onclick = () => {
      setFiles(form, form.chosen.filter((other) => other !== file));
      $("[data-choose]", form).focus();
    };
    return item;
  }));
}

const addFiles = (form, files) => setFiles(form, [...(form.chosen ?? []), ...files]);

on("click", "[data-choose]", ({ form }) => {
  const picker = element("input", "", { type: "file", multiple: true });
  picker.onchange = () => addFiles(form, picker.files);
  picker.click();
});
on("change", "[name=files]", (input) => addFiles(input.form, input.files));
on("input", "[name=pasted]", ({ form }) => $$("[data-role]", form).forEach((question) => question.remove()));
on("click", "[data-example]", ({ form }) => {
  const example = $(`#example-${form.elements.mode.value}`);
  addFiles(form, [new File([example.content.textContent], example.dataset.name)]);
});
for (const type of ["dragover", "drop"]) {
  on(type, "html:has([name=files])", (_, event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (type !== "drop") return;
    addFiles($("[name=files]").form, event.dataTransfer.files);
    $(".files").scrollIntoView({ block: "center" });
  });
}

// A homework's grid. Only changed cells are sent, so results that arrived meanwhile stay.

const changedCells = (within) => $$("[data-was]", within);

function setCell(cell, state) {
  cell.dataset.was ??= cell.className;
  cell.className = state;
  cell.ariaLabel = `${cell.parentElement.cellIndex}: ${state}`;
  if (state === cell.dataset.was) delete cell.dataset.was;
}

function goFrom(cell, [right, down]) {
  const row = cell.closest("table").rows[cell.closest("tr").rowIndex + down];
  const next = row?.cells[cell.parentElement.cellIndex + right]?.querySelector("button");
  if (!next) return false;
  for (const other of $$("#grid td [tabindex='0'], #grid td button:not([tabindex])")) other.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
  return true;
}

on("click", "#grid td button", (cell) => setCell(cell, STATES[(STATES.indexOf(cell.className) + 1) % 3]));
on("keydown", "#grid td button", (cell, event) => {
  const state = { 1: "solved", 0: "missed", Delete: "open", Backspace: "open" }[event.key];
  if (!state && !ARROWS[event.key]) return;
  event.preventDefault();
  if (!state) return goFrom(cell, ARROWS[event.key]);
  setCell(cell, state);
  if (!goFrom(cell, [1, 0])) goFrom(cell, [1 - cell.parentElement.cellIndex, 1]);
});
addEventListener("beforeunload", (event) => changedCells().length && event.preventDefault());

// A puzzle's board. Each move's button holds the diagram after it.

function showMove(move) {
  for (const other of $$(".move")) other.setAttribute("aria-current", other === move);
  $("#diagram").replaceChildren($("template", move).content.cloneNode(true));
}

function step(way) {
  const current = $(".move[aria-current=true]");
  const line = $$(".move", current.closest(".line"));
  showMove(line[line.indexOf(current) + way] ?? (way < 0 ? $(".move") : current));
}

async function showRefutations() {
  const fresh = await fetchPage(`${location.href}&refute=1`);
  if (fresh) $("[data-refute]")?.replaceWith($("#refutations", fresh));
  else $("[data-refute]")?.replaceChildren(element("p", "Stockfish did not answer. Reload the page to ask again."));
}

on("click", ".move", showMove);
on("click", "[data-step]", (button) => step(Number(button.dataset.step)));
on("keydown", "html:has(#diagram)", (_, { key, altKey, metaKey }) => {
  if (ARROWS[key]?.[0] && !altKey && !metaKey) step(ARROWS[key][0]);
});

// A page that the browser kept for Back may be out of date.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// A pupil's own page sends the attempts that were made with no connection.
if ($("[data-outbox]")) {
  new Outbox($("[data-outbox]").dataset, (waiting, replaced, arrived) => (arrived ? refresh() : showWaiting(waiting, replaced)));
}

try {
  $("#notes").append(...JSON.parse(sessionStorage.getItem("notes") ?? "[]").map((note) => element("p", note)));
  sessionStorage.removeItem("notes");
} catch {} // they were shown before the last page was left
begin();
