// A stacked chart over time, on which a drag or the keyboard chooses a period.

import { clamp, cssPercent, h, show, styled, svg } from "../core/dom.js";
import { quantity, roundUp } from "../core/format.js";
import { SERIES, seriesColour } from "../core/theme.js";
import { NANOSECONDS, SECOND, describePeriod, ticks } from "../core/time.js";
import { swatch } from "./controls.js";
import { figures, hideTooltip, showTooltip } from "./overlays.js";

/** @import { Series, Summary, TimelineReport } from "../core/reports.js" */
/** @import { Period } from "../core/time.js" */

/** @param {Series} series */
export function seriesName(series) {
  return series.other ? "all others" : series.values[0] || "(not set)";
}

/**
 * The series that get a colour, then the sum of the rest.
 * @param {TimelineReport} report
 */
export function layersOf({ series, buckets }) {
  const named = series.filter((each) => !each.other).slice(0, SERIES);
  const rest = series.filter((each) => !named.includes(each));
  const sum = (/** @type {(each: Series) => number} */ of) =>
    rest.reduce((all, each) => all + of(each), 0);
  const points = Array.from({ length: buckets }, (_, at) => sum((each) => each.points[at]));
  const layers = named.map((each, at) => ({ ...each, colour: seriesColour(at) }));
  if (rest.length)
    layers.push({
      values: [],
      other: true,
      total: sum((each) => each.total),
      points,
      colour: seriesColour(-1),
    });
  return layers;
}

/**
 * How a result's values read once they are divided by time. Snapshots stay as they are.
 * @param {Summary} summary
 */
export function rateOf({ unit, averaged, type }) {
  const isTime = unit === "nanoseconds" && !averaged;
  const rateUnit = isTime ? "count" : unit;
  const suffix = averaged ? "" : !isTime ? "/s" : type === "cpu" ? " cores" : " threads";
  return {
    unit: rateUnit,
    /** @type {(value: number, milliseconds: number) => number} */
    of: (value, milliseconds) =>
      averaged ? value : value / (isTime ? milliseconds * NANOSECONDS : milliseconds / SECOND),
    spell: (/** @type {number} */ rate) => quantity(rate, rateUnit) + (rate ? suffix : ""),
  };
}

/** @param {Summary} summary */
export function coveredBy(summary) {
  return {
    from: Math.floor(Number(summary.from) / NANOSECONDS),
    to: Math.ceil(Number(summary.to) / NANOSECONDS),
  };
}

/**
 * The outline of a series in steps, from `floor` up, in a box of buckets by 1.
 * @param {number[]} floor
 * @param {number[]} ceiling
 */
function band(floor, ceiling) {
  const y = (/** @type {number} */ height) => (1 - height).toFixed(4);
  const top = ceiling.map((height, at) => `V${y(height)}H${at + 1}`);
  const bottom = floor.map((height, at) => `V${y(height)}H${at}`).reverse();
  return `M0 1${top.join("")}${bottom.join("")}z`;
}

/**
 * @param {{colour: string, points: number[]}[]} layers
 * @param {number} top the value at the upper edge
 */
export function stackedChart(layers, top) {
  let floor = layers[0]?.points.map(() => 0) ?? [];
  const paths = layers.map(({ colour, points }) => {
    const below = floor;
    floor = below.map((height, at) => height + (Math.max(0, points[at]) / top || 0));
    return styled(svg("path", { d: band(below, floor) }), { fill: colour });
  });
  return svg(
    "svg",
    {
      class: "chart",
      viewBox: `0 0 ${floor.length || 1} 1`,
      preserveAspectRatio: "none",
      "aria-hidden": "true",
    },
    ...paths,
  );
}

/**
 * Labels below a plot.
 * @param {Period} period
 * @param {number} width in pixels
 */
export function timeAxis(period, width) {
  const place = (/** @type {number} */ time) => (time - period.from) / (period.to - period.from);
  const marks = ticks(period, Math.max(2, width / 110)).filter(({ time }) => place(time) < 0.98);
  return h(
    "div",
    { class: "time-axis" },
    ...marks.map(({ time, label }) =>
      styled(h("span", {}, label), { left: cssPercent(place(time)) }),
    ),
  );
}

