// Attempts on their way to the coach's server. Each stays in the browser until the server has answered for it.
// The server counts only the first attempt at a homework's puzzle, so one that is sent twice does no harm.

const RETRY_MS = 15_000;

class Outbox {
  // `onChange` gets how many attempts wait, whether the link has stopped working, and how many have just arrived.
  constructor({ url, outbox: key }, onChange) {
    Object.assign(this, { url, key, onChange, waiting: [] });
    addEventListener("online", () => this.send());
    setInterval(() => this.send(), RETRY_MS);
    this.send();
  }

  // Another tab may have added or sent some, so every change starts from what is stored.
  change(edit) {
    const all = new Map([...this.waiting, ...(stored(this.key) ?? [])].map((one) => [JSON.stringify(one), one]));
    this.waiting = edit([...all.values()]);
    store(this.key, this.waiting);
  }

  add(attempt) {
    this.change((waiting) => [...waiting, attempt]);
    this.send();
  }

  async send() {
    this.change((waiting) => waiting);
    if (this.sending || !this.waiting.length) return;
    const batch = this.waiting.map((one) => JSON.stringify(one));
    const request = { method: "POST", body: `[${batch}]`, signal: AbortSignal.timeout(RETRY_MS) };
    this.sending = true;
    const response = await fetch(this.url, request).catch(() => null);
    this.sending = false;
    // Only the server's own answer will do: a hotspot's login page says 200.
    const arrived = response?.status === 204;
    if (arrived) this.change((waiting) => waiting.filter((one) => !batch.includes(JSON.stringify(one))));
    if (arrived && this.waiting.length) return this.send();
    this.onChange(this.waiting.length, response?.status === 404, arrived ? batch.length : 0);
  }
}

// Say at the top of the page that results have not arrived.
function showWaiting(count, replaced) {
  const note = document.getElementById("waiting");
  const results = count === 1 ? "1 result" : `${count} results`;
  note.hidden = !count;
  note.textContent = replaced
    ? `This link has stopped working. Open your coach's new one here, to send ${results}.`
    : `No connection. ${results} will be sent when it is back.`;
}
