// The overview: services by cost, and the hottest functions of them all.

import { report, selection } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { narrow } from "../core/matchers.js";
import { current, go } from "../core/state.js";
import { seriesColour } from "../core/theme.js";
import { link, numberCell, simpleTable, swatch } from "../parts/controls.js";
import { historyCard, meanRate } from "../parts/history.js";
import { Loader } from "../parts/loader.js";
import { notes, nothingHere } from "../parts/notes.js";
import { seriesName, stackedChart } from "../parts/timeline.js";
import { costCell, functionLabel } from "../parts/top.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { TimelineReport, TopReport } from "../core/reports.js" */
/** @import { Component, State } from "../core/state.js" */

const MOST_SERVICES = 200;
const MOST_FUNCTIONS = 50;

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

/** @param {TimelineReport} answer */
function serviceTable(answer) {
  const [key] = answer.by;
  const hasRate = Boolean(meanRate(answer, answer.total));
  const targets = answer.series.map(({ other, values }) =>
    other
      ? undefined
      : {
          view: "profile",
          select: narrow(current().select, key, values[0] ?? ""),
          group: "",
          zoom: "",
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
    return [
      target ? link(target, {}, name) : name,
      h(
        "td",
        { class: "spark" },
        stackedChart([{ colour, points: series.points }], Math.max(...series.points)),
      ),
      ...(hasRate ? [numberCell(meanRate(answer, series.total))] : []),
      costCell(series.total, answer, answer.series[0].total),
    ];
  });
  const numbers = [...(hasRate ? ["Average"] : []), answer.averaged ? "Average" : "Total"];
  const headings = [
    key === "service_name" ? "Service" : key,
    "Over time",
    ...numbers.map((text) => numberCell(text, "th")),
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
  const hottest = h(
    "section",
    { class: "card hottest", "aria-label": "Hottest functions" },
    functions,
  );
  const history = historyCard({
    group: "service_name",
    limit: MOST_SERVICES,
    onLoad: (answer) =>
      show(
        services,
        ...(answer.empty ? [nothingHere(answer)] : [notes(answer), serviceTable(answer)]),
      ),
  });
  const top = new Loader(
    hottest,
    (/** @type {Parameters} */ parameters, signal) => report("top", parameters, signal),
    (answer) => show(functions, functionTable(answer)),
  );
  return {
    element: h(
      "div",
      { class: "view overview" },
      history.element,
      h("div", { class: "pair fills" }, services, hottest),
    ),
    update(state) {
      history.update(state);
      top.load({ ...selection(state), limit: MOST_FUNCTIONS });
    },
  };
}
