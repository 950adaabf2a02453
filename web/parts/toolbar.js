// The pickers of the selection, the filters that are on, and the ways to take a view elsewhere.

import { report, selection, withoutFrames } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { FRAME_FILTERS, ID_FILTERS, current, go, patternsOf } from "../core/state.js";
import { iso, now } from "../core/time.js";
import { dropdown, iconButton } from "./controls.js";
import { typeName } from "../charts/history.js";
import { importActions } from "./importer.js";
import { Loader } from "./loader.js";
import { rangePicker } from "./range.js";
import { SelectorBox } from "./selector.js";
import { shareControls } from "./share.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { TypeRow } from "../core/reports.js" */
/** @import { State } from "../core/state.js" */

/**
 * One choice for each type, and one more for each other unit that it comes in.
 * @param {TypeRow[]} rows
 */
function typeChoices(rows) {
  return rows
    .filter(
      (row, at) =>
        at === rows.findIndex(({ name, unit }) => name === row.name && unit === row.unit),
    )
    .map((row) => {
      const units = rows.filter(({ name }) => name === row.name).map(({ unit }) => unit);
      const usual = units.includes("nanoseconds") ? "nanoseconds" : units[0];
      const unit = row.unit === usual ? "" : row.unit;
      return {
        type: row.name,
        unit,
        isDefault: row.default && !unit,
        text: typeName(row.name) + (unit && ` (${unit})`),
      };
    });
}

/** Triples the range about its middle, but not into the future. */
function widen() {
  const range = selection(current());
  const [from, to] = [Date.parse(range.from), Date.parse(range.to)];
  if (from < to)
    go({
      from: iso(Math.max(0, 2 * from - to)),
      to: iso(Math.min(2 * to - from, Math.max(to, now()))),
    });
  else go({ from: "", to: "" });
}

/**
 * @param {string} name
 * @param {string} text
 * @param {Partial<State>} removal
 */
function chip(name, text, removal) {
  const remove = iconButton("close", `Remove the ${name} filter`, () => go(removal));
  const value = h("code", { title: text.slice(0, 600) }, text);
  return h("span", { class: "chip" }, h("b", {}, name), value, remove);
}

/** @param {State} state */
function chips(state) {
  const ofIds = ID_FILTERS.filter((key) => state[key]).map((key) =>
    key === "profile" && state.file
      ? chip("file", state.file, { profile: "" })
      : chip(key, state[key], { [key]: "" }),
  );
  const ofFrames = FRAME_FILTERS.flatMap((key) =>
    patternsOf(state[key]).map((pattern, at, all) =>
      chip(key, pattern, { [key]: all.toSpliced(at, 1).join("\n") }),
    ),
  );
  const tooMany = `${state.file} has too many profiles to select, so this is all in its period.`;
  const caveat = state.file && !state.profile && h("small", {}, tooMany);
  return [...ofIds, ...ofFrames, caveat, ...importActions(state)];
}

/**
 * @param {() => void} refresh
 * @param {() => State} shown what the view has on it
 */
export function toolbar(refresh, shown) {
  /** @type {ReturnType<typeof typeChoices>} */
  let choices = [];
  const types = dropdown("Type", (text) => {
    const choice = choices.find((each) => each.text === text);
    if (choice) go({ type: choice.type, unit: choice.unit, zoom: "", function: "" });
  });
  const offerTypes = () => {
    const { type, unit } = current();
    const chosen = choices.find((each) =>
      type ? each.type === type && each.unit === unit : each.isDefault,
    );
    types.set(
      choices.map(({ text }) => [text, text]),
      chosen?.text ?? (typeName(type) || "default"),
    );
  };
  const loader = new Loader(
    h("div"),
    (/** @type {Parameters} */ parameters, signal) => report("types", parameters, signal),
    (answer) => {
      choices = typeChoices(answer.rows);
      offerTypes();
    },
  );

  const hint = 'Filter by attribute, such as service_name="api"';
  const selector = new SelectorBox("Selector", hint, (select) => ({ select }));
  const range = rangePicker("Time range", (chosen) => go({ ...chosen, window: "" }));
  const wider = iconButton("widen", "Widen the time range", widen);
  const filters = h("div", { class: "row chips" });
  const spacer = h("div", { class: "fills" });
  const bar = h(
    "div",
    { class: "row toolbar" },
    types.element,
    selector.element,
    spacer,
    range.element,
    wider,
    Object.assign(iconButton("refresh", "Refresh", refresh), { id: "refresh" }),
    ...shareControls(shown),
  );

  return {
    elements: [bar, filters],
    /** @param {State} state */
    update(state) {
      const { select, type, from, to, estimate } = selection(state);
      // In a comparison, each side has a selector and a range of its own.
      spacer.hidden = state.view !== "compare";
      for (const element of [selector.element, range.element, wider])
        element.hidden = !spacer.hidden;
      selector.set(select, { type, from, to, estimate });
      range.set(state.from, state.to);
      show(filters, ...chips(state));
      offerTypes();
      loader.load(withoutFrames(selection(state)));
    },
  };
}
