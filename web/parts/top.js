// The table of functions. It fetches the first rows, and all once a search, an order or scrolling
// needs them. Rows are put on the page as they scroll into view.

import { report as fetchReport } from "../core/api.js";
import { cssPercent, h, show, styled } from "../core/dom.js";
import { growth, quantity, share, signed } from "../core/format.js";
import { searchPattern } from "../core/matchers.js";
import { placeOf, readable } from "../core/names.js";
import { current, go } from "../core/state.js";
import { colourOf } from "../flame/paint.js";
import { button, numberCell, swatch } from "./controls.js";
import { Loader } from "./loader.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { Costs, Origin, TopReport } from "../core/reports.js" */
/** @import { State } from "../core/state.js" */

/**
 * @typedef {object} Column
 * @property {string} key its name in the URL
 * @property {string} title
 * @property {(row: Costs) => number} value what it sorts by
 * @property {(row: Costs, report: TopReport) => HTMLElement} cell
 */

const PAGE = 50;
const FIRST_ROWS = 500;

/**
 * A value and its share, over a bar.
 * @param {number} value
 * @param {{whole: number, unit: string}} summary
 * @param {number} [longest] the value whose bar fills the cell
 */
export function costCell(value, { whole, unit }, longest = whole) {
  const cell = h(
    "td",
    { class: "number cost", "data-value": value },
    quantity(value, unit),
    h("small", {}, share(value, whole)),
  );
  return styled(cell, { "--share": cssPercent(Math.abs(value / longest) || 0) });
}

/**
 * @param {Costs & Origin} row
 * @param {boolean} [isColoured] as in the flame graph
 */
export function functionLabel(row, isColoured = true) {
  const title = [row.function, placeOf(row)].filter(Boolean).join("\n");
  const colour = isColoured && swatch(colourOf({ ...row, name: row.function }, current().colour));
  return h("span", { class: "function", title }, colour, readable(row.function).label);
}

/** @type {WeakMap<TopReport, number>} */
const heaviestOf = new WeakMap();

/** @param {TopReport} report */
function heaviest(report) {
  const most =
    heaviestOf.get(report) ??
    report.rows.reduce((max, row) => Math.max(max, Math.abs(row.self)), 0);
  heaviestOf.set(report, most);
  return most;
}

/**
 * @param {"self" | "total"} key
 * @param {string} title
 * @returns {Column}
 */
function costColumn(key, title) {
  return {
    key,
    title,
    value: (row) => row[key],
    cell: (row, report) =>
      costCell(row[key], report, key === "self" ? heaviest(report) : report.whole),
  };
}

/**
 * @param {number} before
 * @param {number} after
 * @param {string} unit
 * @param {boolean} [isSignificant] if that is known
 */
export function changeCell(before, after, unit, isSignificant) {
  const change = after - before;
  const noise = isSignificant === false ? " (chance could explain it)" : "";
  const props = {
    class: `number cost ${!isSignificant || !change ? "" : change > 0 ? "more" : "less"}`,
    title: `${quantity(before, unit)} → ${quantity(after, unit)}${noise}`,
    "data-value": change,
  };
  const size = signed(change, quantity(Math.abs(change), unit));
  return h("td", props, size, h("small", {}, growth(before, after)));
}

/**
 * @param {"self" | "total"} key
 * @param {string} title
 * @returns {Column}
 */
function changeColumn(key, title) {
  /** @type {(row: Costs, of: typeof key) => number} */
  const size = (row, of) => Math.abs(row[of] - (row[`base_${of}`] ?? 0));
  // A row is significant for either change, which says nothing of one far below the other.
  const significance = (/** @type {Costs} */ row) =>
    row.significant && 4 * size(row, key) < Math.max(size(row, "self"), size(row, "total"))
      ? undefined
      : Boolean(row.significant);
  return {
    key,
    title,
    value: (row) => size(row, key),
    cell: (row, { unit }) => changeCell(row[`base_${key}`] ?? 0, row[key], unit, significance(row)),
  };
}

const COSTS = [costColumn("self", "Self"), costColumn("total", "Total")];
const CHANGES = [changeColumn("self", "Self change"), changeColumn("total", "Total change")];

