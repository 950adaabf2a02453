// Imports files that are dropped on the page or chosen in a dialog, and takes imports back.

import { ApiError, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { narrow } from "../core/matchers.js";
import { cleared, current, go, href } from "../core/state.js";
import { iso, local } from "../core/time.js";
import { coveredBy } from "../charts/timeline.js";
import { button } from "./controls.js";
import { attempt, openDialog, toast } from "./overlays.js";
import { withRight } from "./signin.js";

/** @import { State } from "../core/state.js" */

/**
 * @typedef {object} Outcome
 * @property {number} stored
 * @property {number} duplicates
 * @property {number} rejected
 * @property {string[]} services
 * @property {string[]} profile_ids
 * @property {string} receipt
 * @property {string[]} notes
 * @property {string} from Unix nanoseconds
 * @property {string} to
 */

/** @typedef {Record<string, string>} Origin what a file may lack, as the API's parameters */

/**
 * @typedef {object} Import
 * @property {File[]} files
 * @property {Origin} origin
 * @property {Outcome[]} outcomes
 * @property {State} before where the user was
 */

export const FORMATS = "OTLP, pprof, JFR, perf script, V8, speedscope or folded stacks";
const MOST_IDS = 1000; // that a selection takes
const SAMPLE_TYPES = [
  "cpu/nanoseconds",
  "wall/nanoseconds",
  "alloc_space/bytes",
  "inuse_space/bytes",
];

/** @type {Map<string, Import>} Files and receipts are not fit for a URL, so they end with the tab. */
const imports = new Map();
/** @type {() => Promise<void>} */
let refresh;

/** @param {Partial<State>} state */
function keyOf({ file, profile }) {
  return `${file}\n${profile}`;
}

/**
 * @param {File} file
 * @param {Origin} origin
 * @param {AbortSignal} signal
 * @returns {Promise<Outcome>}
 */
async function upload(file, origin, signal) {
  const parameters = {
    ...origin,
    file_name: file.name,
    file_time: iso(file.lastModified),
    track: "true",
  };
  /** @type {Outcome} */
  const outcome = await (await request("import", parameters, { body: file, signal })).json();
  const { stored, duplicates, rejected, notes } = outcome;
  if (!stored && !duplicates) throw new Error(notes.join("; "));
  const counts = [
    `${plural(stored, "profile")} imported`,
    duplicates && `${duplicates} already stored`,
    rejected && `${rejected} rejected`,
  ];
  const summary = `${file.name}: ${counts.filter(Boolean).join(", ")}`;
  toast([summary, ...notes].join("; "), rejected ? "failed" : "done");
  return outcome;
}

/**
 * The state that shows these files, and nothing else that has their service and time.
 * @param {File[]} files
 * @param {Outcome[]} outcomes
 * @returns {Partial<State>}
 */
function stateOf(files, outcomes) {
  const services = [...new Set(outcomes.flatMap((outcome) => outcome.services))];
  const ids = [...new Set(outcomes.flatMap((outcome) => outcome.profile_ids))];
  const areListed = ids.length <= MOST_IDS && outcomes.every((each) => each.profile_ids.length);
  const times = outcomes.map(coveredBy).flatMap(({ from, to }) => [from, to]);
  return {
    ...cleared("colour", "layout"),
    view: "profile",
    select: services.length === 1 ? narrow("", "service_name", services[0]) : "",
    from: iso(Math.min(...times)),
    to: iso(Math.max(...times) + 1),
    profile: areListed ? ids.join(",") : "",
    file: files.length === 1 ? files[0].name : plural(files.length, "file"),
  };
}

/**
 * @param {File[]} chosen
 * @param {Origin} [origin]
 */
async function importAll(chosen, origin = {}) {
  const [before, here] = [current(), href({})];
  /** @type {Import} */
  const done = { files: [], origin, outcomes: [], before };
  for (const file of chosen) {
    const outcome = await attempt(`Importing ${file.name}`, (stop) => upload(file, origin, stop));
    if (!outcome) continue;
    done.files.push(file);
    done.outcomes.push(outcome);
  }
  if (!done.files.length) return;
  const state = stateOf(done.files, done.outcomes);
  if (done.outcomes.some((outcome) => outcome.receipt) || !imports.has(keyOf(state)))
    imports.set(keyOf(state), done);
  const open = () => {
    go(state);
    return refresh();
  };
  if (href({}) === here) await open();
  else {
    const show = button("Show", () => (dismiss(), open()), { class: "small" });
    const dismiss = toast(`${state.file} is imported.`, "done", show);
  }
}

/**
 * Deletes what an import stored, and leaves its view.
 * @param {Import} done
 */
async function undo(done) {
  const key = keyOf(current());
  const isUndone = await attempt("Undoing the import", async (signal) => {
    for (const { receipt } of done.outcomes)
      if (receipt) await request("import/undo", { receipt }, { body: "", signal });
    return true;
  });
  if (!isUndone) return false;
  imports.delete(key);
  if (keyOf(current()) === key) go(done.before, { replace: true });
  await refresh();
  return true;
}

/** @param {Import} done */
function editOrigin(done) {
  const { origin } = done;
  const field = (/** @type {string} */ name, /** @type {string} */ placeholder, list = "") =>
    h("input", { name, value: origin[name] ?? "", placeholder, list: list || undefined });
  const refusal = h("p", { class: "refusal", role: "alert", hidden: true });
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const given = Object.fromEntries(
      [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]),
    );
    const changed = { ...given, time: given.time && iso(Date.parse(given.time)) };
    try {
      // An empty file tries the values, while the first import is still there.
      await request("import", changed, { body: new Blob() });
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      Object.assign(refusal, { textContent: error.message, hidden: false });
      return;
    }
    dialog.close();
    if (await undo(done)) await importAll(done.files, changed);
  };
  const time = origin.time ? local(Date.parse(origin.time)).slice(0, 19) : "";
  const form = h(
    "form",
    { onsubmit },
    h("p", {}, "These fill in what the file does not say itself. It is then imported again."),
    h("label", {}, "Service", field("service", "the file's name")),
    h("label", {}, "Sample type", field("sample_type", "samples/count", "sample-types")),
    h("datalist", { id: "sample-types" }, ...SAMPLE_TYPES.map((value) => h("option", { value }))),
    h("label", {}, "Sampling period", field("period", "such as 10ms or 99Hz")),
    h(
      "label",
      {},
      "Start",
      h("input", { name: "time", type: "datetime-local", step: 1, value: time }),
    ),
    refusal,
    h("button", { class: "primary" }, "Import again"),
  );
  const dialog = openDialog("Service, type and time", form);
}

