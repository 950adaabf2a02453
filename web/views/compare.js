// Two periods or two selections, and what changed from the one to the other.

import { ALL_TIME, baseParameters, baseline, selection, windowed } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { current, go } from "../core/state.js";
import { describePeriod, parseWindow, spellWindow } from "../core/time.js";
import { iconButton } from "../parts/controls.js";
import { Loader } from "../parts/loader.js";
import { rangePicker } from "../parts/range.js";
import { SelectorBox } from "../parts/selector.js";
import { Timeline, coveredBy, fetchTimeline } from "../parts/timeline.js";
import { workspace } from "../parts/workspace.js";

/** @import { Component, State } from "../core/state.js" */

/**
 * @param {string} title
 * @param {"" | "base_"} prefix of this side's keys in the state
 */
function side(title, prefix) {
  /** Halves that were only offered give way to a selector or a range. */
  const unhalved = () => (isHalved() ? { window: "", base_window: "" } : {});
  const selector = new SelectorBox(`${title} selector`, "All samples", (select) => {
    // The baseline follows the comparison's selector until it gets one of its own.
    const change = prefix ? { base_select: select || "{}" } : { select };
    go({ ...(prefix && unhalved()), ...change });
  });
  const range = rangePicker(`${title} range`, ({ from, to }) =>
    go({
      ...unhalved(),
      [`${prefix}from`]: from || (prefix && ALL_TIME),
      [`${prefix}to`]: to,
      [`${prefix}window`]: "",
    }),
  );
  const timeline = new Timeline((period) => go({ [`${prefix}window`]: spellWindow(period) }));
  const caption = h("div", { class: "caption" });
  const own = () => (prefix ? baseline(current()) : current());
  const loader = new Loader(timeline.element, fetchTimeline, (answer) => {
    timeline.show(answer, parseWindow(own().window));
    if (!prefix && !answer.empty) offerHalves(coveredBy(answer));
  });
  return {
    element: h(
      "section",
      { class: `card history side-${prefix ? "base" : "main"}`, "aria-label": title },
      h("header", {}, h("h2", {}, title), caption),
      h("div", { class: "row" }, selector.element, range.element),
      timeline.element,
    ),
    update() {
      const mine = own();
      const { type, from, to } = selection(mine);
      const window = parseWindow(mine.window);
      selector.set(mine.select, { type, from, to });
      range.set(mine.from, mine.to);
      const clear = iconButton("close", "Use the whole range", () =>
        go({ [`${prefix}window`]: "" }),
      );
      show(
        caption,
        ...(window ? [describePeriod(window), clear] : ["Drag on the chart to choose a period"]),
      );
      loader.load(selection(mine));
    },
  };
}

let halves = "";

function isHalved() {
  const { base_window, window } = current();
  return halves === base_window + window;
}

/** @param {State} state */
function sidesAreEqual(state) {
  return JSON.stringify(windowed(state)) === JSON.stringify(windowed(baseline(state)));
}

/**
 * Equal sides would show no change, so they become the two halves of the range.
 * @param {{from: number, to: number}} period
 */
function offerHalves({ from, to }) {
  const state = current();
  if (state.view !== "compare" || state.window || !sidesAreEqual(state) || to - from < 2) return;
  const middle = Math.round((from + to) / 2);
  const [base_window, window] = [
    spellWindow({ from, to: middle }),
    spellWindow({ from: middle, to }),
  ];
  halves = base_window + window;
  queueMicrotask(() => go({ base_window, window }, { replace: true }));
}

/** @returns {Component} */
export function compareView() {
  const sides = [side("Baseline", "base_"), side("Comparison", "")];
  const changes = workspace(true);
  const hint = h(
    "section",
    { class: "card nothing fills" },
    h("h2", {}, "Both sides are the same"),
    h("p", {}, "Give one of them another selector or period."),
  );
  return {
    element: h(
      "div",
      { class: "view" },
      h("div", { class: "pair" }, ...sides.map((each) => each.element)),
      changes.element,
      hint,
    ),
    update(state) {
      for (const each of sides) each.update();
      changes.element.hidden = sidesAreEqual(state);
      hint.hidden = !changes.element.hidden;
      if (hint.hidden) changes.update(state, windowed(state), baseParameters(state));
    },
  };
}
