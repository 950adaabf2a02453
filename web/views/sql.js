// The SQL console, with the views' columns and the cookbook beside it.

import { bodyOf, request, save } from "../core/api.js";
import { connection } from "../core/connection.js";
import { sectionsOf } from "../core/docs.js";
import { h, show } from "../core/dom.js";
import { plural, quantity } from "../core/format.js";
import { current, go } from "../core/state.js";
import { NANOSECONDS, SECOND, parse, pinned } from "../core/time.js";
import { button, numberCell, simpleTable } from "../parts/controls.js";
import { Loader } from "../parts/loader.js";
import { attempt, toast } from "../parts/overlays.js";
import { rangePicker } from "../parts/range.js";

/** @import { SqlResult } from "../core/reports.js" */
/** @import { Component, State } from "../core/state.js" */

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
  return {
    ...JSON.parse(await (await bodyOf(response, signal)).text(), keepDigits),
    took: performance.now() - began,
  };
}

/** @param {AbortSignal} signal */
async function recipes(signal) {
  return (await sectionsOf("cookbook", signal)).map(({ title, blocks }) => ({
    title,
    about: blocks[0].text,
    sql: blocks.find(({ language }) => language === "sql")?.text ?? "",
  }));
}

/**
 * A recipe for the state's range. As written, most are for the last 15 minutes, and one looks at
 * both sides of a moment, which becomes the middle of the range.
 * @param {string} sql
 * @param {State} state
 */
function inRange(sql, state) {
  const [from, to] = Object.values(pinned(state.from, state.to)).map(parse);
  const time = (/** @type {number} */ at) => `${BigInt(Math.round(at)) * BigInt(NANOSECONDS)}`;
  const bounds = [
    from && `time_unix_nano >= ${time(from)}`,
    to && `time_unix_nano < ${time(to)}`,
  ].filter(Boolean);
  const [first, last] = [connection.status?.earliest, connection.status?.latest].map(
    (end) => Number(end) / NANOSECONDS,
  );
  const middle = ((from || first) + (to || last)) / 2;
  const moment = (/** @type {number} */ at) => (at ? `'${new Date(at).toISOString()}'` : "NULL");
  return sql
    .replaceAll("'-15m'", `${moment(from)}, ${moment(to)}`)
    .replaceAll(
      /time_unix_nano > \(unixepoch\(\) - \d+\) \* 1000000000/g,
      bounds.join(" AND ") || "time_unix_nano >= 0",
    )
    .replaceAll("(unixepoch() - 600)", String(Math.round(middle / SECOND)));
}

/** @param {Blob} csv */
async function countRows(csv) {
  const [QUOTE, NEWLINE] = [34, 10];
  let [lines, isQuoted] = [0, false];
  for (const byte of new Uint8Array(await csv.arrayBuffer())) {
    if (byte === QUOTE) isQuoted = !isQuoted;
    else if (byte === NEWLINE && !isQuoted) lines++;
  }
  return lines - 1;
}

/**
 * Past its limit on rows the server would break the answer off, so this asks for no more.
 * @param {string} statement
 * @param {AbortSignal} signal
 */
async function download(statement, signal) {
  const limit = connection.status?.server.sql_max_rows ?? 0;
  const response = await request("sql", { format: "csv", limit }, { body: statement, signal });
  const csv = await bodyOf(response, signal);
  const isFull = limit > 0 && (await countRows(csv)) === limit;
  save(csv, isFull ? `first-${limit}-rows.csv` : "result.csv");
  const caveat = `The file has only the first ${plural(limit, "row")}, which is the server's limit`;
  if (isFull) toast(`${caveat} (--sql-max-rows). The command profstore sql has none.`, "failed");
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
      ? `The first ${count}, in ${took}. The CSV file has more.`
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
    go({ sql, stopped: "" });
  }

  /** @type {{sql: string, text: string} | undefined} the recipe in the editor, and how it reads */
  let recipe;
  let ownQuery = "";
  const restore = button("Back to your query", () => go({ sql: ownQuery, stopped: "1" }), {
    hidden: true,
  });

  /** @param {string} sql */
  function cook(sql) {
    if (editor.value.trim() && editor.value !== recipe?.text) {
      ownQuery = editor.value;
      if (ownQuery !== current().sql) go({ sql: ownQuery, stopped: "1" }); // a step for Back
    }
    recipe = { sql, text: inRange(sql, current()) };
    submit(recipe.text);
    editor.scrollIntoView({ block: "nearest" }); // in a narrow window, the cookbook is far below
  }

  const range = rangePicker("The cookbook's time range", (chosen) => {
    if (editor.value !== recipe?.text) return go(chosen);
    recipe.text = inRange(recipe.sql, { ...current(), ...chosen });
    return go({ ...chosen, sql: recipe.text });
  });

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
        range.element,
        ...cookbook.map(({ title, about, sql }) =>
          button(title, () => cook(sql), { title: about }),
        ),
      );
    },
  );

  const onDownload = () => attempt("Downloading", (signal) => download(editor.value, signal));
  const actions = h(
    "div",
    { class: "row" },
    button("Run", () => submit(editor.value), { class: "primary", title: "Ctrl+Enter" }, "play"),
    button("Stop", () => go({ stopped: "1" }, { replace: true }), { class: "stop" }),
    outcome,
    restore,
    button("Download CSV", onDownload, {}, "download"),
  );

  return {
    element: h(
      "div",
      { class: "view console" },
      reference,
      h("div", { class: "view" }, h("section", { class: "card" }, editor, actions), result),
    ),
    update({ sql, stopped, from, to }) {
      if (sql !== shown) {
        editor.value = shown = sql;
        outcome.value = "";
      }
      range.set(from, to);
      restore.hidden = !ownQuery || sql !== recipe?.text;
      help.load(SCHEMA);
      if (stopped) idle(sql === ownQuery ? "Ctrl+Enter runs it." : "The query was stopped.");
      else if (sql.trim()) query.load(sql);
      else idle("Write a query, or choose one from the cookbook. Ctrl+Enter runs it.");
    },
  };
}
