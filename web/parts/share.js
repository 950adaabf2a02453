// Takes a view elsewhere: as a link, a file or SQL.

import {
  address,
  baseParameters,
  baseline,
  bodyOf,
  request,
  report,
  save,
  scaling,
  token,
  windowed,
} from "../core/api.js";
import { h, icon } from "../core/dom.js";
import { current, go, href } from "../core/state.js";
import { iso, pinned } from "../core/time.js";
import { button, popover } from "./controls.js";
import { attempt, copy } from "./overlays.js";
import { coveredBy, fetchTimeline } from "../charts/timeline.js";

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
      ...state,
      ...(await fixedRange(state.from, state.to)),
      base_from: ofBase.from,
      base_to: ofBase.to,
    });
  });
  if (link) copy(link, "link");
}

/**
 * The selection on view, with every sample. Left to itself, an export would have every type, and
 * counts rather than time.
 * @param {State} state
 * @param {AbortSignal} signal
 * @returns {Promise<Record<string, string>>}
 */
async function exported(state, signal) {
  const selection = windowed(state);
  const { type, unit, empty } = await fetchTimeline(selection, signal);
  if (empty) throw new Error("No samples match.");
  return { ...selection, type, unit, estimate: "" };
}

/**
 * @param {State} state
 * @param {string} format
 */
function download(state, format) {
  attempt("Exporting", async (signal) => {
    const extra = format.startsWith("otlp")
      ? { hide: "" }
      : format === "folded" && { granularity: state.granularity };
    const parameters = { ...(await exported(state, signal)), ...extra, format };
    const response = await request("export", parameters, { signal });
    const name = response.headers.get("Content-Disposition")?.split("filename=")[1];
    save(await bodyOf(response, signal), name ?? "profile");
  });
}

/** @param {State} state */
async function copyCommand(state) {
  const selection = await attempt("Making the command", (signal) => exported(state, signal));
  if (!selection) return;
  // The URL has no character that a shell reads within double quotes, apart from this variable.
  const login = token() && "token:${PROFSTORE_TOKEN:?set it to the read token}@";
  const url = address("pprof", selection).href.replace("://", () => `://${login}`);
  copy(`go tool pprof -http=: "${url}"`, "command");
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
    ...(isDiff && scaling(state)),
    estimate: "",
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

/**
 * @param {State} state
 * @param {() => void} close
 */
function exportMenu(state, close) {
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
    element.title = hint;
    return element;
  };
  const files = (/** @type {State} */ side, prefix = "") => [
    ...FORMATS.map(({ format, label, suffix }) => {
      // OTLP holds stacks as they were sent.
      const caveat = state.hide && format.startsWith("otlp") ? "ignores Hide · " : "";
      return item(prefix + label, caveat + suffix, () => download(side, format));
    }),
    h("hr"),
  ];
  return [
    h(
      "div",
      { class: "menu" },
      ...(state.view === "compare"
        ? [...files(baseline(state), "Baseline: "), ...files(state, "Comparison: ")]
        : files(state)),
      item("Show this selection as SQL", "", () =>
        go({ view: "sql", sql: statementOf(state), stopped: "" }),
      ),
      item("Copy the go tool pprof command", "", () => copyCommand(state)),
    ),
  ];
}

/** @param {() => State} shown what the view has on it */
export function shareControls(shown) {
  const opener = h("button", { type: "button" }, icon("download"), "Export", icon("chevron"));
  return [
    button("Copy link", copyLink, { id: "copy-link" }, "link"),
    popover(opener, (close) => exportMenu(shown(), close)),
  ];
}
