// The chosen function: its cost, its callers and callees, and the filters that it offers.

import { report } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { growth, integer, quantity, share } from "../core/format.js";
import { escapePattern } from "../core/matchers.js";
import { placeOf, readable } from "../core/names.js";
import { current, go, patternsOf } from "../core/state.js";
import { button, iconButton, link, numberCell, simpleTable } from "./controls.js";
import { Loader } from "./loader.js";
import { changeCell, costCell, functionLabel } from "./top.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { Costs, Origin, TopReport } from "../core/reports.js" */

const FIRST_ROWS = 200;

const ACTIONS = /** @type {const} */ ([
  ["focus", "Focus", "Keep only the stacks with this function"],
  ["ignore", "Ignore", "Drop the stacks with this function"],
  ["hide", "Hide", "Take this function out of its stacks"],
]);

/** @param {string} name */
function filterButtons(name) {
  const pattern = `^${escapePattern(name).replaceAll("\n", "\\n")}$`;
  return ACTIONS.map(([key, label, title]) => {
    const apply = () =>
      go({
        [key]: [...new Set([...patternsOf(current()[key]), pattern])].join("\n"),
        zoom: "",
        function: key === "focus" ? name : "",
      });
    return button(label, apply, { class: "small", title });
  });
}

function sourceButton() {
  const { source } = current();
  const props = { class: "small", "aria-pressed": String(Boolean(source)) };
  return button("Source", () => go({ source: source ? "" : "1" }), props);
}

/**
 * The rows of one relation. In a comparison they have both sides, the largest change first.
 * @param {TopReport[]} sides the selection, and perhaps its baseline
 * @param {string} relation
 * @param {number} scale of the baseline
 * @returns {(Costs & Origin)[]}
 */
function related([main, base], relation, scale) {
  const of = (/** @type {TopReport} */ side) =>
    side.rows.filter((row) => row.relation === relation);
  if (!base) return of(main);
  const rows = new Map(
    of(main).map((row) => [row.function, { ...row, base_self: 0, base_total: 0 }]),
  );
  for (const row of of(base)) {
    const own = rows.get(row.function) ?? { ...row, self: 0, total: 0 };
    rows.set(row.function, { ...own, base_self: row.self * scale, base_total: row.total * scale });
  }
  return [...rows.values()].sort(
    (a, b) => Math.abs(b.total - b.base_total) - Math.abs(a.total - a.base_total),
  );
}

/**
 * @param {TopReport[]} sides
 * @param {number} scale
 */
function content(sides, scale) {
  const isDiff = sides.length > 1;
  const { unit, whole } = sides.find((side) => !side.empty) ?? sides[0];
  const [own] = related(sides, "self", scale);
  if (!own) return [h("p", {}, "No sample of this selection has this function.")];

  const cost = (/** @type {number} */ value, base = 0) =>
    isDiff
      ? `${quantity(base, unit)} → ${quantity(value, unit)} (${growth(base, value)})`
      : `${quantity(value, unit)} (${share(value, whole)})`;
  const list = (/** @type {(Costs & Origin)[]} */ rows, /** @type {string} */ title) => {
    const cells = rows.map((row) => [
      link({ function: row.function }, {}, functionLabel(row, !isDiff)),
      isDiff
        ? changeCell(row.base_total ?? 0, row.total, unit)
        : costCell(row.total, { unit, whole: own.total }),
    ]);
    const table = simpleTable([title, numberCell(isDiff ? "Change" : "Of its total", "th")], cells);
    table.ariaLabel = title;
    return table;
  };
  const section = (/** @type {(Costs & Origin)[]} */ rows, /** @type {string} */ title) => {
    const element = h("div", {}, rows.length > 0 && list(rows.slice(0, FIRST_ROWS), title));
    const label = `Show all ${integer(rows.length)} ${title.toLowerCase()}`;
    const more = button(label, () => show(element, list(rows, title)), { class: "small" });
    if (rows.length > FIRST_ROWS)
      element.append(h("p", { class: "table-end" }, `These are the first ${FIRST_ROWS}. `, more));
    return element;
  };

  const [callers, callees] = ["caller", "callee"].map((name) => related(sides, name, scale));
  const sum = (/** @type {Costs[]} */ rows) => rows.reduce((all, row) => all + row.total, 0);
  const recurs =
    callers.some((row) => row.function === own.function) ||
    Math.max(sum(callers), sum(callees) + own.self) > 1.001 * own.total;
  return [
    h("p", {}, `Self ${cost(own.self, own.base_self)} · Total ${cost(own.total, own.base_total)}`),
    own.file && h("p", { class: "origin", title: placeOf(own) }, placeOf(own)),
    recurs &&
      h(
        "p",
        {},
        "It is recursive: one stack can count in several rows, which then add up to over 100%.",
      ),
    h("div", { class: "scrolls" }, section(callers, "Callers"), section(callees, "Callees")),
  ];
}

export function callersPanel() {
  const header = h("header");
  const body = h("div", { class: "relations" });
  const props = { class: "callers", "aria-label": "Chosen function", hidden: true };
  const element = h("section", props, header, body);
  let scale = 1;
  /** @type {unknown[]} what is drawn, which keeps its scroll position until that changes */
  let drawn = [];
  const loader = new Loader(
    body,
    (/** @type {Parameters[]} */ sides, signal) =>
      Promise.all(sides.map((parameters) => report("callers", parameters, signal))),
    (sides) => {
      const wanted = [sides, scale, current().colour, document.documentElement.dataset.theme];
      if (wanted.some((each, at) => each !== drawn[at])) show(body, ...content(sides, scale));
      drawn = wanted;
    },
  );
  let named = "";
  return {
    element,
    /**
     * @param {Parameters[]} sides the selection, and in a comparison its baseline
     * @param {string} name
     */
    update(sides, name) {
      element.hidden = !name;
      // Nothing of another function stays to be read or clicked while this one loads.
      if (named !== (named = name)) show(body);
      show(
        header,
        h("h3", { title: name }, readable(name).label),
        ...(current().granularity ? [] : [sourceButton(), ...filterButtons(name)]),
        iconButton("close", "Close the function", () => go({ function: "" })),
      );
      if (name) loader.load(sides.map((side) => ({ ...side, function: name, limit: 0 })));
      else loader.cancel();
    },
    /** @param {number} factor what the baseline is multiplied by */
    rescale(factor) {
      scale = factor;
      if (loader.value) loader.render(loader.value);
    },
  };
}
