// One control: a slider with a field, or a list to choose from, above its track.

import { make, write } from "./dom.js";

/** @typedef {(id: string, value: string | null, goesOn?: boolean) => void} Change Null is the scenario's own value. */

/**
 * A value as the user reads it.
 * @param {Control} control
 * @param {string} value
 */
export function inWords({ stops, choices }, value) {
  return choices[stops.indexOf(value)]?.[0] ?? (value || "none");
}

/** @param {Problem} problem */
export function explained({ cause, fix }) {
  return fix ? `${cause}\nhelp: ${fix}` : cause;
}

export class Row {
  element = make("div", { className: "control" });
  #label = make("label");
  #reset = make("button", { type: "button", className: "reset" }, "↺");
  #field = make("input", { type: "text", placeholder: "none", spellcheck: false, autocomplete: "off" });
  #slider = make("input", { type: "range", min: "0" });
  #list = make("select");
  #track = make("div", { className: "track", ariaHidden: "true" });
  #message = make("p", { className: "problem", role: "alert", hidden: true });

  /** The stops on the screen, which stay as they are during a drag. @type {string[]} */
  #stops = [];
  isDragged = false;
  /** @type {Map<string, Mark | null | undefined>} */
  #marks = new Map();
  /** The other settings, for which the marks hold. */
  #context = "";
  /** @type {string | null} */
  #value = null;
  #drawn = "";

  /**
   * @param {Control} control
   * @param {Change} change
   */
  constructor(control, change) {
    this.control = control;
    const set = (/** @type {string} */ value, goesOn = false) =>
      change(control.id, value === this.control.base ? null : value, goesOn);
    const slide = (/** @type {boolean} */ goesOn) => set(this.#stops[this.#slider.valueAsNumber] ?? "", goesOn);
    this.#slider.oninput = () => slide(true);
    this.#slider.onchange = () => slide(false);
    this.#slider.onpointerdown = () => {
      this.isDragged = true;
    };
    for (const end of ["pointerup", "pointercancel", "blur"]) {
      this.#slider.addEventListener(end, () => {
        // A drag that ends where it began brings no change event.
        if (this.isDragged) slide(false);
        this.isDragged = false;
      });
    }
    this.#field.onchange = () => {
      this.#field.value = this.#field.value.trim() || this.control.base;
      set(this.#field.value);
    };
    this.#field.onkeydown = (event) => {
      if (event.key === "Escape") this.#field.value = this.#value ?? "";
      // While the user is typing, undo belongs to the field.
      if (this.#field.value !== this.#value) event.stopPropagation();
    };
    this.#list.onchange = () => set(this.#stops[this.#list.selectedIndex] ?? "");

    const [entry, handle] = control.choices.length > 0 ? [this.#list, this.#list] : [this.#field, this.#slider];
    this.#reset.onclick = () => {
      change(control.id, null);
      handle.focus();
    };
    entry.id = this.#label.htmlFor = `control-${encodeURIComponent(control.id)}`;
    this.element.dataset.id = this.#label.title = control.id;
    this.element.classList.toggle("choice", entry === this.#list);
    const rail = make("div", { className: "rail" }, this.#track, ...(entry === handle ? [] : [handle]));
    this.element.append(this.#label, this.#reset, entry, rail, this.#message);
  }

  /**
   * @param {string | undefined} setting
   * @param {string} context
   * @param {(Mark | null)[] | undefined} marks For the stops of `control`.
   * @param {string} problem
   */
  show(setting, context, marks, problem) {
    const { base, stops, label, group } = this.control;
    const value = setting ?? base;
    if (context !== this.#context) this.#marks = new Map();
    if (marks) this.#marks = new Map(stops.map((stop, at) => [stop, marks[at]]));
    if (!this.isDragged) this.#stops = stops;
    this.#context = context;
    // Only a new value replaces what the user may be typing.
    if (value !== this.#value) this.#field.value = value;
    this.#value = value;

    const drawn = JSON.stringify([this.control, value, this.#stops, [...this.#marks], problem]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    write(this.#label, label);
    this.element.classList.toggle("changed", value !== base);
    this.#track.classList.toggle("plain", !this.control.has_track);
    this.#reset.title = this.#reset.ariaLabel = `Reset to ${inWords(this.control, base)}`;
    this.#slider.ariaLabel = `${group}, ${label}`;
    this.#field.ariaInvalid = String(problem !== "");
    this.#drawStops(value);
    const isNew = problem !== "" && this.#message.hidden;
    write(this.#message, problem);
    this.#message.hidden = problem === "";
    if (isNew && !this.isDragged) this.#message.scrollIntoView({ block: "nearest" });
  }

  /** @param {string} value */
  #drawStops(value) {
    const { base, choices } = this.control;
    const at = this.#stops.indexOf(value);
    const told = (/** @type {string} */ stop) => {
      const mark = this.#marks.get(stop);
      return inWords(this.control, stop) + (mark ? ` – ${mark}` : "");
    };
    const segments = this.#stops.map((stop) => {
      const segment = make("i", { className: stop === (choices.length > 0 ? value : base) ? "own" : "" });
      segment.dataset.mark = this.#marks.get(stop) ?? "";
      return segment;
    });
    this.#track.replaceChildren(...segments);
    this.#slider.max = String(this.#stops.length - 1);
    if (at >= 0) this.#slider.valueAsNumber = at;
    this.#slider.ariaValueText = told(value);

    // The options are changed in place, since the list may be open.
    this.#list.length = choices.length;
    choices.forEach(([, meaning], index) => {
      const option = /** @type {HTMLOptionElement} */ (this.#list.options[index]);
      write(option, told(this.#stops[index] ?? ""));
      option.title = meaning;
    });
    if (this.#list.selectedIndex !== at && choices.length > 0) this.#list.selectedIndex = at;
  }
}
