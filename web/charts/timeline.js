// A stacked chart over time, on which a drag or the keyboard chooses a period.

import { report as fetchReport, typeOf } from "../core/api.js";
import { cssPercent, h, show, styled, svg } from "../core/dom.js";
import { quantity, roundUp } from "../core/format.js";
import { SERIES, seriesColour } from "../core/theme.js";
import { NANOSECONDS, SECOND, describePeriod, rangeOf } from "../core/time.js";
import { Brush, levelLine } from "./brush.js";
import { swatch } from "../parts/controls.js";
import { versionsOf } from "../parts/findings.js";
import { Loader } from "../parts/loader.js";
import { figures, showTooltip } from "../parts/overlays.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { Deploy, Series, Summary, TimelineReport } from "../core/reports.js" */
/** @import { Point, Run } from "./brush.js" */
/** @import { Period } from "../core/time.js" */

const MOST_DEPLOYS = 50;

/** @param {Omit<Series, "points">} series */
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
 */
export function rateOf(summary) {
  const isTime = summary.unit === "nanoseconds";
  const perNanosecond = isTime ? 1 : SECOND * NANOSECONDS;
  const isRate =
    !summary.averaged &&
    summary.covered >= NANOSECONDS &&
    (summary.whole * perNanosecond) / summary.covered >= LEAST_RATE;
  const unit = isRate && isTime ? "count" : summary.unit;
  const suffix = !isRate ? "" : !isTime ? "/s" : summary.type === "cpu" ? " cores" : " threads";
  return {
    isRate,
    unit,
    suffix,
    /** @type {(value: number, nanoseconds: number) => number} */
    of: (value, nanoseconds) => (isRate ? (value * perNanosecond) / nanoseconds : value),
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

/**
 * The whole milliseconds around an answer's times. As numbers, those could round inwards.
 * @param {{from: string, to: string}} times in Unix nanoseconds
 */
export function coveredBy({ from, to }) {
  const unit = BigInt(NANOSECONDS);
  return { from: Number(BigInt(from) / unit), to: Number((BigInt(to) + unit - 1n) / unit) };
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
 * A series as it is drawn. A bucket that profiles cover in part is divided by that part.
 * @param {TimelineReport} report
 * @param {number[]} points
 */
export function ratesOf(report, points) {
  const rate = rateOf(report);
  return points.map((value, at) => rate.of(value, report.bucket_covered[at] || report.step));
}

/**
 * The height of the tallest bar.
 * @param {TimelineReport} report
 */
function peakOf(report) {
  const sums = Array.from({ length: report.buckets }, (_, at) =>
    report.series.reduce((sum, { points }) => sum + Math.max(0, points[at]), 0),
  );
  return Math.max(0, ...ratesOf(report, sums));
}

/** @param {Deploy} deploy */
function describeDeploy(deploy) {
  return `Deploy of ${deploy.service_name}: ${versionsOf(deploy)}`;
}

export class Timeline {
  #drawing = h("div");
  #window = h("div", { class: "window", hidden: true });
  #marks = h("div");
  #preview = h("div", { class: "brush", hidden: true });
  element = h("div", { class: "timeline" });
  /** @type {TimelineReport | undefined} */
  #report;
  /** @type {ReturnType<typeof layersOf>} */
  #layers = [];
  #top = 0;
  #deploys = new Loader(
    h("div"),
    (/** @type {Parameters} */ parameters, signal) => fetchReport("deploys", parameters, signal),
    () => show(this.#marks, ...this.#deploysIn(this.#period).map((each) => this.#mark(each))),
  );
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
      this.#marks,
      this.#preview,
    );
    this.element.append(this.#brush.plot);
  }

  /**
   * @param {TimelineReport} report
   * @param {Period} [window] is highlighted
   * @param {TimelineReport} [peer] is drawn beside this one, so they get one scale
   */
  show(report, window, peer = report) {
    const [rate, other] = [report, peer].map(rateOf);
    const isAlike = rate.unit === other.unit && rate.suffix === other.suffix;
    const top = roundUp(Math.max(peakOf(report), isAlike ? peakOf(peer) : 0), rate.unit);
    if (report !== this.#report || top !== this.#top)
      this.#draw((this.#report = report), (this.#top = top));
    this.#cover(this.#window, window);
  }

  /**
   * Marks the deploys in the period that is shown, unless they are too many to tell apart.
   * @param {string} select
   */
  markDeploys(select) {
    show(this.#marks);
    if (this.#brush.grid.columns)
      this.#deploys.load({ select, ...rangeOf(this.#period), limit: MOST_DEPLOYS + 1 });
  }

  get #period() {
    const { start, step, columns } = this.#brush.grid;
    return { from: start, to: start + columns * step };
  }

  /** @param {Period} period */
  #deploysIn({ from, to }) {
    const all = this.#deploys.value?.rows ?? [];
    const isInside = (/** @type {Deploy} */ { time }) =>
      from <= time / NANOSECONDS && time / NANOSECONDS < to;
    return all.length > MOST_DEPLOYS ? [] : all.filter(isInside);
  }

  /** @param {Deploy} deploy */
  #mark(deploy) {
    const place = this.#brush.placeOf(deploy.time / NANOSECONDS) / this.#brush.grid.columns;
    const props = { class: "deploy", role: "img", "aria-label": describeDeploy(deploy) };
    return styled(h("div", props), { left: cssPercent(place) });
  }

  /**
   * @param {TimelineReport} report
   * @param {number} top the value at the upper edge
   */
  #draw(report, top) {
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
      points: ratesOf(report, layer.points).slice(0, columns),
    }));
    if (!columns) {
      show(this.#drawing, h("p", { class: "blank" }, "No samples in this range"));
      return;
    }
    const rate = rateOf(report);
    const lines = [1, 0.5].map((level) =>
      levelLine(level, rate.spell(level * top).replace(/\.0+\b|(\.\d*?[1-9])0+\b/, "$1")),
    );
    show(this.#drawing, ...lines, stackedChart(this.#layers, top), this.#brush.timeAxis());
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
    const rate = rateOf(report);
    // Time without profiles does not count towards a mean.
    const weights = report.bucket_covered
      .slice(run.first, run.end)
      .map((time, at) =>
        rate.isRate && time
          ? time
          : Number(this.#layers.some(({ points }) => points[run.first + at])) * report.step,
      );
    const time = weights.reduce((sum, weight) => sum + weight);
    const rows = this.#layers.map(({ points, ...layer }) => {
      const sum = weights.reduce((all, weight, at) => all + weight * points[run.first + at], 0);
      const name = report.by.length ? seriesName(layer) : report.type;
      return [
        h("span", {}, swatch(layer.colour), name),
        time ? rate.spell(sum / time) : "no profiles",
      ];
    });
    showTooltip(
      point ?? this.#preview,
      h("strong", {}, describePeriod(run.period)),
      figures(rows),
      ...this.#deploysIn(run.period).map((deploy) => h("p", {}, describeDeploy(deploy))),
    );
  }
}
