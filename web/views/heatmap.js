// Bursts that a timeline averages away. The flame graph holds just what the heat map draws: the
// samples with timestamps, of the chosen cells or else of all of them.

import { report, selection } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { plural, quantity, share } from "../core/format.js";
import { announce, current, go } from "../core/state.js";
import {
  NANOSECONDS,
  SECOND,
  describePeriod,
  iso,
  parse,
  parseWindow,
  rangeOf,
  spellWindow,
} from "../core/time.js";
import { HeatMap } from "../charts/cells.js";
import { iconButton, link } from "../parts/controls.js";
import { Loader } from "../parts/loader.js";
import { nothingHere } from "../parts/notes.js";
import { Timeline, coveredBy, fetchTimeline } from "../charts/timeline.js";
import { workspace } from "../parts/workspace.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { HeatmapReport, TimelineReport } from "../core/reports.js" */
/** @import { Period } from "../core/time.js" */
/** @import { Component, State } from "../core/state.js" */

/**
 * @param {HeatmapReport} answer
 * @returns {Period}
 */
function drawnBy({ start, columns }) {
  const from = Math.round(Number(start) / NANOSECONDS);
  return { from, to: from + columns.length * SECOND };
}

/**
 * The state whose window is what the flame graph is of. Whole seconds may reach out of the range.
 * @param {State} state
 * @param {HeatmapReport} answer
 * @returns {State}
 */
function framed(state, answer) {
  const { from, to } = parseWindow(state.window) ?? drawnBy(answer);
  const range = selection(state);
  const within = {
    from: Math.max(from, parse(range.from) || from),
    to: Math.min(to, parse(range.to) || to),
  };
  return { ...state, window: spellWindow(within.from < within.to ? within : { from, to }) };
}

/**
 * Where the next samples are, at or after a time.
 * @param {TimelineReport} timeline
 * @param {number} time
 */
function nextSamples({ start, step, series }, time) {
  const timeOf = (/** @type {number} */ bucket) => (Number(start) + bucket * step) / NANOSECONDS;
  const next = series[0]?.points.findIndex((value, at) => value && timeOf(at + 1) > time) ?? -1;
  return next < 0 ? time : Math.max(time, timeOf(next));
}

/** @param {HeatmapReport} answer */
function omission({ untimed, total, unit, columns }) {
  const size = `${quantity(untimed, unit)} (${share(untimed, untimed + total)})`;
  return h(
    "p",
    {},
    columns.length
      ? `Left out here and below: ${size} of this period has no timestamps. `
      : "This profiler does not say when within a profile each sample was taken. ",
    link({ view: "profile", window: "" }, {}, "Profile has all of it."),
  );
}

/** @returns {Component} */
export function heatmapView() {
  const map = new HeatMap((period) => go({ window: spellWindow(period) }));
  const timeline = new Timeline((period) => go({ ...rangeOf(period), window: "" }));
  const extent = h("span");
  const caption = h("div", { class: "caption" });
  const leftOut = h("div", { class: "notes", role: "note", hidden: true });
  const nothing = h("section", { class: "card fills", hidden: true });
  const profile = workspace();

  const overview = new Loader(timeline.element, fetchTimeline, showPlace);
  const cells = new Loader(
    map.element,
    (/** @type {Parameters} */ parameters, signal) => report("heatmap", parameters, signal),
    (answer) => {
      const seconds = answer.columns.length;
      const size = `${plural(seconds, "second")}, in cells of ${SECOND / answer.rows_per_column} ms`;
      extent.textContent = seconds ? size : "";
      map.show(answer, parseWindow(current().window));
      caption.hidden = !seconds && !current().window;
      leftOut.hidden = seconds ? !answer.untimed : answer.empty;
      show(leftOut, omission(answer));
      nothing.hidden = !(profile.element.hidden = !seconds) || !answer.empty;
      show(nothing, answer.empty && nothingHere(answer));
      if (seconds) profile.update(framed(current(), answer));
      showPlace();
    },
  );

  const earlier = iconButton("earlier", "Earlier", () => {
    if (cells.value) go({ until: iso(drawnBy(cells.value).from), window: "" });
  });
  const later = iconButton("later", "Later", () => {
    if (!overview.value) return;
    const end = nextSamples(overview.value, parse(current().until)) + map.capacity * SECOND;
    go({ until: end < coveredBy(overview.value).to ? iso(end) : "", window: "" });
  });

  function showPlace() {
    const drawn = cells.value?.columns.length ? drawnBy(cells.value) : undefined;
    if (overview.value) timeline.show(overview.value, drawn);
    if (!overview.value || !cells.value) return;
    const isFull = cells.value.columns.length >= map.capacity;
    earlier.disabled = !isFull || Number(drawn?.from) <= coveredBy(overview.value).from;
    later.disabled = !current().until;
  }

  let capacity = 0;
  new ResizeObserver(
    () => map.element.isConnected && capacity !== map.capacity && announce(),
  ).observe(map.element);

  const header = h(
    "header",
    {},
    h("div", { class: "summary" }, h("h2", {}, "Within each second"), extent),
    caption,
    h("div", { class: "row steps" }, earlier, later),
  );
  const card = [header, timeline.element, map.element, map.legend, leftOut];
  return {
    element: h(
      "div",
      { class: "view" },
      h("section", { class: "card history seconds" }, ...card),
      profile.element,
      nothing,
    ),
    shown: () => (cells.value?.columns.length ? framed(current(), cells.value) : current()),
    update(state) {
      const window = parseWindow(state.window);
      const chosen = window && [
        describePeriod(window),
        iconButton("search", "Zoom in to these cells", () =>
          go({ ...rangeOf(window), window: "" }),
        ),
        iconButton("close", "Use the whole range", () => go({ window: "" })),
      ];
      show(caption, ...(chosen ?? ["Click or drag across cells to see their flame graph"]));
      const range = selection(state);
      capacity = map.capacity;
      cells.load({ ...range, to: state.until || range.to, seconds: capacity, estimate: "" });
      overview.load(range);
      if (!cells.value) profile.suspend();
    },
  };
}
