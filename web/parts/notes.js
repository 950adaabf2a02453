// What a result says about itself.

import { progressName, report } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { quantity } from "../core/format.js";
import { cleared, current, go, href } from "../core/state.js";
import { button } from "./controls.js";

/** @import { Summary } from "../core/reports.js" */

/** @param {string} note */
function sentence(note) {
  return h("p", {}, `${note.charAt(0).toUpperCase()}${note.slice(1)}.`);
}

/**
 * @param {Summary & {base?: Summary}} summary
 * @param {HTMLElement | false} [more]
 */
export function notes(summary, more = false) {
  const own = summary.notes;
  const ofBase = (summary.base?.notes ?? []).filter((note) => !own.includes(note));
  // The picker already shows which type was taken, and which others there are, and the margin has
  // a line of its own.
  const isNews = (/** @type {string} */ note) =>
    !/^this is (type |an estimate .* margin)/.test(note);
  const all = [...own.filter(isNews), ...ofBase.filter(isNews).map((note) => `baseline: ${note}`)];
  return (
    (all.length > 0 || more) &&
    h("div", { class: "notes", role: "note" }, ...all.map(sentence), more)
  );
}

/**
 * Says how far an estimate may be off, and offers the exact answer, which can be stopped.
 * @param {string} name of the report whose progress it shows
 */
export function precisionNote(name) {
  const element = h("div", { class: "notes precision", hidden: true });
  const progress = h("span");
  const stop = button("Stop", () => go({ exact: "" }, { replace: true }), { class: "small" });
  const exact = button("", () => go({ exact: "1" }), { class: "small" });
  let timer = 0;
  const endWait = () => {
    clearInterval(timer);
    timer = 0;
  };
  return {
    element,
    /** Call it before an answer is asked for. */
    wait() {
      element.hidden = !current().exact;
      if (element.hidden) endWait();
      if (element.hidden || timer) return;
      const began = performance.now();
      let done = "";
      const tick = () => {
        const seconds = Math.round((performance.now() - began) / 1000);
        progress.textContent = `Reading every sample: ${seconds} s so far${done}.`;
      };
      const ask = async () => {
        tick();
        if (!element.checkVisibility()) return endWait();
        const news = await report("progress", { request: progressName(name) }).catch(() => {});
        if (news?.count) done = `, and at least ${quantity(news.count, "count")} ${news.reading}`;
        return tick();
      };
      timer = setInterval(ask, 1000);
      tick();
      show(element, h("p", {}, progress, stop));
    },
    /** @param {Summary & {base?: Summary}} answer */
    show({ margin, history, base }) {
      endWait();
      const points = Math.max(margin, base?.margin ?? 0);
      element.hidden = !points;
      const text = `Estimated from summaries: shares are within ±${points.toPrecision(2)} points.`;
      exact.textContent =
        history || base?.history ? "Read the samples that are left" : "Get the exact answer";
      show(element, h("p", {}, text, !current().exact && exact));
    },
  };
}

/** @param {Summary} summary an empty one */
export function nothingHere(summary) {
  const { from, to } = current();
  const unfiltered = cleared("view", "from", "to");
  return h(
    "div",
    { class: "nothing" },
    h("h2", {}, "No samples match"),
    ...summary.notes.map(sentence),
    h(
      "div",
      { class: "row" },
      (from || to) && button("Show all time", () => go({ from: "", to: "", window: "" })),
      href(unfiltered) !== href({}) && button("Clear the filters", () => go(unfiltered)),
    ),
  );
}