/**
 * What can be done about the import on view, if this tab made it.
 * @param {State} state
 */
export function importActions(state) {
  const done = imports.get(keyOf(state));
  if (!done?.outcomes.some((outcome) => outcome.receipt)) return [];
  const onUndo = async () => (await undo(done)) && toast("The import was undone.");
  return [
    button("Set service, type or time", () => editOrigin(done), { class: "small" }),
    button("Undo import", onUndo, { class: "small" }),
  ];
}

/** @param {() => Promise<void>} onChange of what the store holds */
export function importControl(onChange) {
  refresh = onChange;
  const take = (/** @type {File[]} */ files) =>
    withRight("send", "Importing", () => importAll(files));
  const hasFiles = (/** @type {DragEvent} */ event) => event.dataTransfer?.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener(
    "dragleave",
    (event) => event.relatedTarget || document.body.classList.remove("dropping"),
  );
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.remove("dropping");
    take([...(event.dataTransfer?.files ?? [])]);
  });

  const chooser = h("input", { type: "file", multiple: true, hidden: true });
  chooser.addEventListener("change", () => {
    take([...(chooser.files ?? [])]);
    chooser.value = "";
  });
  const title = `Import ${FORMATS}. You can also drop files on the page.`;
  return [button("Import", () => chooser.click(), { class: "plain", title }, "upload"), chooser];
}
