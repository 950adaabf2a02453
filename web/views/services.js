// The overview: services by cost, and the hottest functions of them all.

import { report, selection } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { narrow } from "../core/matchers.js";
import { current, go } from "../core/state.js";
import { seriesColour } from "../core/theme.js";
import { link, numberCell, simpleTable, swatch } from "../parts/controls.js";
import { historyCard, meanRate } from "../charts/history.js";
import { findingsCard } from "../parts/findings.js";
import { Loader } from "../parts/loader.js";
import { notes, nothingHere, precisionNote } from "../parts/notes.js";
import { rateOf, ratesOf, seriesName, stackedChart } from "../charts/timeline.js";
import { costCell, functionLabel } from "../parts/top.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { GroupRow, TimelineReport, TopReport } from "../core/reports.js" */
/** @import { Component, State } from "../core/state.js" */

const MOST_SERVICES = 200;
const MOST_FUNCTIONS = 50;
const ACTIVE = "The average over only the time in which it had profiles";

/**
 * Makes each row lead where the link in it does.
 * @param {HTMLTableElement} table
 * @param {(Partial<State> | undefined)[]} targets
 */
function linkRows(table, targets) {
  targets.forEach((target, at) => {
    const row = table.tBodies[0].rows[at];
    row.classList.toggle("clickable", Boolean(target));
    if (target) row.addEventListener("click", () => go(target));
  });
  return table;
}

/**
 * @param {TimelineReport} answer
 * @param {GroupRow[]} groups the same services, with their rates over the time that they were profiled
 */
function serviceTable(answer, groups) {
  const [key] = answer.by;
  const active = new Map(groups.map((row) => [row[key] ?? "", Number(row.active_cores)]));
  const hasGaps = groups.some((row) => Number(row.active_cores) > 1.05 * Number(row.cores));
  const activeCell = (/** @type {string} */ text, /** @type {"td" | "th"} */ tag) =>
    hasGaps && hasRate ? [h(tag, { class: "number active", title: ACTIVE }, text)] : [];
  const hasRate = Boolean(meanRate(answer, answer.total));
  const targets = answer.series.map(({ other, values }) =>
    other
      ? undefined
      : {
          view: "profile",
          select: narrow(current().select, key, values[0] ?? ""),
          group: "",
          zoom: "",
          search: "",
          function: "",
        },
  );
  const rows = answer.series.map((series, at) => {
    const colour = seriesColour(series.other ? -1 : at);
    const name = h(
      "span",
      { class: "function", title: seriesName(series) },
      swatch(colour),
      seriesName(series),
    );
    const target = targets[at];
    const rates = ratesOf(answer, series.points);
    const whileProfiled = series.other ? 0 : active.get(series.values[0] ?? "");
    return [
      target ? link(target, {}, name) : name,
      h("td", { class: "spark" }, stackedChart([{ colour, points: rates }], Math.max(...rates))),
      ...(hasRate ? [numberCell(meanRate(answer, series.total))] : []),
      ...activeCell(whileProfiled ? rateOf(answer).spell(whileProfiled) : "", "td"),
      costCell(series.total, answer, answer.series[0].total),
    ];
  });
  const headings = [
    key === "service_name" ? "Service" : key,
    "Over time",
    ...(hasRate ? [numberCell("Average", "th")] : []),
    ...activeCell("While profiled", "th"),
    numberCell(answer.averaged ? "Average" : "Total", "th"),
  ];
  return linkRows(simpleTable(headings, rows), targets);
}

/** @param {TopReport} answer */
function functionTable(answer) {
  const targets = answer.rows.map((row) => ({
    view: "profile",
    function: row.function,
    inverted: "1",
    zoom: "",
    search: "",
    granularity: "",
  }));
  const rows = answer.rows.map((row, at) => [
    link(targets[at], {}, functionLabel(row)),
    costCell(row.self, answer, answer.rows[0].self),
  ]);
  return linkRows(simpleTable(["Hottest functions", numberCell("Self", "th")], rows), targets);
}

/** @returns {Component} */
export function servicesView() {
  const services = h("section", { class: "card services scrolls", "aria-label": "Services" });
  const functions = h("div", { class: "scrolls" });
  const findings = findingsCard();
  const precision = precisionNote("top");
  const hottest = h(
    "section",
    { class: "card hottest", "aria-label": "Hottest functions" },
    precision.element,
    functions,
  );
  /** @type {TimelineReport | undefined} */
  let timeline;
  const showServices = () =>
    timeline &&
    show(
      services,
      ...(timeline.empty
        ? [nothingHere(timeline)]
        : [notes(timeline), serviceTable(timeline, groups.value ?? [])]),
    );
  // The table waits for these too, since a click on it is lost if it is drawn again meanwhile.
  const groups = new Loader(
    services,
    async (/** @type {Parameters} */ parameters, signal) =>
      /** @type {GroupRow[]} */ (
        /** @type {unknown} */ ((await report("top", parameters, signal)).rows)
      ),
    showServices,
  );
  const history = historyCard({
    group: "service_name",
    limit: MOST_SERVICES,
    onLoad(answer) {
      timeline = answer;
      const by = answer.by[0];
      if (answer.unit === "nanoseconds") {
        groups.load({ ...selection(current()), by, limit: MOST_SERVICES });
      } else {
        groups.cancel();
        showServices();
      }
    },
  });
  const top = new Loader(
    hottest,
    (/** @type {Parameters} */ parameters, signal) => report("top", parameters, signal),
    (answer) => {
      precision.show(answer);
      show(functions, functionTable(answer));
    },
  );
  return {
    element: h(
      "div",
      { class: "view overview" },
      findings.element,
      history.element,
      h("div", { class: "pair fills" }, services, hottest),
    ),
    update(state) {
      history.update(state);
      findings.update(state);
      precision.wait();
      top.load({ ...selection(state), limit: MOST_FUNCTIONS });
    },
  };
}
