// The card with the timeline of the selection: its total, its breakdown and its legend.

import { selection } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { plural, quantity, share } from "../core/format.js";
import { narrow } from "../core/matchers.js";
import { current, go } from "../core/state.js";
import { parseWindow, rangeOf } from "../core/time.js";
import { dropdown, link, swatch } from "../parts/controls.js";
import { Loader } from "../parts/loader.js";
import { completions } from "../parts/selector.js";
import { Timeline, fetchTimeline, layersOf, rateOf, seriesName } from "./timeline.js";
import { versionsButton } from "../parts/versions.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { Summary, TimelineReport } from "../core/reports.js" */
/** @import { State } from "../core/state.js" */

/** @type {Record<string, string | undefined>} */
const KINDS = {
  cpu: "CPU time",
  wall: "Wall time",
  off_cpu: "Off-CPU time",
  lock: "Lock contention",
  mutex: "Mutex contention",
  block: "Blocked time",
  alloc: "Allocations",
  inuse: "Memory in use",
};

/** @param {string} type a kind or a sample type */
export function typeName(type) {
  return (Object.hasOwn(KINDS, type) && KINDS[type]) || type;
}

/**
 * The mean rate of a part of a result, or empty where that says nothing more than its total.
 * @param {Summary} summary
 * @param {number} total
 */
export function meanRate(summary, total) {
  const rate = rateOf(summary);
  return rate.isRate ? rate.spell(rate.of(total, summary.covered)) : "";
}

/** @param {Summary} summary */
export function headline(summary) {
  const rate = meanRate(summary, summary.total);
  const details = [
    summary.averaged ? "on average" : rate && `${rate} on average`,
    plural(summary.profiles, "profile"),
  ];
  const total = h("b", { "data-value": summary.total }, quantity(summary.total, summary.unit));
  return [total, h("span", {}, details.filter(Boolean).join(" · "))];
}

/** @param {TimelineReport} answer */
function legendOf(answer) {
  return layersOf(answer).map((layer) => {
    const content = [
      swatch(layer.colour),
      seriesName(layer),
      h("small", {}, share(layer.total, answer.whole)),
    ];
    if (layer.other) return h("span", {}, ...content);
    const select = narrow(current().select, answer.by[0], layer.values[0] ?? "");
    return link({ select, zoom: "" }, { title: "Select only this" }, ...content);
  });
}

/**
 * @param {object} options
 * @param {string} [options.group] the attribute that breaks it down, unless the state names one
 * @param {number} [options.limit] how many series to fetch
 * @param {(answer: TimelineReport) => void} [options.onLoad] shows the series, in place of a legend
 */
export function historyCard({ group = "", limit = 8, onLoad }) {
  const summary = h("div", { class: "summary" });
  const legend = h("div", { class: "legend" });
  const breakdown = dropdown("Break down by", (value) =>
    go({ group: value === group ? "" : value }),
  );
  const timeline = new Timeline((period) => go({ ...rangeOf(period), window: "" }));
  const versions = versionsButton();
  const element = h(
    "section",
    { class: "card history" },
    h("header", {}, summary, versions.element, breakdown.element),
    timeline.element,
    legend,
  );

  const series = new Loader(timeline.element, fetchTimeline, (answer) => {
    show(
      summary,
      ...(answer.empty ? [] : [h("h2", {}, typeName(answer.type)), ...headline(answer)]),
    );
    show(legend, ...(answer.by.length && !onLoad ? legendOf(answer) : []));
    timeline.show(answer, parseWindow(current().window));
    timeline.markDeploys(current().select);
    onLoad?.(answer);
  });

  /** @param {string[]} names */
  const offer = (names) => {
    const options = names.map((name) => [name, name]);
    breakdown.set(group ? options : [["", "nothing"], ...options], current().group || group);
  };
  const attributes = new Loader(
    h("div"),
    (/** @type {Parameters} */ parameters, signal) => completions("", parameters, signal),
    offer,
  );

  return {
    element,
    /** @param {State} state */
    update(state) {
      versions.update(state);
      const { select, type, from, to, estimate } = selection(state);
      series.load({ ...selection(state), by: state.group || group, limit });
      offer(attributes.value ?? []);
      attributes.load({ select, type, from, to, estimate, limit: 0 });
    },
  };
}
