// Two periods or two selections, and what changed from the one to the other.

import { ALL_TIME, baseline, selection, windowed } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { growth, quantity, signed } from "../core/format.js";
import { distinction } from "../core/matchers.js";
import { HALF, current, go } from "../core/state.js";
import { describePeriod, parseWindow, spellWindow } from "../core/time.js";
import { iconButton, link } from "../parts/controls.js";
import { headline } from "../charts/history.js";
import { Loader } from "../parts/loader.js";
import { rangePicker } from "../parts/range.js";
import { SelectorBox } from "../parts/selector.js";
import { Timeline, coveredBy, fetchTimeline } from "../charts/timeline.js";
import { versionsButton } from "../parts/versions.js";
import { workspace } from "../parts/workspace.js";

/** @import { Summary, TimelineReport, TopReport } from "../core/reports.js" */
/** @import { Component, State } from "../core/state.js" */

/** @param {State} state */
function sidesAreEqual(state) {
  return JSON.stringify(windowed(state)) === JSON.stringify(windowed(baseline(state)));
}

/**
 * Equal sides would show no change, so they stand for the two halves of the range.
 * @param {State} state
 * @returns {State}
 */
function halved(state) {
  const isOpen = !state.window && !state.base_window && sidesAreEqual(state);
  return isOpen ? { ...state, window: HALF, base_window: HALF } : state;
}

/**
 * @param {string} title
 * @param {"" | "base_"} prefix of this side's keys in the state
 * @param {() => void} onLoad
 */
function side(title, prefix, onLoad) {
  const own = (/** @type {State} */ state) => (prefix ? baseline(state) : state);
  // The baseline follows the comparison's selector until it gets one of its own.
  const selector = new SelectorBox(`${title} selector`, "All samples", (select) =>
    prefix ? { base_select: select || "{}" } : { select },
  );
  const range = rangePicker(`${title} range`, ({ from, to }) => {
    const base = prefix ? { from, to } : baseline(current());
    const change = prefix ? { base_window: "" } : { from, to, window: "" };
    go({ ...change, base_from: base.from || ALL_TIME, base_to: base.to });
  });
  const choose = (/** @type {string} */ chosen) => {
    const { window, base_window } = halved(current());
    go({ window, base_window, [`${prefix}window`]: chosen });
  };
  const timeline = new Timeline((period) => choose(spellWindow(period)));
  const loader = new Loader(timeline.element, fetchTimeline, onLoad);
  const caption = h("div", { class: "caption" });
  // Long selectors that differ at their ends look alike in their boxes.
  const difference = h("code", { class: "difference" });
  const total = h("div", { class: "summary" });
  return {
    loader,
    element: h(
      "section",
      { class: `card history side-${prefix ? "base" : "main"}`, "aria-label": title },
      h("header", {}, total, caption),
      h("div", { class: "row" }, selector.element, range.element),
      difference,
      timeline.element,
    ),
    /** @param {State} state */
    update(state) {
      const mine = own(state);
      const { type, from, to, estimate } = selection(mine);
      selector.set(mine.select, { type, from, to, estimate });
      difference.textContent = distinction(mine.select, (prefix ? state : baseline(state)).select);
      range.set(mine.from, mine.to);
      loader.load(selection(mine));
    },
    /**
     * This side's window as times, or undefined while its timeline is needed for that.
     * @param {State} state
     */
    windowOf(state) {
      const { window } = own(state);
      if (window !== HALF) return window;
      if (!loader.value) return undefined;
      const { from, to } = coveredBy(loader.value);
      const middle = Math.round((from + to) / 2);
      if (to - from < 2) return "";
      return spellWindow(prefix ? { from, to: middle } : { from: middle, to: to + 1 });
    },
    /**
     * @param {State} state with its windows as times
     * @param {TimelineReport} [peer] the other side's
     */
    draw(state, peer) {
      const window = parseWindow(own(state).window);
      if (loader.value) {
        timeline.show(loader.value, window, peer);
        timeline.markDeploys(own(state).select);
      }
      const clear = iconButton("close", "Use the whole range", () => choose(""));
      show(
        caption,
        ...(window ? [describePeriod(window), clear] : ["Drag on the chart to choose a period"]),
      );
    },
    /** @param {Summary} [summary] of this side, as it is and not scaled */
    showTotal(summary) {
      const figures = summary?.empty ? [h("span", {}, "no samples")] : summary && headline(summary);
      show(total, h("h2", {}, title), ...(figures ?? []));
    },
  };
}

/** @type {Record<string, string | undefined>} */
const WAYS = {
  second: "Per second of profiling",
  profile: "Per profile",
  total: "In total",
  mean: "On average",
};

/** @param {TopReport} diff */
function verdictOf({ base, empty, total, unit, per = "", scale = 1, significant }) {
  if (!base || (empty && base.empty)) return [];
  if (empty) return ["The comparison has no samples, so all of the baseline shows as gone."];
  if (base.empty) return ["The baseline has no samples, so everything shows as new."];
  const scaled = scale === 1 ? "" : `The baseline counts ×${quantity(scale, "count")}. `;
  if (per === "share") return [`${scaled}Both sides then have one total, so only shares change.`];
  const before = base.total * scale;
  const change = Math.round(total - before);
  const size = `${signed(change, quantity(Math.abs(change), unit))} (${growth(before, before + change)})`;
  const other = per === "second" ? "profile" : per === "profile" && "second";
  return [
    `${WAYS[per]}: `,
    h("b", { class: significant && (change > 0 ? "more" : "less") }, size),
    `${significant || !change ? "" : ", which chance could explain"}. ${scaled}`,
    other && link({ per: other }, {}, `Compare per ${other} instead`),
  ];
}

/** @returns {Component} */
export function compareView() {
  const sides = [side("Baseline", "base_", draw), side("Comparison", "", draw)];
  const [base, main] = sides;
  const verdict = h("p");
  const versions = versionsButton();
  const changes = workspace({
    verdict: h("div", { class: "verdict" }, verdict, versions.element),
    onLoad(diff) {
      base.showTotal(diff.base);
      main.showTotal(diff);
      show(verdict, ...verdictOf(diff));
    },
  });
  const hint = h(
    "section",
    { class: "card nothing fills", hidden: true },
    h("h2", {}, "Both sides are the same"),
    h("p", {}, "Give one of them another selector or period."),
  );
  let isUpdating = false;

  function resolved() {
    const state = halved(current());
    const [base_window, window] = sides.map((each) => each.windowOf(state));
    return base_window === undefined || window === undefined
      ? undefined
      : { ...state, base_window, window };
  }

  function draw() {
    if (isUpdating) return; // the other side may still hold an answer to an earlier question
    const state = resolved();
    base.draw(state ?? current(), main.loader.value);
    main.draw(state ?? current(), base.loader.value);
    // The table tells the totals again once it has them.
    for (const each of sides) each.showTotal();
    show(verdict);
    hint.hidden = !(changes.element.hidden = Boolean(state && sidesAreEqual(state)));
    if (state && hint.hidden) changes.update(state);
    else changes.suspend();
  }

  return {
    element: h(
      "div",
      { class: "view" },
      h("div", { class: "pair" }, ...sides.map((each) => each.element)),
      changes.element,
      hint,
    ),
    shown: () => resolved() ?? current(),
    update(state) {
      isUpdating = true;
      for (const each of [...sides, versions]) each.update(state);
      isUpdating = false;
      draw();
    },
  };
}
