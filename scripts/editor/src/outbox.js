// Carries what is typed to the server. Until the server has it, a copy stays in the tab's own storage,
// so that a reload or a page change right after a keystroke loses nothing.
const PAUSE_MS = 350;

export class Outbox {
  deliver = () => {};
  #name;
  #text;
  #timer = null;
  #awaited = null;
  #base = null;
  #visit = null;

  constructor(key, text) {
    this.#name = `elroi.editor.${key}`;
    this.#text = text;
  }

  // The text that an earlier page could not deliver, or null.
  recover(data) {
    try {
      const kept = JSON.parse(sessionStorage.getItem(this.#name));
      if (!kept || kept.text === data.text || (kept.id && kept.id === data.received)) return null;
      this.#base = kept.base;
      return kept.text;
    } catch {
      return null;
    }
  }

  typed() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.send(), PAUSE_MS);
    this.#keep(null);
  }

  flush() {
    if (this.#timer !== null) this.send();
  }

  send({ save = false } = {}) {
    clearTimeout(this.#timer);
    this.#timer = null;
    this.#awaited = crypto.getRandomValues(new Uint32Array(2)).join("-");
    this.#keep(this.#awaited);
    this.deliver({ id: this.#awaited, visit: this.#visit, text: this.#text(), base: this.#base, save });
  }

  // Whether the server has seen every keystroke, so that its text may replace the editor's.
  settle(data) {
    const isNewVisit = this.#visit !== data.visit;
    this.#visit = data.visit;
    if (this.#awaited === data.received) this.#awaited = null;
    if (this.#awaited !== null && isNewVisit) this.send();
    if (this.#timer !== null || this.#awaited !== null) return false;
    this.#base = data.base;
    this.#store(null);
    return true;
  }

  close() {
    clearTimeout(this.#timer);
    this.#timer = null;
  }

  #keep(id) {
    this.#store(JSON.stringify({ id, text: this.#text(), base: this.#base }));
  }

  #store(value) {
    try {
      sessionStorage.removeItem(this.#name);
      if (value !== null) sessionStorage.setItem(this.#name, value);
    } catch {
      // The storage is full or forbidden. The server still gets the text after the pause.
    }
  }
}
