// The conversation with threadsim: it sends the latest settings, and waits for news of their result.

import { encode } from "./state.js";

const RETRY_MS = 2000;
const page = crypto.randomUUID();

/**
 * @param {string} path
 * @param {object} question
 */
export async function ask(path, question) {
  const response = await fetch(path, { method: "POST", body: JSON.stringify({ page, ...question }) }).catch(() => {
    throw new Error("threadsim does not answer. If it was stopped, start it again and open its new URL.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * @typedef {object} Page
 * @property {() => State} state
 * @property {() => { in_use: string | null, in_sight: string[] }} attention The controls whose tracks are wanted.
 * @property {() => number} width Of the charts together.
 * @property {() => boolean} seesMore Whether the lower plots are in sight, or above it.
 * @property {() => void} onNews
 */

export class Link {
  /** @type {Reply | null} */
  reply = null;
  /** The last settings that were valid. @type {Accepted | null} */
  accepted = null;
  /** @type {View | null} */
  view = null;
  /** The last result, which may be that of earlier settings. @type {{ task: number, revision: number, width: number, live: Live } | null} */
  result = null;
  /** Why threadsim cannot be reached, if so. */
  trouble = "";
  /** Rises whenever the file may have changed. */
  epoch = 0;

  #page;
  /** What `reply` is about. */
  #answered = "";
  #isSending = false;
  #isDue = false;

  /** @param {Page} owner */
  constructor(owner) {
    this.#page = owner;
    addEventListener("pagehide", () => navigator.sendBeacon("leave", JSON.stringify({ page })));
  }

  #question() {
    return `${this.epoch} ${encode(this.#page.state())}`;
  }

  /** Whether `reply` is about the settings on the page. */
  get isAnswered() {
    return this.#answered === this.#question();
  }

  /** The view of the settings on the page, or of the last valid ones. */
  get currentView() {
    return this.isAnswered && this.view?.task === this.accepted?.task ? this.view : null;
  }

  /** Likewise for the result. */
  get currentResult() {
    return this.isAnswered && this.result?.task === this.accepted?.task ? this.result : null;
  }

  /** One question is under way at a time, so they keep their order, and a fast drag skips what it has passed. */
  async send() {
    this.#isDue = true;
    if (this.#isSending) return;
    this.#isSending = true;
    while (this.#isDue) {
      this.#isDue = false;
      await this.#attempt(() => this.#sendOnce());
    }
    this.#isSending = false;
  }

  async #sendOnce() {
    const [{ settings, baseline }, question] = [this.#page.state(), this.#question()];
    /** @type {Reply} */
    const reply = await ask("state", {
      settings: Object.fromEntries(settings),
      baseline: baseline && Object.fromEntries(baseline),
      ...this.#page.attention(),
    });
    [this.reply, this.#answered, this.trouble] = [reply, question, ""];
    this.accepted = reply.accepted ?? this.accepted;
  }

  /** Never returns. */
  async listen() {
    await this.send();
    for (let seen = 0; ; ) {
      await this.#attempt(async () => {
        const view = await this.#look(seen);
        seen = view?.revision ?? 0;
        // The last result may be that of another version of the file.
        if (!view) [this.epoch, this.accepted] = [this.epoch + 1, null];
        if (!view || this.trouble) await this.send();
      });
      if (this.trouble) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** Gets the result again, if it was drawn for another width. */
  redraw() {
    if (this.result && this.result.width !== this.#page.width()) this.#attempt(() => this.#look(0));
  }

  /**
   * @param {number} seen The revision that is no news.
   * @returns {Promise<View | null>} Null if threadsim has forgotten this page, as it does when the file changes.
   */
  async #look(seen) {
    const width = this.#page.width();
    const drawn = this.result?.width === width ? this.result.revision : 0;
    /** @type {View | null} */
    const view = await ask("view", { seen, drawn, width, sees_more: this.#page.seesMore() });
    if (view && view.revision >= (this.view?.revision ?? 0)) this.view = view;
    if (view?.result && view.result.revision >= (this.result?.revision ?? 0)) {
      this.result = { task: view.task, width, ...view.result };
    }
    return view;
  }

  /** @param {() => Promise<unknown>} action */
  async #attempt(action) {
    await action().catch((error) => {
      this.trouble = error.message;
    });
    this.#page.onNews();
  }
}
