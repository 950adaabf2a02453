// The table and the flame graph side by side, for one selection or for a comparison.

import { baseParameters, baseline, scaling, windowed } from "../core/api.js";
import { h, icon, show } from "../core/dom.js";
import { share } from "../core/format.js";
import { UNNAMED } from "../core/names.js";
import { current, go, href } from "../core/state.js";
import { FlamePanel } from "../flame/panel.js";
import { callersPanel } from "./callers.js";
import { dropdown, link, segments } from "./controls.js";
import { notes, nothingHere, precisionNote } from "./notes.js";
import { sourcePanel } from "./source.js";
import { TopTable } from "./top.js";

/** @import { Tree } from "../flame/tree.js" */
/** @import { TopReport } from "../core/reports.js" */
/** @import { State } from "../core/state.js" */

const WORTH_NAMING = 0.05; // of the total
const TYPING_PAUSE = 120; // milliseconds
const END_OF_TYPING = 2000;

/** @param {Tree} tree */
function symbolsHint(tree) {
  const unnamed = tree.search(UNNAMED).total / tree.report.whole;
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

/** What is typed in one go is one step for Back. */
function searchBox() {
  let timer = 0;
  let last = { url: "", time: 0 };
  const apply = (onBlur = false) => {
    clearTimeout(timer);
    timer = 0;
    const goesOn = last.url === href({}) && performance.now() - last.time < END_OF_TYPING;
    const search = input.value;
    go({ search }, { replace: goesOn && Boolean(search), onBlur });
    last = { url: search && href({}), time: performance.now() };
  };
  const finish = (onBlur = false) => {
    if (input.value !== current().search) apply(onBlur);
    last.url = "";
  };
  const input = h("input", {
    type: "search",
    id: "search",
    "aria-label": "Search functions",
    placeholder: "Search functions",
    title: "Text, with | between alternatives, or /a regular expression/",
    spellcheck: "false",
    oninput: () => {
      clearTimeout(timer);
      timer = setTimeout(apply, TYPING_PAUSE);
    },
    onblur: () => timer && finish(true),
    onfocus: () => (last.url = ""),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Escape") input.value = "";
      if (["Enter", "Escape"].includes(event.key)) finish();
    },
  });
  addEventListener("popstate", () => {
    clearTimeout(timer);
    timer = 0;
    input.value = current().search;
  });
  return {
    element: h("div", { class: "field search" }, icon("search"), input),
    update: (/** @type {State} */ state) => timer || (input.value = state.search),
  };
}

/**
 * @param {object} [comparison] if it shows one
 * @param {HTMLElement} comparison.verdict goes above the table and the graph
 * @param {(diff: TopReport) => void} comparison.onLoad
 */
export function workspace(comparison) {
  const isDiff = Boolean(comparison);
  const search = searchBox();
  const granularity = dropdown("By", (value) => go({ granularity: value, zoom: "", function: "" }));
  const colour = dropdown("Colour", (value) => go({ colour: value }));
  const scale = segments("Scale", "per", [
    ["", "Scaled"],
    ["total", "Absolute"],
    ["share", "Shares"],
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
  const precision = precisionNote(isDiff ? "diff-tree" : "tree");
  /** @param {Tree | undefined} tree */
  function showRemarks(tree) {
    const isEmpty = Boolean(tree?.report.empty && (tree.report.base?.empty ?? true));
    panes.hidden = isEmpty;
    remarks.classList.toggle("fills", isEmpty);
    if (tree) precision.show(tree.report);
    show(
      remarks,
      tree && (isEmpty ? nothingHere(tree.report) : notes(tree.report, symbolsHint(tree))),
    );
  }
  const flame = new FlamePanel(showRemarks);
  const callers = callersPanel();
  const source = sourcePanel();
  const table = new TopTable(isDiff ? "diff" : "top", (answer) => {
    callers.rescale(answer.scale ?? 1);
    comparison?.onLoad(answer);
  });
  const panes = h(
    "div",
    { class: "panes" },
    h("div", { class: "side" }, table.element, callers.element),
    flame.element,
    source.element,
  );

  search.element.append(flame.matched);
  const options = [granularity, isDiff ? scale : colour, direction, layout].map(
    (option) => option.element,
  );
  const element = h(
    "section",
    { class: "card workspace" },
    h("header", {}, search.element, ...options),
    comparison?.verdict,
    precision.element,
    remarks,
    panes,
  );
  return {
    element,
    /** For while the view does not know yet what to show. */
    suspend() {
      element.classList.add("suspended");
      flame.cancel();
      table.cancel();
      callers.update([], "");
      source.update({}, "");
    },
    /** @param {State} state */
    update(state) {
      element.classList.remove("suspended");
      for (const control of [search, direction, layout]) control.update(state);
      scale.update({ ...state, per: ["total", "share"].includes(state.per) ? state.per : "" });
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

      const sides = (isDiff ? [state, baseline(state)] : [state]).map((side) => ({
        ...windowed(side),
        granularity: state.granularity,
      }));
      const parameters = {
        ...sides[0],
        ...(isDiff && { ...baseParameters(state), ...scaling(state) }),
      };
      // An empty result makes way for the next one's progress or failure.
      if (panes.hidden) showRemarks(undefined);
      precision.wait();
      flame.update({ parameters: { ...parameters, inverted: state.inverted && "true" }, isDiff });
      table.update(parameters);
      callers.update(sides, state.function);
      source.update(windowed(state), state.source && !state.granularity ? state.function : "");
    },
  };
}
