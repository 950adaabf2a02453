// Draws a heat map: a column for each second, and a cell for each part of it.

import { cssPercent, h, show, styled } from "../core/dom.js";
import { quantity } from "../core/format.js";
import { isDark } from "../core/theme.js";
import { NANOSECONDS, SECOND, describePeriod } from "../core/time.js";
import { Brush, levelLine } from "./brush.js";
import { figures, showTooltip } from "../parts/overlays.js";

/** @import { HeatmapReport } from "../core/reports.js" */
/** @import { Period } from "../core/time.js" */
/** @import { Point, Run } from "./brush.js" */

const LEVELS = 32;
const LENGTHS = [30, 60, 120, 180, 300, 600, 900]; // in seconds; the server gives no more

/** @param {number} heat from 0 to 1 */
function heatColour(heat) {
  if (isDark())
    return `oklch(${0.27 + 0.63 * heat} ${0.05 + 0.13 * Math.sin(2.2 * heat)} ${-40 + 130 * heat})`;
  return `oklch(${0.96 - 0.5 * heat} ${0.04 + 0.15 * Math.sin(1.9 * heat)} ${90 - 75 * heat})`;
}

export class HeatMap {
  #canvas = h("canvas");
  #window = h("div");
  #preview = h("div");
  #axes = h("div");
  #brush;
  element = h("div", { class: "timeline heatmap" });
  legend = h("div", { class: "heat-legend" });
  /** @type {number[]} */
  #cells = [];
  #unit = "";

  /** @param {(period: Period) => void} choose */
  constructor(choose) {
    this.#brush = new Brush("Heat map", {
      choose,
      takesClicks: true,
      preview: (run, point) => this.#describe(run, point),
    });
    this.element.append(this.#brush.plot);
    this.#brush.plot.append(this.#canvas, this.#window, this.#preview, this.#axes);
  }

  /** How many seconds fit. A column narrower than a pixel would not be drawn at all. */
  get capacity() {
    return LENGTHS.findLast((seconds) => seconds <= this.#brush.plot.clientWidth) ?? LENGTHS[0];
  }

  /**
   * @param {HeatmapReport} answer
   * @param {Period} [window] is highlighted
   */
  show(answer, window) {
    const [rows, columns] = [answer.rows_per_column, answer.columns.length];
    const start = Math.round(Number(answer.start) / NANOSECONDS);
    this.#brush.grid = { rows, columns, start, step: SECOND / rows };
    this.#cells = answer.columns.flat();
    this.#unit = answer.unit;
    this.#paint();
    this.#cover(this.#window, window);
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
    const ramp = `linear-gradient(90deg, ${[1 / LEVELS, 0.25, 0.5, 0.75, 1].map(heatColour)})`;
    const most = `${quantity(hottest, this.#unit)}${hottest < Number(sorted.at(-1)) ? " or more" : ""}`;
    show(
      this.legend,
      ...(hottest ? ["0", styled(h("i"), { background: ramp }), `${most} in a cell`] : []),
    );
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
