// A column for each second and a cell for each part of it, which shows bursts that a timeline
// averages away. The flame graph below is of the chosen cells.

import { report, selection, windowed } from "../core/api.js";
import { clamp, cssPercent, h, show, styled } from "../core/dom.js";
import { plural, quantity } from "../core/format.js";
import { current, go } from "../core/state.js";
import { isDark } from "../core/theme.js";
import { NANOSECONDS, describePeriod, parseWindow, spellWindow } from "../core/time.js";
import { iconButton } from "../parts/controls.js";
import { Loader } from "../parts/loader.js";
import { figures, hideTooltip, showTooltip } from "../parts/overlays.js";
import { timeAxis } from "../parts/timeline.js";
import { workspace } from "../parts/workspace.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { HeatmapReport } from "../core/reports.js" */
/** @import { Component } from "../core/state.js" */

const LEVELS = 32;

/** @param {number} heat from 0 to 1 */
function heatColour(heat) {
  if (isDark())
    return `oklch(${0.27 + 0.63 * heat} ${0.05 + 0.13 * Math.sin(2.2 * heat)} ${-40 + 130 * heat})`;
  return `oklch(${0.96 - 0.5 * heat} ${0.04 + 0.15 * Math.sin(1.9 * heat)} ${90 - 75 * heat})`;
}

/** Cells are numbered in order of time: up each column, from the left. */
class HeatMap {
  #canvas = h("canvas");
  #marks = h("div");
  #axis = h("div");
  #plot = h(
    "div",
    {
      class: "plot",
      tabindex: 0,
      role: "application",
      "aria-label": "Heat map. Arrows move, Shift extends, Enter chooses.",
    },
    this.#canvas,
    this.#marks,
    this.#axis,
  );
  element = h("div", { class: "timeline heatmap" }, this.#plot);
  /** @type {number[]} */
  #cells = [];
  #shape = { start: 0, step: 1, rows: 1, columns: 0, unit: "" };
  #anchor = -1;
  #cursor = 0;

  constructor() {
    const plot = this.#plot;
    plot.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      plot.setPointerCapture(event.pointerId);
      this.#anchor = this.#cellAt(event);
    });
    plot.addEventListener("pointermove", (event) => this.#reach(this.#cellAt(event), event));
    plot.addEventListener("pointerup", (event) => {
      this.#cursor = this.#cellAt(event);
      this.#finish(this.#anchor >= 0);
    });
    for (const type of ["pointerleave", "pointercancel", "blur"])
      plot.addEventListener(type, () => this.#finish(false));
    plot.addEventListener("keydown", (event) => this.#press(event));
  }

  /** @param {HeatmapReport} answer */
  show(answer) {
    const [rows, columns] = [answer.rows_per_column, answer.columns.length];
    this.#shape = {
      start: Math.round(Number(answer.start) / NANOSECONDS),
      step: 1000 / rows,
      rows,
      columns,
      unit: answer.unit,
    };
    this.#cells = answer.columns.flat();
    this.#paint();
    this.#markWindow();
    const levels = [1, 0.5].map((level) =>
      styled(h("div", { class: "level" }, h("span", {}, `${1000 * level} ms`)), {
        bottom: cssPercent(level),
      }),
    );
    if (columns)
      show(
        this.#axis,
        ...levels,
        timeAxis(this.#period(0, this.#cells.length - 1), this.#plot.clientWidth),
      );
    else
      show(
        this.#axis,
        h(
          "p",
          { class: "blank" },
          answer.empty
            ? "No samples in this range"
            : "These samples have no timestamps of their own",
        ),
      );
  }

  #paint() {
    const { rows, columns } = this.#shape;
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
   * @param {number} one
   * @param {number} other cells, in either order
   */
  #period(one, other) {
    const { start, step } = this.#shape;
    return {
      from: start + Math.min(one, other) * step,
      to: start + (Math.max(one, other) + 1) * step,
    };
  }

  #markWindow() {
    this.#mark(parseWindow(current().window));
  }

  /**
   * A period covers the top of one column, whole columns, and the bottom of another.
   * @param {{from: number, to: number} | undefined} period
   */
  #mark(period) {
    const { start, step, rows, columns } = this.#shape;
    const cell = (/** @type {number} */ time) => clamp((time - start) / step, 0, rows * columns);
    const [from, to] = period ? [cell(period.from), cell(period.to)] : [0, 0];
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
    show(this.#marks, ...pieces.map(box));
  }

  /** @param {PointerEvent} event */
  #cellAt({ clientX, clientY }) {
    const { left, width, bottom, height } = this.#plot.getBoundingClientRect();
    const { rows, columns } = this.#shape;
    const column = clamp(Math.floor(((clientX - left) / width) * columns), 0, columns - 1);
    return column * rows + clamp(Math.floor(((bottom - clientY) / height) * rows), 0, rows - 1);
  }

  /**
   * @param {number} cell
   * @param {{clientX: number, clientY: number}} [point]
   */
  #reach(cell, point) {
    if (!this.#cells.length) return;
    this.#cursor = cell;
    const anchor = this.#anchor < 0 ? cell : this.#anchor;
    const period = this.#period(anchor, cell);
    if (this.#anchor >= 0 || !point) this.#mark(period);
    const total = this.#cells
      .slice(Math.min(anchor, cell), Math.max(anchor, cell) + 1)
      .reduce((sum, value) => sum + value);
    const box = this.#marks.lastElementChild?.getBoundingClientRect();
    const place = point ?? { clientX: box?.right ?? 0, clientY: box?.top ?? 0 };
    showTooltip(
      place,
      h("strong", {}, describePeriod(period)),
      figures([["Total", quantity(total, this.#shape.unit)]]),
    );
  }

  /** @param {boolean} isChosen */
  #finish(isChosen) {
    const period = this.#period(this.#anchor < 0 ? this.#cursor : this.#anchor, this.#cursor);
    this.#anchor = -1;
    hideTooltip();
    if (isChosen && this.#cells.length) go({ window: spellWindow(period) });
    else this.#markWindow();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { rows } = this.#shape;
    /** @type {Record<string, number | undefined>} */
    const moves = { ArrowLeft: -rows, ArrowRight: rows, ArrowDown: -1, ArrowUp: 1 };
    const move = moves[event.key];
    if (move && !event.altKey) {
      this.#anchor = !event.shiftKey ? -1 : this.#anchor < 0 ? this.#cursor : this.#anchor;
      this.#reach(clamp(this.#cursor + move, 0, this.#cells.length - 1));
    } else if (event.key === "Enter") this.#finish(true);
    else return;
    event.preventDefault();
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
      extent.textContent = seconds
        ? `${plural(seconds, "second")}, in cells of ${1000 / answer.rows_per_column} ms`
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
      const narrow = () =>
        go({ ...(window && { from: windowed(state).from, to: windowed(state).to }), window: "" });
      const chosen = window && [
        describePeriod(window),
        iconButton("search", "Zoom in to these cells", narrow),
        iconButton("close", "Use the whole range", () => go({ window: "" })),
      ];
      show(caption, ...(chosen ?? ["Drag across cells to see their flame graph"]));
      loader.load(selection(state));
      profile.update(state, windowed(state));
    },
  };
}
