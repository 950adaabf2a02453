// Chooses a run of cells on a plot, by a drag or with the keyboard. Cells are numbered by time.

import { clamp, cssPercent, h, styled } from "../core/dom.js";
import { ticks } from "../core/time.js";
import { hideTooltip } from "../parts/overlays.js";

/** @import { Period } from "../core/time.js" */
/** @typedef {{clientX: number, clientY: number}} Point */

/**
 * @typedef {object} Grid cells go up each column, from the left
 * @property {number} columns
 * @property {number} rows
 * @property {number} start the time of the first cell
 * @property {number} step
 */

/**
 * @typedef {object} Run
 * @property {number} first
 * @property {number} end
 * @property {Period} period
 */

/**
 * @param {number} level from 0 at the bottom of a plot to 1 at its top
 * @param {string} label
 */
export function levelLine(level, label) {
  return styled(h("div", { class: "level" }, h("span", {}, label)), { bottom: cssPercent(level) });
}

export class Brush {
  /** @type {Grid} */
  grid = { columns: 0, rows: 1, start: 0, step: 1 };
  /** The cell where a choice began, or -1, and the one that it has reached. */
  #anchor = -1;
  #cursor = 0;
  #isShown = false;

  /**
   * @param {string} name
   * @param {object} handlers
   * @param {(run: Run | undefined, point?: Point) => void} handlers.preview with no point for a key
   * @param {(period: Period) => void} handlers.choose
   * @param {boolean} [handlers.takesClicks] a click chooses one cell
   */
  constructor(name, handlers) {
    this.handlers = handlers;
    const label = `${name}. Arrows move, Shift extends, Enter chooses.`;
    const plot = h("div", { class: "plot", tabindex: 0, role: "application", "aria-label": label });
    this.plot = plot;
    plot.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      plot.setPointerCapture(event.pointerId);
      this.#anchor = this.#cellAt(event);
    });
    plot.addEventListener("pointermove", (event) => this.#reach(this.#cellAt(event), event));
    plot.addEventListener("pointerup", (event) => {
      this.#cursor = this.#cellAt(event);
      this.#finish(this.#anchor >= 0 && (handlers.takesClicks || this.#anchor !== this.#cursor));
    });
    for (const type of ["pointerleave", "pointercancel", "blur"])
      plot.addEventListener(type, () => this.#finish(false));
    plot.addEventListener("keydown", (event) => this.#press(event));
  }

  get #count() {
    return this.grid.columns * this.grid.rows;
  }

  /** Labels for below the plot. */
  timeAxis() {
    const { start, step } = this.grid;
    const length = this.#count * step;
    const marks = ticks(
      { from: start, to: start + length },
      Math.max(2, this.plot.clientWidth / 110),
    )
      .map(({ time, label }) => ({ label, place: (time - start) / length }))
      .filter(({ place }) => place < 0.98);
    return h(
      "div",
      { class: "time-axis" },
      ...marks.map(({ label, place }) => styled(h("span", {}, label), { left: cssPercent(place) })),
    );
  }

  /**
   * Where a time is, in cells.
   * @param {number} time
   */
  placeOf(time) {
    return clamp((time - this.grid.start) / this.grid.step, 0, this.#count);
  }

  /** @returns {Run} */
  #run() {
    const anchor = this.#anchor < 0 ? this.#cursor : this.#anchor;
    const [first, end] = [Math.min(anchor, this.#cursor), Math.max(anchor, this.#cursor) + 1];
    const time = (/** @type {number} */ cell) =>
      Math.round(this.grid.start + cell * this.grid.step);
    return { first, end, period: { from: time(first), to: time(end) } };
  }

  /** @param {Point} point */
  #cellAt({ clientX, clientY }) {
    const { left, width, bottom, height } = this.plot.getBoundingClientRect();
    const { rows, columns } = this.grid;
    const column = clamp(Math.floor(((clientX - left) / width) * columns), 0, columns - 1);
    return column * rows + clamp(Math.floor(((bottom - clientY) / height) * rows), 0, rows - 1);
  }

  /**
   * @param {number} cell
   * @param {Point} [point]
   */
  #reach(cell, point) {
    if (!this.#count) return;
    this.#cursor = clamp(cell, 0, this.#count - 1);
    this.#isShown = true;
    this.handlers.preview(this.#run(), point);
  }

  /** @param {boolean} isChosen */
  #finish(isChosen) {
    const { period } = this.#run();
    this.#anchor = -1;
    this.#isShown = false;
    hideTooltip();
    this.handlers.preview(undefined);
    if (isChosen && this.#count && period.from < period.to) this.handlers.choose(period);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { rows } = this.grid;
    /** @type {Record<string, number | undefined>} */
    const moves = {
      ArrowLeft: -rows,
      ArrowRight: rows,
      ArrowDown: -1,
      ArrowUp: 1,
      Home: -Infinity,
      End: Infinity,
    };
    const move = moves[event.key];
    if (move && !event.altKey) {
      if (!event.shiftKey) this.#anchor = -1;
      else if (this.#anchor < 0) this.#anchor = Math.min(this.#cursor, this.#count - 1);
      this.#reach(this.#cursor + move);
    } else if (this.#isShown && ["Enter", "Escape"].includes(event.key))
      this.#finish(event.key === "Enter");
    else return;
    event.preventDefault();
  }
}
