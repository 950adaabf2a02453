// What a result says about itself.

import { h } from "../core/dom.js";
import { cleared, current, go, href } from "../core/state.js";
import { button } from "./controls.js";

/** @import { Summary } from "../core/reports.js" */

/** @param {string} note */
function sentence(note) {
  return h("p", {}, `${note.charAt(0).toUpperCase()}${note.slice(1)}.`);
}

/**
 * @param {Summary & {base?: Summary}} summary
 * @param {HTMLElement | false} [more]
 */
export function notes(summary, more = false) {
  const own = summary.notes;
  const ofBase = (summary.base?.notes ?? []).filter((note) => !own.includes(note));
  // The picker already shows which type was taken, and which others there are.
  const isNews = (/** @type {string} */ note) => !note.startsWith("this is type ");
  const all = [...own.filter(isNews), ...ofBase.filter(isNews).map((note) => `baseline: ${note}`)];
  return (
    (all.length > 0 || more) &&
    h("div", { class: "notes", role: "note" }, ...all.map(sentence), more)
  );
}

/** @param {Summary} summary an empty one */
export function nothingHere(summary) {
  const { from, to } = current();
  const unfiltered = cleared("view", "from", "to");
  return h(
    "div",
    { class: "nothing" },
    h("h2", {}, "No samples match"),
    ...summary.notes.map(sentence),
    h(
      "div",
      { class: "row" },
      (from || to) && button("Show all time", () => go({ from: "", to: "", window: "" })),
      href(unfiltered) !== href({}) && button("Clear the filters", () => go(unfiltered)),
    ),
  );
}
