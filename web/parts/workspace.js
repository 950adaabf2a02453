// The table and the flame graph side by side, for one selection or for a comparison.

import { h, icon, show } from "../core/dom.js";
import { share } from "../core/format.js";
import { UNNAMED } from "../core/names.js";
import { current, go } from "../core/state.js";
import { FlamePanel } from "../flame/panel.js";
import { callersPanel } from "./callers.js";
import { dropdown, link, segments } from "./controls.js";
import { notes, nothingHere } from "./notes.js";
import { TopTable } from "./top.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { Tree } from "../flame/tree.js" */
/** @import { State } from "../core/state.js" */

const WORTH_NAMING = 0.05; // of the total
const TYPING_PAUSE = 120; // milliseconds

/** @param {Tree} tree */
function symbolsHint(tree) {
  const unnamed = tree.search(UNNAMED).total / tree.report.total;
  const remedy = link({ view: "status" }, {}, "See how to add their symbols.");
  return (
    unnamed >= WORTH_NAMING &&
    h(
      "p",
      {},
      `Frames without names are in ${tree.isPruned(0) ? "over " : ""}${share(unnamed, 1)} of this. `,
      remedy,
    )
  );
}

function searchBox() {
  let timer = 0;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      timer = 0;
      go({ search: input.value }, { replace: Boolean(current().search) });
    }, TYPING_PAUSE);
  };
  const title = "Text, with | between alternatives, or /a regular expression/";
  const input = h("input", {
    type: "search",
    id: "search",
    "aria-label": "Search functions",
    placeholder: "Search functions",
    title,
    spellcheck: "false",
    oninput,
  });
  return {
    element: h("div", { class: "field search" }, icon("search"), input),
    update: (/** @type {State} */ state) => timer || (input.value = state.search),
  };
}

/** @param {boolean} isDiff */
export function workspace(isDiff) {
  const search = searchBox();
  const granularity = dropdown("By", (value) => go({ granularity: value, zoom: "", function: "" }));
  const colour = dropdown("Colour", (value) => go({ colour: value }));
  const scale = segments("Scale", "absolute", [
    ["", "Normalised"],
    ["1", "Absolute"],
  ]);
  const direction = segments(
    "Direction",
    "inverted",
    [
      ["", "Top down"],
      ["1", "Inverted"],
    ],
    { zoom: "" },
  );
  const layout = segments("Layout", "layout", [
    ["table", "Table"],
    ["", "Both"],
    ["flame", "Flame graph"],
  ]);

  const remarks = h("div");
  /** @param {Tree | undefined} tree */
  function showRemarks(tree) {
    const isEmpty = Boolean(tree?.report.empty && (tree.report.base?.empty ?? true));
    panes.hidden = isEmpty;
    remarks.classList.toggle("fills", isEmpty);
    show(
      remarks,
      tree && (isEmpty ? nothingHere(tree.report) : notes(tree.report, symbolsHint(tree))),
    );
  }
  const flame = new FlamePanel(showRemarks);
  const table = new TopTable(isDiff ? "diff" : "top");

  const callers = callersPanel();
  const panes = h(
    "div",
    { class: "panes" },
    h("div", { class: "side" }, table.element, callers.element),
    flame.element,
  );

  search.element.append(flame.matched);
  const options = [granularity, isDiff ? scale : colour, direction, layout].map(
    (option) => option.element,
  );
  return {
    element: h(
      "section",
      { class: "card workspace" },
      h("header", {}, search.element, ...options),
      remarks,
      panes,
    ),
    /**
     * @param {State} state
     * @param {Parameters} selection
     * @param {Parameters} [base] the `base_` parameters of a comparison
     */
    update(state, selection, base = {}) {
      for (const control of [search, scale, direction, layout]) control.update(state);
      granularity.set(
        [
          ["", "function"],
          ["file", "file"],
          ["line", "line"],
        ],
        state.granularity,
      );
      colour.set(
        [
          ["", "package"],
          ["type", "frame type"],
        ],
        state.colour,
      );
      panes.dataset.layout = state.layout;

      const frames = { ...selection, granularity: state.granularity };
      const normalize = isDiff && !state.absolute;
      // An empty result makes way for the next one's progress or failure.
      if (panes.hidden) showRemarks(undefined);
      table.update({ ...frames, ...base, normalize: normalize ? "true" : "" });
      flame.update({
        parameters: { ...frames, ...base, inverted: state.inverted && "true" },
        isDiff,
        normalize,
      });
      callers.update(frames, state.function);
    },
  };
}
