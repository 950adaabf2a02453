// A column for each second and a cell for each part of it, which shows bursts that a timeline
// averages away. The flame graph below is of the chosen cells.

import { report, selection, windowed } from "../core/api.js";
import { cssPercent, h, show, styled } from "../core/dom.js";
import { plural, quantity } from "../core/format.js";
import { current, go } from "../core/state.js";
import { isDark } from "../core/theme.js";
import {
  NANOSECONDS,
  SECOND,
  describePeriod,
  parseWindow,
  rangeOf,
  spellWindow,
} from "../core/time.js";
import { Brush, levelLine } from "../parts/brush.js";
import { iconButton } from "../parts/controls.js";
import { Loader } from "../parts/loader.js";
import { figures, showTooltip } from "../parts/overlays.js";
import { workspace } from "../parts/workspace.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { HeatmapReport } from "../core/reports.js" */
/** @import { Period } from "../core/time.js" */
/** @import { Point, Run } from "../parts/brush.js" */
/** @import { Component } from "../core/state.js" */

const LEVELS = 32;
const MOST_SECONDS = 900; // that the server gives

/** @param {number} heat from 0 to 1 */
function heatColour(heat) {
  if (isDark())
    return `oklch(${0.27 + 0.63 * heat} ${0.05 + 0.13 * Math.sin(2.2 * heat)} ${-40 + 130 * heat})`;
  return `oklch(${0.96 - 0.5 * heat} ${0.04 + 0.15 * Math.sin(1.9 * heat)} ${90 - 75 * heat})`;
}

class HeatMap {
  #canvas = h("canvas");
  #window = h("div");
  #preview = h("div");
  #axes = h("div");
  #brush = new Brush("Heat map", {
    choose: (period) => go({ window: spellWindow(period) }),
    preview: (run, point) => this.#describe(run, point),
  });
  element = h("div", { class: "timeline heatmap" }, this.#brush.plot);
  /** @type {number[]} */
  #cells = [];
  #unit = "";

  constructor() {
    this.#brush.plot.append(this.#canvas, this.#window, this.#preview, this.#axes);
  }

  /** @param {HeatmapReport} answer */
  show(answer) {
    const [rows, columns] = [answer.rows_per_column, answer.columns.length];
    const start = Math.round(Number(answer.start) / NANOSECONDS);
    this.#brush.grid = { rows, columns, start, step: SECOND / rows };
    this.#cells = answer.columns.flat();
    this.#unit = answer.unit;
    this.#paint();
    this.#cover(this.#window, parseWindow(current().window));
    const why = answer.empty
      ? "No samples in this range"
      : "These samples have no timestamps of their own";
    if (columns)
      show(
        this.#axes,
        levelLine(1, "1000 ms"),
        levelLine(0.5, "500 ms"),
        levelLine(0, "0 ms"),
        this.#brush.timeAxis(),
      );
    else show(this.#axes, h("p", { class: "blank" }, why));
  }

  #paint() {
    const { rows, columns } = this.#brush.grid;
    const context = Object.assign(this.#canvas, { width: columns || 1, height: rows }).getContext(
      "2d",
    );
    if (!context) return;
    // One outlier should not wash out the rest.
    const sorted = Float64Array.from(this.#cells.filter((value) => value > 0)).sort();
    const hottest = sorted[Math.floor(0.999 * sorted.length)];
    /** @type {number[][]} */
    const byLevel = Array.from({ length: LEVELS + 1 }, () => []);
    this.#cells.forEach(
      (value, cell) =>
        value > 0 && byLevel[Math.ceil(LEVELS * Math.min(1, value / hottest))].push(cell),
    );
    byLevel.forEach((cells, level) => {
      context.fillStyle = heatColour(level / LEVELS);
      for (const cell of cells)
        context.fillRect(Math.floor(cell / rows), rows - 1 - (cell % rows), 1, 1);
    });
  }

  /**
   * A period covers the top of one column, whole columns, and the bottom of another.
   * @param {HTMLElement} layer
   * @param {Period | undefined} period
   */
  #cover(layer, period) {
    const { rows, columns } = this.#brush.grid;
    const [from, to] = [period?.from ?? 0, period?.to ?? 0].map((time) =>
      this.#brush.placeOf(time),
    );
    const firstWhole = Math.min(to, Math.ceil(from / rows) * rows);
    const lastWhole = Math.max(firstWhole, Math.floor(to / rows) * rows);
    const pieces = [
      [from, firstWhole],
      [firstWhole, lastWhole],
      [lastWhole, to],
    ].filter(([a, b]) => a < b);
    const box = (/** @type {number[]} */ [a, b]) =>
      styled(h("div", { class: "cells" }), {
        left: cssPercent(Math.floor(a / rows) / columns),
        width: cssPercent(Math.ceil((b - a) / rows) / columns),
        bottom: cssPercent((a % rows) / rows),
        height: cssPercent(Math.min(1, (b - a) / rows)),
      });
    show(layer, ...pieces.map(box));
  }

  /**
   * @param {Run | undefined} run
   * @param {Point} [point]
   */
  #describe(run, point) {
    this.#cover(this.#preview, run?.period);
    if (!run) return;
    const total = this.#cells.slice(run.first, run.end).reduce((sum, value) => sum + value);
    const place = point ?? this.#preview.lastElementChild ?? this.#canvas;
    showTooltip(
      place,
      h("strong", {}, describePeriod(run.period)),
      figures([["Total", quantity(total, this.#unit)]]),
    );
  }
}

/** @returns {Component} */
export function heatmapView() {
  const map = new HeatMap();
  const extent = h("span");
  const caption = h("div", { class: "caption" });
  const profile = workspace(false);
  const loader = new Loader(
    map.element,
    (/** @type {Parameters} */ parameters, signal) => report("heatmap", parameters, signal),
    (answer) => {
      const seconds = answer.columns.length;
      const isCut = Number(answer.start) > Number(answer.from) && seconds === MOST_SECONDS;
      const span = isCut
        ? `The last ${plural(seconds / 60, "minute")} of the range`
        : plural(seconds, "second");
      extent.textContent = seconds
        ? `${span}, in cells of ${SECOND / answer.rows_per_column} ms`
        : "";
      map.show(answer);
    },
  );
  const header = h(
    "header",
    {},
    h("div", { class: "summary" }, h("h2", {}, "Within each second"), extent),
    caption,
  );
  return {
    element: h(
      "div",
      { class: "view" },
      h("section", { class: "card history" }, header, map.element),
      profile.element,
    ),
    update(state) {
      const window = parseWindow(state.window);
      const chosen = window && [
        describePeriod(window),
        iconButton("search", "Zoom in to these cells", () =>
          go({ ...rangeOf(window), window: "" }),
        ),
        iconButton("close", "Use the whole range", () => go({ window: "" })),
      ];
      show(caption, ...(chosen ?? ["Drag across cells to see their flame graph"]));
      loader.load(selection(state));
      profile.update(state, windowed(state));
    },
  };
}
