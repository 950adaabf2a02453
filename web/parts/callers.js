// The chosen function: its cost, its callers and callees, and the filters that it offers.

import { report } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { quantity, share } from "../core/format.js";
import { escapePattern } from "../core/matchers.js";
import { placeOf, readable } from "../core/names.js";
import { current, go } from "../core/state.js";
import { button, iconButton, link, numberCell, simpleTable } from "./controls.js";
import { Loader } from "./loader.js";
import { costCell, functionLabel } from "./top.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { TopReport } from "../core/reports.js" */

const ACTIONS = /** @type {const} */ ([
  ["focus", "Focus", "Keep only the stacks with this function"],
  ["ignore", "Ignore", "Drop the stacks with this function"],
  ["hide", "Hide", "Take this function out of its stacks"],
]);

/** @param {string} name */
function filterButtons(name) {
  const pattern = `^${escapePattern(name)}$`;
  return ACTIONS.map(([key, label, title]) => {
    const apply = () => {
      const earlier = key === "focus" ? "" : current()[key];
      go({
        [key]: earlier ? `${earlier}|${pattern}` : pattern,
        zoom: "",
        function: key === "focus" ? name : "",
      });
    };
    return button(label, apply, { class: "small", title });
  });
}

/**
 * @param {TopReport} answer
 * @param {string} name
 * @param {boolean} mayFilter
 */
function content(answer, name, mayFilter) {
  const own = answer.rows.find((row) => row.relation === "self") ?? {
    function: name,
    self: 0,
    total: 0,
  };
  const cost = (/** @type {number} */ value) =>
    `${quantity(value, answer.unit)} (${share(value, answer.total)})`;
  const list = (/** @type {string} */ relation, /** @type {string} */ title) => {
    const rows = answer.rows
      .filter((row) => row.relation === relation)
      .map((row) => [
        link({ function: row.function }, {}, functionLabel(row)),
        costCell(row.total, { ...answer, total: own.total }),
      ]);
    const table = simpleTable([title, numberCell("Of its total", "th")], rows);
    table.ariaLabel = title;
    return rows.length > 0 && table;
  };
  const close = iconButton("close", "Close the function", () => go({ function: "" }));
  return [
    h(
      "header",
      {},
      h("h3", { title: name }, readable(name).label),
      ...(mayFilter ? filterButtons(name) : []),
      close,
    ),
    h(
      "p",
      {},
      `${current().view === "compare" ? "In the comparison: self" : "Self"} ${cost(own.self)} · Total ${cost(own.total)}`,
    ),
    own.file && h("p", { title: placeOf(own) }, placeOf(own)),
    h("div", { class: "scrolls" }, list("caller", "Callers"), list("callee", "Callees")),
  ];
}

export function callersPanel() {
  const element = h("section", { class: "callers", "aria-label": "Chosen function", hidden: true });
  const loader = new Loader(
    element,
    (/** @type {Parameters} */ parameters, signal) => report("callers", parameters, signal),
    (answer) => show(element, ...content(answer, current().function, !current().granularity)),
  );
  return {
    element,
    /**
     * @param {Parameters} selection
     * @param {string} name
     */
    update(selection, name) {
      element.hidden = !name;
      if (name) loader.load({ ...selection, function: name, limit: 200 });
      else loader.cancel();
    },
  };
}
