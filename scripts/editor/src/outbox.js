// Carries what is typed to the server. Until the server has it, a copy stays in the tab's own storage,
// so that a reload or a page change right after a keystroke loses nothing.
const PAUSE_MS = 350;
const PATIENCE_MS = 5000;
// Storing more than this on every keystroke would make typing lag.
const LONGEST_COPY = 1_000_000;

const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

export class Outbox {
  deliver = () => {};
  #name;
  #text;
  #timer = null;
  #retry = null;
  #save = null;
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

  save() {
    this.#save = { id: newId(), text: this.#text() };
    this.send();
  }

  // Streamlit keeps only the latest edit, so each repeats a save that the server has not confirmed.
  send() {
    this.close();
    const [id, text] = [newId(), this.#text()];
    const save = this.#save && { id: this.#save.id, text: this.#save.text === text ? null : this.#save.text };
    this.#awaited = id;
    this.#keep(id);
    this.#insist({ id, visit: this.#visit, text, base: this.#base, save }, 1);
  }

  // What is sent while the server is down is dropped, and nothing says when it is back.
  #insist(edit, tries) {
    this.deliver({ ...edit, tries });
    this.#retry = setTimeout(() => this.#insist(edit, tries + 1), PATIENCE_MS * Math.min(tries, 6));
  }

  // Whether the server has seen every keystroke, so that its text may replace the editor's.
  settle(data) {
    const isNewVisit = this.#visit !== data.visit;
    this.#visit = data.visit;
    if (this.#awaited === data.received) {
      clearTimeout(this.#retry);
      this.#awaited = null;
      this.#save = null;
    }
    if (this.#awaited !== null && isNewVisit) this.send();
    if (this.#timer !== null || this.#awaited !== null) return false;
    this.#base = data.base;
    this.#store(null);
    return true;
  }

  close() {
    clearTimeout(this.#timer);
    clearTimeout(this.#retry);
    this.#timer = null;
  }

  #keep(id) {
    const text = this.#text();
    this.#store(text.length > LONGEST_COPY ? null : JSON.stringify({ id, text, base: this.#base }));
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
