// A stacked chart over time, on which a drag or the keyboard chooses a period.

import { report as fetchReport, typeOf } from "../core/api.js";
import { cssPercent, h, show, styled, svg } from "../core/dom.js";
import { quantity, roundUp } from "../core/format.js";
import { SERIES, seriesColour } from "../core/theme.js";
import { NANOSECONDS, SECOND, describePeriod } from "../core/time.js";
import { Brush, levelLine } from "./brush.js";
import { swatch } from "./controls.js";
import { figures, showTooltip } from "./overlays.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { Series, Summary, TimelineReport } from "../core/reports.js" */
/** @import { Point, Run } from "./brush.js" */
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

/** Below this rate, a few profiles are lost in a long range, and rates say nothing. */
const LEAST_RATE = 0.001;

/**
 * How a result's values read once they are divided by time. Snapshots stay as they are.
 * @param {Summary} summary
 * @param {Period} [period] that which is shown
 */
export function rateOf(summary, { from, to } = coveredBy(summary)) {
  const isTime = summary.unit === "nanoseconds";
  const perMillisecond = isTime ? 1 / NANOSECONDS : SECOND;
  const isInstant = Number(summary.to) - Number(summary.from) < NANOSECONDS;
  const isRate =
    !summary.averaged && !isInstant && (summary.total * perMillisecond) / (to - from) >= LEAST_RATE;
  const unit = isRate && isTime ? "count" : summary.unit;
  const suffix = !isRate ? "" : !isTime ? "/s" : summary.type === "cpu" ? " cores" : " threads";
  return {
    isRate,
    unit,
    /** @type {(value: number, milliseconds: number) => number} */
    of: (value, milliseconds) => (isRate ? (value * perMillisecond) / milliseconds : value),
    /** @param {number} rate */
    spell(rate) {
      if (isRate && rate > 0 && rate < LEAST_RATE) return `<${LEAST_RATE}${suffix}`;
      return (
        quantity(rate, unit) + (!rate ? "" : rate === 1 && isTime ? suffix.slice(0, -1) : suffix)
      );
    },
  };
}

/**
 * A timeline whose `type` is the name that the picker has for it: a kind, where there is one.
 * @param {Parameters} parameters
 * @param {AbortSignal} signal
 * @returns {Promise<TimelineReport>}
 */
export async function fetchTimeline(parameters, signal) {
  const [answer, type] = await Promise.all([
    fetchReport("timeline", parameters, signal),
    typeOf(parameters, signal),
  ]);
  return { ...answer, type };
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

export class Timeline {
  #drawing = h("div");
  #window = h("div", { class: "window", hidden: true });
  #preview = h("div", { class: "brush", hidden: true });
  element = h("div", { class: "timeline" });
  /** @type {TimelineReport | undefined} */
  #report;
  /** @type {ReturnType<typeof layersOf>} */
  #layers = [];
  #brush;

  /** @param {(period: Period) => void} choose */
  constructor(choose) {
    this.#brush = new Brush("Timeline", {
      choose,
      preview: (run, point) => this.#describe(run, point),
    });
    this.#brush.plot.append(
      this.#drawing,
      h("div", { class: "shade" }, this.#window),
      this.#preview,
    );
    this.element.append(this.#brush.plot);
  }

  /**
   * @param {TimelineReport} report
   * @param {Period} [window] is highlighted
   */
  show(report, window) {
    if (report !== this.#report) this.#draw((this.#report = report));
    this.#cover(this.#window, window);
  }

  /** @param {TimelineReport} report */
  #rate(report) {
    const { start, step, columns } = this.#brush.grid;
    return rateOf(report, { from: start, to: start + columns * step });
  }

  /** @param {TimelineReport} report */
  #draw(report) {
    const [start, step] = [Number(report.start) / NANOSECONDS, report.step / NANOSECONDS];
    // A profile without timestamps counts where it begins, so the bucket where it ends may be empty.
    const isTail =
      !report.timestamps &&
      report.buckets > 1 &&
      coveredBy(report).to > start + (report.buckets - 1) * step &&
      report.series.every(({ points }) => !points.at(-1));
    const columns = report.empty ? 0 : report.buckets - Number(isTail);
    this.#brush.grid = { columns, rows: 1, start, step };
    this.#layers = layersOf(report).map((layer) => ({
      ...layer,
      points: layer.points.slice(0, columns),
    }));
    if (!columns) {
      show(this.#drawing, h("p", { class: "blank" }, "No samples in this range"));
      return;
    }
    const rate = this.#rate(report);
    const heights = Array.from({ length: columns }, (_, at) =>
      this.#layers.reduce((sum, layer) => sum + Math.max(0, layer.points[at]), 0),
    );
    const top = roundUp(rate.of(Math.max(...heights), step), rate.unit);
    const lines = [1, 0.5].map((level) =>
      levelLine(level, rate.spell(level * top).replace(/\.0+\b|(\.\d*?[1-9])0+\b/, "$1")),
    );
    show(
      this.#drawing,
      ...lines,
      stackedChart(this.#layers, top / rate.of(1, step)),
      this.#brush.timeAxis(),
    );
  }

  /**
   * @param {HTMLElement} element
   * @param {Period | undefined} period
   */
  #cover(element, period) {
    const { columns } = this.#brush.grid;
    element.hidden = !period || !columns;
    if (!period) return;
    const [from, to] = [period.from, period.to].map((time) => this.#brush.placeOf(time) / columns);
    styled(element, { left: cssPercent(from), right: cssPercent(1 - to) });
  }

  /**
   * @param {Run | undefined} run
   * @param {Point} [point]
   */
  #describe(run, point) {
    const report = this.#report;
    this.#cover(this.#preview, run?.period);
    if (!run || !report) return;
    const rate = this.#rate(report);
    const rows = this.#layers.map((layer) => {
      const mean =
        layer.points.slice(run.first, run.end).reduce((sum, value) => sum + value) /
        (run.end - run.first);
      const name = report.by.length ? seriesName(layer) : report.type;
      return [
        h("span", {}, swatch(layer.colour), name),
        rate.spell(rate.of(mean, this.#brush.grid.step)),
      ];
    });
    showTooltip(point ?? this.#preview, h("strong", {}, describePeriod(run.period)), figures(rows));
  }
}
