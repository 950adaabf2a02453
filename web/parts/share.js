// Takes a view elsewhere: as a link, a file or SQL.

import {
  address,
  baseParameters,
  baseline,
  request,
  report,
  save,
  typeOf,
  windowed,
} from "../core/api.js";
import { h, icon } from "../core/dom.js";
import { current, go, href } from "../core/state.js";
import { iso, pinned } from "../core/time.js";
import { button, popover } from "./controls.js";
import { attempt, copy } from "./overlays.js";
import { coveredBy } from "./timeline.js";

/** @import { State } from "../core/state.js" */

const FORMATS = [
  { format: "pprof", label: "pprof", suffix: ".pb.gz" },
  { format: "folded", label: "Folded stacks", suffix: ".folded" },
  { format: "otlp", label: "OTLP", suffix: ".otlp" },
  { format: "otlp-json", label: "OTLP as JSON", suffix: ".jsonl" },
];

/**
 * A range with two fixed ends. One that was open is where the store's profiles end now.
 * @param {string} from
 * @param {string} to
 */
async function fixedRange(from, to) {
  const range = pinned(from, to);
  if (range.from && range.to) return range;
  const stored = await report("types", range);
  const covered = coveredBy(stored);
  return stored.empty
    ? range
    : { from: range.from || iso(covered.from), to: range.to || iso(covered.to + 1) };
}

async function copyLink() {
  const state = current();
  const base = baseline(state);
  const link = await attempt("Making the link", async () => {
    const ofBase = state.base_from ? await fixedRange(base.from, base.to) : { from: "", to: "" };
    return href({
      ...(await fixedRange(state.from, state.to)),
      base_from: ofBase.from,
      base_to: ofBase.to,
    });
  });
  if (link) copy(link, "link");
}

/**
 * The selection on view. Left to itself, an export would have every type, and counts rather than time.
 * @param {State} state
 * @returns {Promise<Record<string, string>>}
 */
async function shown(state) {
  const selection = windowed(state);
  const [type, { unit }] = await Promise.all([typeOf(selection), report("timeline", selection)]);
  return { ...selection, type, unit };
}

/**
 * @param {State} state
 * @param {(typeof FORMATS)[number]} choice
 * @param {string} name
 */
function download(state, { format, suffix }, name) {
  attempt("Downloading", async () => {
    // OTLP holds stacks as they were sent, so no frame can be hidden in it.
    const extra = format.startsWith("otlp")
      ? { hide: "" }
      : format === "folded" && { granularity: state.granularity };
    await save(
      await request("export", { ...(await shown(state)), ...extra, format }),
      name + suffix,
    );
  });
}

/** @param {string} text */
function sqlString(text) {
  return `'${text.replaceAll("'", "''")}'`;
}

/**
 * A statement that gives the table on view.
 * @param {State} state
 */
function statementOf(state) {
  const isDiff = state.view === "compare";
  const { select, ...rest } = windowed(state);
  const { base_select, ...base } = isDiff ? baseParameters(state) : { base_select: "" };
  const by = state.view ? "" : state.group || "service_name";
  const options = {
    ...rest,
    ...base,
    by,
    granularity: by ? "" : state.granularity,
    normalize: isDiff && !state.absolute ? "true" : "",
  };
  const conditions = Object.entries(options)
    .filter(([, value]) => value)
    .map(
      ([name, value]) =>
        `${["from", "to", "by", "ignore"].includes(name) ? `"${name}"` : name} = ${sqlString(value)}`,
    );
  const call = isDiff
    ? `diff(${sqlString(select)}, ${sqlString(base_select)})`
    : `top(${sqlString(select)})`;
  const [columns, order] = isDiff
    ? ["function, self_change, total_change, base_self, self", "self_change"]
    : by
      ? ["label, total", "total"]
      : ["function, self, total", "self"];
  const where = conditions.length ? `WHERE ${conditions.join("\n  AND ")}\n` : "";
  return `SELECT ${columns}\nFROM ${call}\n${where}ORDER BY ${order} DESC;`;
}

/** @param {() => void} close */
function exportMenu(close) {
  const state = current();
  const item = (
    /** @type {string} */ label,
    /** @type {string} */ hint,
    /** @type {() => void} */ act,
  ) => {
    const element = button(label, () => {
      close();
      act();
    });
    element.append(h("small", { "aria-hidden": "true" }, hint));
    return element;
  };
  const files = (/** @type {State} */ side, /** @type {string} */ name, prefix = "") => [
    ...FORMATS.map((choice) =>
      item(prefix + choice.label, choice.suffix, () => download(side, choice, name)),
    ),
    h("hr"),
  ];
  const command = async () => {
    const selection = await attempt("Making the command", () => shown(state));
    if (selection) copy(`go tool pprof -http=: '${address("pprof", selection)}'`, "command");
  };
  return [
    h(
      "div",
      { class: "menu" },
      ...(state.view === "compare"
        ? [
            ...files(baseline(state), "baseline", "Baseline: "),
            ...files(state, "comparison", "Comparison: "),
          ]
        : files(state, "profile")),
      item("Show this selection as SQL", "", () => go({ view: "sql", sql: statementOf(state) })),
      item("Copy the go tool pprof command", "", command),
    ),
  ];
}

export function shareControls() {
  const opener = h("button", { type: "button" }, icon("download"), "Export", icon("chevron"));
  return [button("Copy link", copyLink, { id: "copy-link" }, "link"), popover(opener, exportMenu)];
}
