// Imports files that are dropped on the page or chosen in a dialog.

import { request } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { narrow } from "../core/matchers.js";
import { cleared, go } from "../core/state.js";
import { iso } from "../core/time.js";
import { button } from "./controls.js";
import { attempt, toast } from "./overlays.js";

/**
 * @typedef {object} Outcome
 * @property {number} stored
 * @property {number} duplicates
 * @property {number} rejected
 * @property {string[]} services
 * @property {string[]} notes
 * @property {string} from Unix nanoseconds
 * @property {string} to
 */

/**
 * @param {File} file
 * @returns {Promise<Outcome>}
 */
async function upload(file) {
  return (await request("import", { file_name: file.name }, { body: file })).json();
}

/** @param {() => Promise<void>} refresh */
export function importControl(refresh) {
  /** @param {File[]} files */
  async function importAll(files) {
    /** @type {Outcome[]} */
    const outcomes = [];
    for (const file of files) {
      const outcome = await attempt(`Importing ${file.name}`, () => upload(file));
      if (!outcome) continue;
      const { stored, duplicates, rejected, notes } = outcome;
      const counts = [
        `${plural(stored, "profile")} imported`,
        duplicates && `${duplicates} already stored`,
        rejected && `${rejected} rejected`,
      ];
      toast(
        [`${file.name}: ${counts.filter(Boolean).join(", ")}`, ...notes].join("; "),
        rejected ? "failed" : "done",
      );
      if (stored || duplicates) outcomes.push(outcome);
    }
    if (!outcomes.length) return;
    const services = [...new Set(outcomes.flatMap((outcome) => outcome.services))];
    const from = iso(
      Math.floor(Math.min(...outcomes.map((outcome) => Number(outcome.from))) / 1e6),
    );
    const to = iso(
      Math.floor(Math.max(...outcomes.map((outcome) => Number(outcome.to))) / 1e6) + 1,
    );
    go({
      ...cleared(),
      view: "profile",
      select: services.length === 1 ? narrow("", "service_name", services[0]) : "",
      from,
      to,
    });
    await refresh();
  }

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
    importAll([...(event.dataTransfer?.files ?? [])]);
  });

  const chooser = h("input", { type: "file", multiple: true, hidden: true });
  chooser.addEventListener("change", () => {
    importAll([...(chooser.files ?? [])]);
    chooser.value = "";
  });
  const title = "Import OTLP, pprof or folded stacks. You can also drop files on the page.";
  return [button("Import", () => chooser.click(), { class: "plain", title }, "upload"), chooser];
}
