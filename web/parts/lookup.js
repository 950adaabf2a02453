// Finds the samples of a trace, a span or a profile by its id, at any time.

import { report } from "../core/api.js";
import { h, icon } from "../core/dom.js";
import { cleared, go } from "../core/state.js";
import { attempt, toast } from "./overlays.js";

/**
 * What the text could be. A trace's id and a profile's look alike.
 * @param {string} text
 * @returns {Record<string, string>[]}
 */
function readings(text) {
  const typed = text.trim().toLowerCase();
  const traceparent = /^00-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}$/.exec(typed);
  const id = traceparent?.[1] ?? typed.replace(/^0x|-/g, "");
  if (/^[0-9a-f]{32}$/.test(id)) return [{ trace: id }, { profile: id }];
  return /^[0-9a-f]{16}$/.test(id) ? [{ span: id }] : [];
}

/** @param {Record<string, string>[]} candidates */
async function find(candidates) {
  for (const candidate of candidates)
    if (!(await report("profiles", { ...candidate, limit: 1 })).empty) return candidate;
  return null;
}

export function lookupForm() {
  const label = "Trace, span or profile id";
  const input = h("input", {
    id: "lookup",
    "aria-label": label,
    placeholder: label,
    autocomplete: "off",
    spellcheck: "false",
  });
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const candidates = readings(input.value);
    if (!candidates.length) {
      toast("An id has 32 hexadecimal digits, or 16 for a span.");
      return;
    }
    const found = await attempt("Searching", () => find(candidates));
    if (found === null) toast(`No samples have the id ${input.value.trim()}.`);
    if (!found) return;
    input.value = "";
    input.blur();
    go({ ...cleared("colour", "layout"), view: "profile", ...found });
  };
  return h("form", { class: "field", role: "search", onsubmit }, icon("search"), input);
}
