// The SQL console, with the views' columns and the cookbook beside it.

import { request, save } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { plural, quantity } from "../core/format.js";
import { current, go } from "../core/state.js";
import { NANOSECONDS } from "../core/time.js";
import { button, numberCell, simpleTable } from "../parts/controls.js";
import { Loader } from "../parts/loader.js";
import { attempt } from "../parts/overlays.js";

/** @import { SqlResult } from "../core/reports.js" */
/** @import { Component } from "../core/state.js" */

const ROWS_SHOWN = 1000;
const LONGEST_CELL = 4000;

const SCHEMA = `
  WITH public(name, is_function) AS (
    SELECT name, 0 FROM sqlite_schema WHERE type = 'view' AND name NOT GLOB '_*'
    UNION ALL VALUES ('top', 1), ('call_tree', 1), ('timeline', 1), ('diff', 1), ('folded', 1))
  SELECT public.name AS source, info.name FROM public, pragma_table_info(public.name) AS info
  ORDER BY public.is_function, source, info.cid`;

/**
 * Times in nanoseconds have more digits than a number holds.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, { source = "" } = {}) {
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
    ? BigInt(source)
    : value;
}

/**
 * @param {string} statement
 * @param {AbortSignal} signal
 * @returns {Promise<SqlResult & {took: number}>}
 */
async function run(statement, signal) {
  const began = performance.now();
  const response = await request("sql", { limit: ROWS_SHOWN }, { body: statement, signal });
  return { ...JSON.parse(await response.text(), keepDigits), took: performance.now() - began };
}

/** @param {AbortSignal} signal */
async function recipes(signal) {
  const cookbook = await (await fetch("assets/cookbook.md", { signal })).text();
  const sections = cookbook.matchAll(/^## (.+)\n([^]*?)```sql\n([^]*?)```/gm);
  return [...sections].map(([, title, about, sql]) => ({
    title,
    about: about.trim().replaceAll("\n", " "),
    sql: sql.trim(),
  }));
}

/** @param {SqlResult} result */
function resultTable({ columns, rows }) {
  const isNumber = (/** @type {unknown} */ value) => ["number", "bigint"].includes(typeof value);
  const cell = (/** @type {unknown} */ value) => {
    if (value === null) return h("td", { class: "null" }, "NULL");
    const text = String(value).slice(0, LONGEST_CELL);
    return isNumber(value) ? numberCell(text) : h("td", { title: text.length > 80 && text }, text);
  };
  return simpleTable(
    columns.map((name) =>
      rows.some((row) => isNumber(row[name])) ? numberCell(name, "th") : name,
    ),
    rows.map((row) => columns.map((name) => cell(row[name]))),
  );
}

/** @returns {Component} */
export function sqlView() {
  const editor = h("textarea", {
    "aria-label": "SQL",
    spellcheck: "false",
    placeholder: "SELECT function, self, total FROM top('') LIMIT 20;",
  });
  const outcome = h("output");
  const rows = h("div", { class: "scrolls" });
  const result = h("section", { class: "card result", "aria-label": "Result" }, rows);
  const reference = h("aside", { class: "card scrolls" });
  let shown = "";

  const query = new Loader(result, run, (answer) => {
    const count = plural(answer.rows.length, "row");
    const took = quantity(answer.took * NANOSECONDS, "nanoseconds");
    outcome.value = answer.truncated
      ? `The first ${count}, in ${took}. The CSV file has the rest too.`
      : `${count} in ${took}`;
    show(rows, resultTable(answer));
  });

  /** @param {string} message */
  function idle(message) {
    query.cancel();
    outcome.value = "";
    show(rows, h("div", { class: "nothing" }, h("p", {}, message)));
  }

  /** @param {string} sql */
  function submit(sql) {
    query.cancel();
    outcome.value = "";
    editor.value = sql;
    go({ sql });
  }

  editor.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    submit(editor.value);
  });

  /** @param {string} text */
  function insert(text) {
    editor.setRangeText(text, editor.selectionStart, editor.selectionEnd, "end");
    editor.focus();
  }

  const help = new Loader(
    reference,
    (/** @type {string} */ statement, signal) =>
      Promise.all([recipes(signal), run(statement, signal)]),
    ([cookbook, schema]) => {
      if (reference.querySelector("details")) return; // keeps what is unfolded
      const sources = Map.groupBy(schema.rows, (row) => String(row.source));
      const columnButton = (/** @type {string} */ name) => button(name, () => insert(name));
      show(
        reference,
        h("h2", {}, "Views and functions"),
        ...[...sources].map(([source, columns]) =>
          h(
            "details",
            {},
            h("summary", {}, source),
            ...columns.map((row) => columnButton(String(row.name))),
          ),
        ),
        h("h2", {}, "Cookbook"),
        ...cookbook.map(({ title, about, sql }) =>
          button(title, () => submit(sql), { title: about }),
        ),
      );
    },
  );

  const download = () =>
    attempt("Downloading", async () =>
      save(await request("sql", { format: "csv" }, { body: editor.value }), "result.csv"),
    );
  const actions = h(
    "div",
    { class: "row" },
    button("Run", () => submit(editor.value), { class: "primary", title: "Ctrl+Enter" }, "play"),
    button("Stop", () => idle("The query was stopped."), { class: "stop" }),
    outcome,
    button("Download CSV", download, {}, "download"),
  );

  return {
    element: h(
      "div",
      { class: "view console" },
      reference,
      h("div", { class: "view" }, h("section", { class: "card" }, editor, actions), result),
    ),
    update() {
      const { sql } = current();
      if (sql !== shown) {
        editor.value = shown = sql;
        outcome.value = "";
      }
      help.load(SCHEMA);
      if (sql.trim()) query.load(sql);
      else idle("Write a query, or choose one from the cookbook. Ctrl+Enter runs it.");
    },
  };
}
