// The box for a selector, which completes attribute names and values.

import { report } from "../core/api.js";
import { h, icon, show } from "../core/dom.js";
import { completionAt } from "../core/matchers.js";
import { go } from "../core/state.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { State } from "../core/state.js" */

const MOST_CHOICES = 100;
let boxes = 0;

/**
 * The values of an attribute, or without a `key` the names of attributes.
 * @param {string} key
 * @param {Parameters} selection
 * @param {AbortSignal} [signal]
 */
export async function completions(key, selection, signal) {
  if (key)
    return (await report("values", { ...selection, key }, signal)).rows.map((row) => row.value);
  return (await report("attributes", selection, signal)).rows.map((row) => row.key);
}

export class SelectorBox {
  #list = h("ul", { class: "choices", role: "listbox", id: `choices-${++boxes}`, hidden: true });
  #input = h("input", {
    role: "combobox",
    "aria-controls": this.#list.id,
    "aria-autocomplete": "list",
    "aria-expanded": "false",
    autocomplete: "off",
    spellcheck: "false",
  });
  element = h("div", { class: "field selector" }, icon("filter"), this.#input, this.#list);
  /** @type {Map<string, Promise<string[]>>} */
  #known = new Map();
  /** @type {Parameters} */
  #scope = {};
  /** @type {string[]} */
  #choices = [];
  #active = -1;
  #applied = "";
  #turn = 0;

  /**
   * @param {string} label
   * @param {string} placeholder
   * @param {(selector: string) => Partial<State>} changeFor
   */
  constructor(label, placeholder, changeFor) {
    this.changeFor = changeFor;
    Object.assign(this.#input, { ariaLabel: label, placeholder });
    this.#input.addEventListener("focus", () => {
      this.#known.clear();
      if (!this.#input.value) this.#suggest();
    });
    for (const type of ["input", "click"])
      this.#input.addEventListener(type, () => this.#suggest());
    this.#input.addEventListener("keydown", (event) => this.#press(event));
    // A visit to another window, to copy a name, leaves the selector half typed.
    this.#input.addEventListener("blur", () => document.hasFocus() && this.#submit(true));
    this.#list.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus
  }

  /**
   * @param {string} selector
   * @param {Parameters} scope the type and the time within which to complete
   */
  set(selector, scope) {
    this.#scope = scope;
    if (selector !== this.#applied) this.#input.value = this.#applied = selector;
  }

  focus() {
    this.#input.focus();
  }

  #submit(onBlur = false) {
    this.#offer([]);
    const selector = this.#input.value.trim();
    if (selector !== this.#applied) go(this.changeFor(selector), { onBlur });
  }

  #completion() {
    return completionAt(this.#input.value, this.#input.selectionStart ?? 0);
  }

  async #suggest() {
    const { key, typed, others } = this.#completion();
    const turn = ++this.#turn;
    const id = JSON.stringify([key, others]);
    const pending =
      this.#known.get(id) ??
      // A selector that is half typed need not parse.
      completions(key, { ...this.#scope, select: others, limit: 0 }).catch(() => []);
    this.#known.set(id, pending);
    const all = await pending;
    if (turn !== this.#turn) return;
    const place = (/** @type {string} */ choice) =>
      choice.toLowerCase().indexOf(typed.toLowerCase());
    const choices = [
      ...all.filter((choice) => !place(choice)),
      ...all.filter((choice) => place(choice) > 0),
    ];
    this.#offer(choices.slice(0, MOST_CHOICES));
  }

  /** @param {string[]} choices */
  #offer(choices) {
    this.#turn++;
    this.#choices = choices;
    const option = (/** @type {string} */ choice, /** @type {number} */ at) =>
      h(
        "li",
        { role: "option", id: `${this.#list.id}-${at}`, onclick: () => this.#accept(choice) },
        choice,
      );
    show(this.#list, ...choices.map(option));
    this.#list.hidden = !choices.length;
    this.#input.ariaExpanded = String(choices.length > 0);
    this.#activate(-1);
  }

  /** @param {number} index */
  #activate(index) {
    this.#active = index;
    [...this.#list.children].forEach((option, at) => (option.ariaSelected = String(at === index)));
    this.#input.setAttribute("aria-activedescendant", this.#list.children[index]?.id ?? "");
    this.#list.children[index]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {string} choice */
  #accept(choice) {
    const completion = this.#completion();
    const { text, caret } = completion.accept(choice);
    this.#input.value = text;
    this.#input.setSelectionRange(caret, caret);
    this.#offer([]);
    if (completion.key) this.#submit();
    else this.#suggest();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const count = this.#choices.length;
    if (event.key === "ArrowDown" && !count) this.#suggest();
    else if (event.key === "ArrowDown") this.#activate((this.#active + 1) % count);
    else if (event.key === "ArrowUp" && count)
      this.#activate((Math.max(this.#active, 0) + count - 1) % count);
    else if (["Enter", "Tab"].includes(event.key) && this.#active >= 0)
      this.#accept(this.#choices[this.#active]);
    else if (event.key === "Enter") this.#submit();
    else if (event.key === "Escape") this.#backOut();
    else return;
    event.preventDefault();
  }

  /** Closes the list, or else gives up what was typed. */
  #backOut() {
    const wasOpen = this.#choices.length > 0;
    this.#offer([]);
    if (wasOpen) return;
    this.#input.value = this.#applied;
    this.#input.blur();
  }
}
