// The page at /. The server reads, rates, filters and draws; this sends the files and shows what comes back.
"use strict";

const $ = (id) => document.getElementById(id);
const input = $("input"), filters = $("filters");
const REFRESH_MS = 1500;

let files = [];
let sent = new URLSearchParams(location.hash.slice(1));  // the uploads' keys, which so outlast a reload
let sending = null;
let latestView = 0;

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

// Throws the server's own reason, if it gives one.
async function ask(path, query, options) {
  const response = await fetch(`page/${path}?${query}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("the server does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  throw new Error(failure.error);
}

function queryOf(form) {
  return new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
}

// Choosing what to send

function showMode() {
  const mode = input.elements.mode.value;
  for (const part of input.querySelectorAll("[data-mode]")) part.hidden = part.disabled = part.dataset.mode !== mode;
  $("text").placeholder = $("text").dataset[mode];
}

function setFiles(chosen) {
  files = chosen;
  $("files").replaceChildren(...files.map((file) => {
    const remove = element("button", "×", { type: "button", ariaLabel: `Remove ${file.name}` });
    remove.onclick = () => setFiles(files.filter((other) => other !== file));
    const item = element("li", "");
    item.append(element("span", file.name), remove);
    return item;
  }));
}

for (const radio of input.elements.mode) radio.onchange = showMode;
$("choose").onclick = () => $("picker").click();
$("picker").onchange = ({ target }) => {
  setFiles([...files, ...target.files]);
  target.value = "";
};
$("example").onclick = () => {
  $("text").value = $(`example-${input.elements.mode.value}`).content.textContent;
  setFiles([]);
  input.requestSubmit();
};
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    input.classList.toggle("dropping", name === "dragover");
    if (name === "drop") setFiles([...files, ...event.dataTransfer.files]);
  });
}

// Sending it

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function send(file, query) {
  const most = Number(input.dataset.megabytes);
  if (file.size > most * 1e6) throw new Error(`it is larger than ${most} MB. Send it in parts`);
  const noun = query.get("mode") === "games" ? "game" : "puzzle";
  $("bar").removeAttribute("value");
  $("doing").textContent = `Reading ${file.name}`;
  query.set("name", file.name);
  const response = await ask("upload", query, { method: "POST", body: file, signal: sending.signal });
  let refreshed = Date.now();
  for await (const { upload, done, total, error } of linesOf(response)) {
    if (error) throw new Error(error);
    if (!sent.getAll("upload").includes(upload)) sent.append("upload", upload);
    if (done) $("bar").value = done / total;
    $("doing").textContent = `${file.name}: ${done.toLocaleString("en")} of ${plural(total, noun)}`;
    if (Date.now() - refreshed > REFRESH_MS && !$("cards").querySelector("details[open]")) {
      await show();
      refreshed = Date.now();
    }
  }
}

input.onsubmit = async (event) => {
  event.preventDefault();
  if (sending) return;
  const text = $("text").value, query = queryOf(input);
  const all = text.trim() ? [new File([text], "pasted"), ...files] : files;
  const complain = (words) => $("problems").append(element("li", words));
  $("problems").replaceChildren();
  if (!all.length) return complain(`Paste some ${query.get("mode")} or choose a file first.`);

  sending = new AbortController();
  sent = new URLSearchParams(query.has("player") ? { player: query.get("player") } : {});
  filters.reset();
  $("notes").textContent = "";
  $("results").hidden = $("start").hidden = true;
  $("progress").hidden = false;
  $("progress").scrollIntoView({ block: "nearest" });
  for (const file of all) {
    const own = new URLSearchParams(query);
    if (!files.includes(file)) own.set("encoding", "utf-8");  // the browser has encoded the pasted text
    await send(file, own).catch((error) => {
      const named = error.message.startsWith(`${file.name}: `);
      if (!sending.signal.aborted) complain(named ? error.message : `${file.name}: ${error.message}`);
    });
  }
  history.replaceState(null, "", `#${sent}`);
  await show();
  sending = null;
  $("progress").hidden = true;
  $("start").hidden = false;
  ($("problems").children.length ? $("problems") : $("results")).scrollIntoView({ block: "start" });
};
$("stop").onclick = () => sending.abort();

// Showing and downloading the results

const choice = () => `${sent}&${queryOf(filters)}`;

function notify(words) {
  $("notice").textContent = words ? sentence(words) : "";
}

// Shows the cards from `start` on. Their HTML is the server's, which escapes whatever came from a file.
async function show(start = 0) {
  if (!sent.has("upload")) return;
  const own = ++latestView;
  const view = await ask("view", `${choice()}&start=${start}`).then((response) => response.json()).catch((error) => error);
  if (own !== latestView) return;
  $("results").hidden = false;
  if (view instanceof Error) {
    $("download").disabled = true;
    $("tools").hidden = !$("summary").children.length;
    return notify(view.message);
  }
  notify(view.notice);
  if (!start) {
    $("summary").innerHTML = view.summary;
    $("notes").textContent = view.notes;
    $("cards").replaceChildren();
    const theme = filters.elements.theme, chosen = theme.value;
    theme.replaceChildren(theme.options[0], ...view.themes.map(([value, name]) => new Option(name, value)));
    theme.value = chosen;
  }
  $("cards").insertAdjacentHTML("beforeend", view.cards);
  $("tools").hidden = !view.rated;
  $("kind").hidden = !view.mined;
  $("more").hidden = $("cards").children.length >= view.chosen;
  $("download").disabled = !view.chosen;
  $("download").textContent = `Download ${plural(view.chosen, "puzzle")}`;
}

let typing;
filters.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(show, 250);
};
filters.onsubmit = (event) => event.preventDefault();
$("more").onclick = () => show($("cards").children.length);

function showFormat() {
  const isPage = "page" in $("format").selectedOptions[0].dataset;
  for (const part of $("saving").querySelectorAll(".for-pages")) part.hidden = !isPage;
}

$("format").onchange = showFormat;
$("saving").onsubmit = async (event) => {
  event.preventDefault();
  const button = $("download"), label = button.textContent;
  Object.assign(button, { disabled: true, textContent: "Preparing…" });
  try {
    const response = await ask("download", `${choice()}&${queryOf($("saving"))}`);
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    const link = element("a", "", { href: URL.createObjectURL(await response.blob()), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } catch (error) {
    notify(error.message);
  }
  Object.assign(button, { disabled: false, textContent: label });
};

// On a phone the tools start folded, so that the first board is in sight.
for (const tool of $("tools").children) tool.open = matchMedia("(min-width: 60em)").matches;
showMode();
showFormat();
show();