export class TopTable {
  #head = h("tr");
  #body = h("tbody", { onkeydown: (event) => this.#press(event) });
  #end = h("p", { class: "table-end" });
  #scroller = h(
    "div",
    { class: "top scrolls" },
    h("table", { "aria-label": "Functions" }, h("thead", {}, this.#head), this.#body),
    this.#end,
  );
  element = h("div", { class: "table-pane" }, this.#scroller);
  /** @type {(Costs & Origin)[]} */
  #rows = [];
  /** @type {TopReport | undefined} */
  #report;
  #arrangement = "";
  #watcher = new IntersectionObserver(
    (entries) => entries.at(-1)?.isIntersecting && this.#extend(PAGE),
    { root: this.#scroller, rootMargin: "400px" },
  );

  /** @type {Parameters} */
  #parameters = {};
  #wantsAll = false;
  #loader;

  /**
   * @param {"top" | "diff"} name of its report
   * @param {(answer: TopReport) => void} onLoad
   */
  constructor(name, onLoad) {
    this.#loader = new Loader(
      this.element,
      (/** @type {Parameters} */ parameters, signal) => fetchReport(name, parameters, signal),
      (answer) => {
        this.#show(answer, current());
        onLoad(answer);
      },
    );
  }

  cancel() {
    this.#loader.cancel();
  }

  /** @param {Parameters} parameters */
  update(parameters) {
    const { search, sort } = current();
    if (JSON.stringify(parameters) !== JSON.stringify(this.#parameters)) this.#wantsAll = false;
    this.#parameters = parameters;
    this.#wantsAll ||= Boolean(search) || !["", "self", "total"].includes(sort);
    this.#loader.load({
      ...parameters,
      ...(this.#wantsAll ? { limit: 0 } : { limit: FIRST_ROWS, sort }),
    });
  }

  /**
   * @param {TopReport} report
   * @param {State} state
   */
  #show(report, state) {
    const arrangement = JSON.stringify([
      this.#parameters,
      state.sort,
      state.search,
      state.colour,
      document.documentElement.dataset.theme,
    ]);
    if (report !== this.#report || arrangement !== this.#arrangement) {
      const top = arrangement === this.#arrangement ? this.#scroller.scrollTop : 0;
      const count = top ? this.#body.rows.length + PAGE : PAGE;
      [this.#report, this.#arrangement] = [report, arrangement];
      this.#arrange(report, state);
      this.#extend(count);
      this.#scroller.scrollTop = top;
    }
    this.#mark(state.function);
  }

  /**
   * @param {TopReport} report
   * @param {State} state `sort` is a column's key, behind a minus sign for the reverse order
   */
  #arrange(report, state) {
    const columns = report.base ? CHANGES : COSTS;
    const key = state.sort.replace(/^-/, "") || "self";
    const direction = state.sort.startsWith("-") ? -1 : 1;
    const pattern = searchPattern(state.search);
    const rows = report.rows.filter((row) => !pattern || pattern.test(row.function));
    const column = columns.find((each) => each.key === key);
    if (column) rows.sort((a, b) => direction * (column.value(b) - column.value(a)));
    else {
      const labels = new Map(rows.map((row) => [row, readable(row.function).label]));
      const { compare } = new Intl.Collator("en");
      rows.sort((a, b) => direction * compare(labels.get(a) ?? "", labels.get(b) ?? ""));
    }

    const heading = (/** @type {{key: string, title: string}} */ each) => {
      const isNumber = each.key !== "name";
      const cell = isNumber ? numberCell("", "th") : h("th");
      if (each.key === key) cell.ariaSort = direction > 0 === isNumber ? "descending" : "ascending";
      const sort = each.key === key && direction > 0 ? `-${key}` : each.key;
      cell.append(button(each.title, () => go({ sort }), { id: `sort-${each.key}` }));
      return cell;
    };
    show(this.#head, ...[{ key: "name", title: "Function" }, ...columns].map(heading));
    show(this.#body);
    this.#rows = rows;
    this.#end.textContent = rows.length || !pattern ? "" : "No function matches the search.";
  }

  /** @param {number} count */
  #extend(count) {
    const report = this.#report;
    const shown = this.#body.rows.length;
    this.#watcher.disconnect();
    if (!report) return;
    if (shown >= this.#rows.length) {
      if (this.#wantsAll || report.rows.length === report.row_count) return;
      this.#wantsAll = true;
      this.update(this.#parameters);
      return;
    }
    for (const row of this.#rows.slice(shown, shown + count)) {
      const onclick = () =>
        go({ function: current().function === row.function ? "" : row.function });
      const cells = (report.base ? CHANGES : COSTS).map((column) => column.cell(row, report));
      this.#body.append(
        h("tr", { onclick }, h("td", {}, functionLabel(row, !report.base)), ...cells),
      );
    }
    this.#mark(current().function);
    this.#watcher.observe(this.#end);
  }

  /** @param {string} chosen */
  #mark(chosen) {
    [...this.#body.rows].forEach((element, at) => {
      element.ariaCurrent = String(this.#rows[at].function === chosen);
      element.tabIndex = at ? -1 : 0;
    });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const row = /** @type {HTMLTableRowElement} */ (event.target);
    if (event.key === "Enter") row.click();
    else if (event.key === "ArrowDown") this.#body.rows[row.sectionRowIndex + 1]?.focus();
    else if (event.key === "ArrowUp") this.#body.rows[row.sectionRowIndex - 1]?.focus();
    else return;
    event.preventDefault();
  }
}
