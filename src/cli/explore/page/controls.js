// The panel of controls: their groups, the search, and the list of changes.

import { byId, make } from "./dom.js";
import { explained, inWords, Row } from "./row.js";
import { changed, encode } from "./state.js";

/** With more controls than this, only the first groups begin unfolded. */
const MAX_UNFOLDED = 30;

const search = /** @type {HTMLInputElement} */ (byId("search"));

export class Panel {
  /** @type {Map<string, Row>} */
  #rows = new Map();
  /** @type {Map<string, { element: HTMLDetailsElement, list: HTMLElement, wasOpen: boolean }>} */
  #groups = new Map();
  /** @type {Control[]} */
  #controls = [];
  /** @type {Set<Element>} */
  #inSight = new Set();
  /** @type {string | null} */
  #inUse = null;
  /** @type {string | null} */
  #lastChanged = null;
  /** @type {{ cause: string, id: string | null }} */
  #blamed = { cause: "", id: null };
  #arranged = "";
  #listed = "";
  #isSearching = false;
  /** @type {import("./row.js").Change} */
  #change;
  #observer;

  /**
   * @param {import("./row.js").Change} change
   * @param {() => void} onAttention Called when other tracks are wanted.
   */
  constructor(change, onAttention) {
    this.#change = (id, value, goesOn) => {
      this.#inUse = this.#lastChanged = id;
      change(id, value, goesOn);
    };
    this.#observer = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) this.#inSight[isIntersecting ? "add" : "delete"](target);
      onAttention();
    });
    byId("controls").addEventListener("focusin", ({ target }) => {
      this.#inUse = /** @type {Element} */ (target).closest(".control")?.getAttribute("data-id") ?? null;
      onAttention();
    });
    byId("controls").addEventListener("pointerup", onAttention);
    document.addEventListener("visibilitychange", onAttention);
    search.oninput = () => this.#filter();
    search.onkeydown = (event) => {
      event.stopPropagation();
      if (event.key !== "Enter") return;
      const first = [...this.#rows.values()].find((row) => !row.element.hidden);
      /** @type {HTMLElement | undefined} */ (first?.element.querySelector('select, [type="range"]'))?.focus();
    };
    byId("fold").onclick = () => {
      byId("fold").ariaExpanded = String(!document.body.classList.toggle("folded"));
    };
  }

  attention() {
    if (document.hidden) return { in_use: null, in_sight: [] };
    const inSight = [...this.#rows].filter(([, row]) => this.#inSight.has(row.element));
    return { in_use: this.#inUse, in_sight: inSight.map(([id]) => id) };
  }

  /**
   * The control beside which a problem stands: the one that it names, or else the one whose change brought it.
   * @param {Problem} problem
   * @param {Settings} settings
   */
  #placeOf({ control, cause }, settings) {
    if (cause !== this.#blamed.cause) this.#blamed = { cause, id: this.#lastChanged };
    return control ?? (settings.has(this.#blamed.id ?? "") ? this.#blamed.id : null);
  }

  /**
   * Whether the message of `problem` can be read beside a control.
   * @param {Problem} problem
   * @param {Settings} settings
   */
  shows(problem, settings) {
    const row = this.#rows.get(this.#placeOf(problem, settings) ?? "");
    return row !== undefined && this.#inSight.has(row.element);
  }

  /**
   * "Server web, Threads: 12", for each setting.
   * @param {Settings} settings
   */
  describe(settings) {
    return [...settings].map(([id, value]) => {
      const control = this.#rows.get(id)?.control;
      if (!control) return { id, text: `${id} = ${value}` };
      const group = control.group === "Scenario" ? "" : `${control.group} · `;
      return { id, text: `${group}${control.label} = ${inWords(control, value)}` };
    });
  }

  /**
   * @param {Settings} settings
   * @param {import("./link.js").Link} link
   */
  show(settings, { reply, epoch, isAnswered, currentView }) {
    if (!reply) return;
    if (reply.controls !== this.#controls) this.#take(reply.controls);
    this.#arrange(settings);
    // With a problem, the view is that of other settings.
    const tracks = new Map(Object.entries((!reply.problem && currentView?.tracks) || {}));
    const problem = isAnswered ? reply.problem : undefined;
    if (isAnswered && !problem) this.#blamed.cause = "";
    const place = problem && this.#placeOf(problem, settings);
    for (const [id, row] of this.#rows) {
      const context = `${epoch} ${encode({ settings: changed(settings, id, null), baseline: null })}`;
      row.show(settings.get(id), context, tracks.get(id), problem && id === place ? explained(problem) : "");
    }
    byId("legend").hidden = !reply.controls.some((control) => control.has_track);
    this.#listChanges(settings);
  }

  /**
   * Keeps the rows that stay.
   * @param {Control[]} controls
   */
  #take(controls) {
    const old = this.#rows;
    this.#controls = controls;
    this.#rows = new Map(
      controls.map((it) => [it.id, Object.assign(old.get(it.id) ?? new Row(it, this.#change), { control: it })]),
    );
    if ([...this.#rows.keys()].some((id) => !old.has(id))) this.#arranged = "";
  }

  /**
   * Puts the rows into their groups. That would end a drag, so it waits for one.
   * @param {Settings} settings
   */
  #arrange(settings) {
    const [ids, focused] = [JSON.stringify([...this.#rows.keys()]), document.activeElement];
    if (ids === this.#arranged || [...this.#rows.values()].some((row) => row.isDragged)) return;
    this.#arranged = ids;
    this.#observer.disconnect();
    this.#inSight.clear();
    for (const { list } of this.#groups.values()) list.replaceChildren();
    const shown = [...this.#rows.values()].map(({ control, element }, index) => {
      const isOpen = this.#rows.size <= MAX_UNFOLDED || index < MAX_UNFOLDED / 3;
      const group = this.#group(control.group, isOpen);
      group.element.open ||= settings.has(control.id);
      group.list.append(element);
      this.#observer.observe(element);
      return group.element;
    });
    byId("controls").replaceChildren(...new Set(shown));
    this.#filter();
    if (focused instanceof HTMLElement) focused.focus();
  }

  /**
   * @param {string} name
   * @param {boolean} open For a new one.
   */
  #group(name, open) {
    let group = this.#groups.get(name);
    if (!group) {
      const list = make("div");
      group = { element: make("details", { open }, make("summary", {}, name), list), list, wasOpen: open };
      this.#groups.set(name, group);
    }
    return group;
  }

  /** A control matches if it has every word. The search unfolds its groups only while it lasts. */
  #filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matching = new Set();
    for (const { control, element } of this.#rows.values()) {
      const text = [control.group, control.label, control.id, ...control.choices.map(([name]) => name)].join(" ");
      element.hidden = !words.every((word) => text.toLowerCase().includes(word));
      if (!element.hidden) matching.add(control.group);
    }
    for (const [name, group] of this.#groups) {
      if (!this.#isSearching) group.wasOpen = group.element.open;
      group.element.open = words.length > 0 || group.wasOpen;
      group.element.hidden = !matching.has(name);
    }
    this.#isSearching = words.length > 0;
    byId("no-match").hidden = matching.size > 0;
  }

  /** @param {Settings} settings */
  #listChanges(settings) {
    const changes = this.describe(settings);
    if (JSON.stringify(changes) === this.#listed) return;
    this.#listed = JSON.stringify(changes);
    const items = changes.map(({ id, text }) => {
      const remove = make("button", { type: "button", ariaLabel: `Reset ${text}`, title: "Reset" }, "×");
      remove.onclick = () => {
        this.#change(id, null);
        (byId("changes").querySelector("button") ?? search).focus({ preventScroll: true });
      };
      return make("li", {}, make("span", {}, text), remove);
    });
    byId("changes").replaceChildren(...items);
    byId("changed").hidden = items.length === 0;
  }
}
