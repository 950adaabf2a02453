// The chosen function's text, with what each line costs.

import { report } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { go } from "../core/state.js";
import { button, numberCell, simpleTable } from "./controls.js";
import { Loader } from "./loader.js";
import { notes } from "./notes.js";
import { costCell } from "./top.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { Reports, SourceLine } from "../core/reports.js" */

/** @param {SourceLine} row */
function lineNumber({ line, url }) {
  // Whoever sent the profile chose the address.
  const props = { href: url ?? "", target: "_blank", rel: "noreferrer", class: "action" };
  const text = line ? String(line) : "no line";
  return h("td", { class: "number" }, /^https?:\/\//.test(props.href) ? h("a", props, text) : text);
}

/** @param {Reports["source"]} answer */
function listing(answer) {
  const longest = answer.rows.reduce((most, row) => Math.max(most, Math.abs(row.total)), 0);
  const cost = (/** @type {number} */ value) => (value ? costCell(value, answer, longest) : "");
  const rows = answer.rows.map((row) => [
    cost(row.self),
    cost(row.total),
    lineNumber(row),
    h("td", {}, h("code", {}, row.text)),
  ]);
  return simpleTable(
    [...["Self", "Total", "Line"].map((name) => numberCell(name, "th")), ""],
    rows,
  );
}

export function sourcePanel() {
  const file = h("b");
  const body = h("div", { class: "lines" });
  const back = button("Back to the flame graph", () => go({ source: "" }), { class: "small" });
  const element = h(
    "section",
    { class: "source", "aria-label": "Source", hidden: true },
    h("div", { class: "strip" }, h("div", { class: "row" }, back, file)),
    body,
  );
  /** @type {Reports["source"] | undefined} */
  let drawn;
  const loader = new Loader(
    body,
    (/** @type {Parameters} */ parameters, signal) => report("source", parameters, signal),
    (answer) => {
      if (drawn === (drawn = answer)) return;
      file.textContent = answer.rows.find((row) => row.file)?.file ?? "";
      show(body, notes(answer), h("div", { class: "scrolls" }, listing(answer)));
    },
  );
  let named = "";
  return {
    element,
    /**
     * @param {Parameters} selection
     * @param {string} name of the function, or empty to close the panel
     */
    update(selection, name) {
      element.hidden = !name;
      if (named !== (named = name)) for (const part of [file, body]) show(part);
      if (name) loader.load({ ...selection, function: name });
      else loader.cancel();
    },
  };
}
