// The settings and the baseline, kept in the URL, with their history for undo.

import { debounced } from "./dom.js";

const PINNED = "baseline";
const MAX_STEPS = 500;

/**
 * Equal states give equal text, which is also the URL's fragment.
 * @param {State} state
 */
export function encode({ settings, baseline }) {
  const query = new URLSearchParams([...settings]);
  if (baseline) query.set(PINNED, "");
  for (const [id, value] of baseline ?? []) query.set(`${PINNED}.${id}`, value);
  query.sort();
  return query.toString();
}

/** @returns {State} */
function fromUrl() {
  const query = new URLSearchParams(location.hash.slice(1));
  const [settings, baseline] = [new Map(), new Map()];
  for (const [key, value] of query) {
    if (key.startsWith(`${PINNED}.`)) baseline.set(key.slice(PINNED.length + 1), value);
    else if (key !== PINNED) settings.set(key, value);
  }
  return { settings, baseline: query.has(PINNED) ? baseline : null };
}

/**
 * @param {Settings} settings
 * @param {string} id
 * @param {string | null} value Null for the scenario's own.
 * @returns {Settings}
 */
export function changed(settings, id, value) {
  const result = new Map(settings);
  if (value === null) result.delete(id);
  else result.set(id, value);
  return result;
}

export class History {
  now = fromUrl();
  /** @type {State[]} */
  past = [];
  /** @type {State[]} */
  future = [];
  /** Whether the last step is a drag that goes on. */
  #isOpen = false;
  #onChange;
  #savedAt = -Infinity;
  #saveLater = debounced(100, () => this.#save());

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    addEventListener("hashchange", () => this.set(fromUrl()));
  }

  /**
   * @param {Partial<State>} change
   * @param {boolean} goesOn Whether the next change belongs to the same step.
   */
  set(change, goesOn = false) {
    const next = { ...this.now, ...change };
    const differs = encode(next) !== encode(this.now);
    if (differs && !this.#isOpen) this.past = [...this.past.slice(-MAX_STEPS), this.now];
    const before = this.past.at(-1);
    if (this.#isOpen && !goesOn && before && encode(before) === encode(next)) this.past.pop();
    this.#isOpen = goesOn && (differs || this.#isOpen);
    if (!differs) return;
    this.future = [];
    this.#go(next);
  }

  undo() {
    this.#step(this.past, this.future);
  }

  redo() {
    this.#step(this.future, this.past);
  }

  /**
   * @param {State[]} from
   * @param {State[]} to
   */
  #step(from, to) {
    const next = from.pop();
    if (!next) return;
    to.push(this.now);
    this.#isOpen = false;
    this.#go(next);
  }

  /** @param {State} next */
  #go(next) {
    this.now = next;
    // Browsers ignore a page that changes its URL too often.
    if (performance.now() - this.#savedAt > 1000) this.#save();
    else this.#saveLater();
    this.#onChange();
  }

  #save() {
    this.#savedAt = performance.now();
    history.replaceState(null, "", `#${encode(this.now)}`);
  }
}