export class Timeline {
  #drawing = h("div");
  #window = h("div", { class: "window", hidden: true });
  #brush = h("div", { class: "brush", hidden: true });
  #plot = h(
    "div",
    {
      class: "plot",
      tabindex: 0,
      role: "application",
      "aria-label": "Timeline. Arrows move, Shift extends, Enter chooses.",
    },
    this.#drawing,
    this.#window,
    this.#brush,
  );
  element = h("div", { class: "timeline" }, this.#plot);
  /** @type {TimelineReport | undefined} */
  #report;
  /** @type {ReturnType<typeof layersOf>} */
  #layers = [];
  /** The bucket where a choice began, or -1, and the one that it has reached. */
  #anchor = -1;
  #cursor = 0;

  /** @param {(period: Period) => void} choose */
  constructor(choose) {
    this.choose = choose;
    const plot = this.#plot;
    plot.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      plot.setPointerCapture(event.pointerId);
      this.#anchor = this.#bucketAt(event);
    });
    plot.addEventListener("pointermove", (event) => this.#reach(this.#bucketAt(event), event));
    plot.addEventListener("pointerup", (event) => {
      this.#cursor = this.#bucketAt(event);
      this.#finish(this.#anchor >= 0 && this.#anchor !== this.#cursor);
    });
    for (const type of ["pointerleave", "pointercancel", "blur"])
      plot.addEventListener(type, () => this.#finish(false));
    plot.addEventListener("keydown", (event) => this.#press(event));
  }

  /**
   * @param {TimelineReport} report
   * @param {Period} [window] is highlighted
   */
  show(report, window) {
    if (report !== this.#report) this.#draw((this.#report = report));
    this.#window.hidden = !window || !report.buckets;
    if (window) this.#cover(this.#window, window);
  }

  /** @param {TimelineReport} report */
  #draw(report) {
    this.#layers = layersOf(report);
    if (report.empty || !report.buckets)
      return show(this.#drawing, h("p", { class: "blank" }, "No samples in this range"));
    const rate = rateOf(report);
    const perUnit = rate.of(1, report.step / NANOSECONDS);
    const sums = this.#layers[0]?.points.map((_, at) =>
      this.#layers.reduce((sum, layer) => sum + Math.max(0, layer.points[at]), 0),
    );
    const top = roundUp(Math.max(0, ...(sums ?? [])) * perUnit, rate.unit);
    const lines = [1, 0.5].map((level) =>
      styled(h("div", { class: "level" }, h("span", {}, rate.spell(level * top))), {
        bottom: cssPercent(level),
      }),
    );
    const whole = this.#period(0, report.buckets - 1);
    return show(
      this.#drawing,
      ...lines,
      stackedChart(this.#layers, top / perUnit),
      timeAxis(whole, this.#plot.clientWidth),
    );
  }

  /**
   * @param {number} one
   * @param {number} other buckets, in either order
   * @returns {Period}
   */
  #period(one, other) {
    const { start = 0, step = 0 } = this.#report ?? {};
    const time = (/** @type {number} */ bucket) => (Number(start) + bucket * step) / NANOSECONDS;
    return {
      from: Math.round(time(Math.min(one, other))),
      to: Math.round(time(Math.max(one, other) + 1)),
    };
  }

  /**
   * @param {HTMLElement} element
   * @param {Period} period
   */
  #cover(element, period) {
    const { from, to } = this.#period(0, (this.#report?.buckets ?? 1) - 1);
    const place = (/** @type {number} */ time) => clamp((time - from) / (to - from), 0, 1);
    styled(element, {
      left: cssPercent(place(period.from)),
      right: cssPercent(1 - place(period.to)),
    });
  }

  /** @param {PointerEvent} event */
  #bucketAt({ clientX }) {
    const { left, width } = this.#plot.getBoundingClientRect();
    const buckets = this.#report?.buckets ?? 0;
    return clamp(Math.floor(((clientX - left) / width) * buckets), 0, buckets - 1);
  }

  /**
   * @param {number} bucket
   * @param {{clientX: number, clientY: number}} [point]
   */
  #reach(bucket, point) {
    const report = this.#report;
    if (!report?.buckets || report.empty) return;
    this.#cursor = bucket;
    const anchor = this.#anchor < 0 ? bucket : this.#anchor;
    const period = this.#period(anchor, bucket);
    this.#brush.hidden = false;
    this.#cover(this.#brush, period);

    const rate = rateOf(report);
    const rows = this.#layers.map((layer) => {
      const points = layer.points.slice(Math.min(anchor, bucket), Math.max(anchor, bucket) + 1);
      const mean = points.reduce((sum, value) => sum + value) / points.length;
      const name = report.by.length ? seriesName(layer) : report.type;
      return [
        h("span", {}, swatch(layer.colour), name),
        rate.spell(rate.of(mean, report.step / NANOSECONDS)),
      ];
    });
    const box = this.#brush.getBoundingClientRect();
    showTooltip(
      point ?? { clientX: box.right, clientY: box.top },
      h("strong", {}, describePeriod(period)),
      figures(rows),
    );
  }

  /** @param {boolean} isChosen */
  #finish(isChosen) {
    const period = this.#period(this.#anchor < 0 ? this.#cursor : this.#anchor, this.#cursor);
    this.#anchor = -1;
    this.#brush.hidden = true;
    hideTooltip();
    if (isChosen && period.from < period.to) this.choose(period);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const last = (this.#report?.buckets ?? 0) - 1;
    /** @type {Record<string, number | undefined>} */
    const moves = { ArrowLeft: this.#cursor - 1, ArrowRight: this.#cursor + 1, Home: 0, End: last };
    const next = moves[event.key];
    if (next !== undefined && !event.altKey) {
      this.#anchor = !event.shiftKey
        ? -1
        : this.#anchor < 0
          ? Math.min(this.#cursor, last)
          : this.#anchor;
      this.#reach(clamp(next, 0, last));
    } else if (!this.#brush.hidden && ["Enter", "Escape"].includes(event.key))
      this.#finish(event.key === "Enter");
    else return;
    event.preventDefault();
  }
}
