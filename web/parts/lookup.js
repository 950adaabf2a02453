// Finds the samples of a trace, a span or a profile by its id, at any time.

import { report } from "../core/api.js";
import { h, icon } from "../core/dom.js";
import { cleared, go, untilNavigation } from "../core/state.js";
import { attempt, toast } from "./overlays.js";

/**
 * What the text could be: an id, also in quotes or after a name, or a `traceparent` header.
 * A trace's id and a profile's look alike, and so do a span's and a trace's of 64 bits.
 * @param {string} text
 * @returns {Record<string, string>[]}
 */
function readings(text) {
  const typed = text.toLowerCase();
  const traceparent = /\b[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}\b/.exec(typed);
  if (traceparent) return [{ trace: traceparent[1] }];
  const plain = typed.replace(/\b([0-9a-f]{8})((?:-[0-9a-f]{4}){3})-(?=[0-9a-f]{12}\b)/, (uuid) =>
    uuid.replaceAll("-", ""),
  );
  const id = /\b(?:0x)?([0-9a-f]{32}|[0-9a-f]{16})\b/.exec(plain)?.[1] ?? "";
  if (id.length === 32) return [{ trace: id }, { profile: id }];
  return id ? [{ span: id }, { trace: id.padStart(32, "0") }] : [];
}

/**
 * @param {Record<string, string>[]} candidates
 * @param {AbortSignal} signal
 */
async function find(candidates, signal) {
  for (const candidate of candidates)
    if (!(await report("profiles", { ...candidate, limit: 1 }, signal)).empty) return candidate;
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
  let earlier = new AbortController();
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const candidates = readings(input.value);
    if (!candidates.length) {
      toast("An id has 32 or 16 hexadecimal digits.");
      return;
    }
    earlier.abort();
    earlier = new AbortController();
    const unwanted = AbortSignal.any([earlier.signal, untilNavigation()]);
    const found = await attempt("Searching", (signal) => find(candidates, signal), unwanted);
    if (found === null) toast(`No samples have the id ${Object.values(candidates[0])[0]}.`);
    if (!found) return;
    input.value = "";
    go({ ...cleared("colour", "layout"), view: "profile", ...found });
  };
  return h("form", { class: "field", role: "search", onsubmit }, icon("search"), input);
}
