// What the server found by itself: regressions, improvements and leaks.

import { forgetAnswers, report, request } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { readable } from "../core/names.js";
import { announce, cleared, current } from "../core/state.js";
import { DAY, NANOSECONDS, describeRange, iso, moment, now, parse } from "../core/time.js";
import { button, link } from "./controls.js";
import { Loader } from "./loader.js";
import { attempt } from "./overlays.js";
import { withRight } from "./signin.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { Deploy, Finding } from "../core/reports.js" */
/** @import { Component, State } from "../core/state.js" */

const WEEK = 7 * DAY;

/** @param {Deploy} change */
export function versionsOf({ base_version, version }) {
  return version === base_version ? "" : `${base_version ?? "?"} → ${version ?? "?"}`;
}

/**
 * A change shows only against what came before it, so this is at least a week.
 * @param {State} state
 */
function rangeFor({ from, to }) {
  const start = (parse(to) || now()) - WEEK;
  return { from: parse(from) < start ? from : to ? iso(start) : "-7d", to };
}

/** @param {Finding} finding */
function toggle({ id, dismissed }) {
  const work = (/** @type {AbortSignal} */ signal) =>
    request("findings/dismiss", { id, undo: dismissed ? "true" : "" }, { body: "", signal });
  withRight("admin", "Dismissing", async () => {
    if (!(await attempt(dismissed ? "Restoring" : "Dismissing", work))) return;
    forgetAnswers();
    announce();
  });
}

/** @param {Finding} finding */
function item(finding) {
  const { kind, service_name, environment, change, dismissed } = finding;
  const target = Object.fromEntries(new URL(finding.link, location.href).searchParams);
  const service = environment ? `${service_name} (${environment})` : service_name;
  const when = [moment(finding.time / NANOSECONDS), versionsOf(finding)].filter(Boolean);
  return h(
    "li",
    { class: dismissed && "dismissed" },
    h("b", { class: kind === "improvement" ? "less" : "more" }, kind),
    link(
      { ...cleared("colour", "layout"), ...target },
      { title: finding.stack.replaceAll(";", "\n").slice(-2000) },
      h("b", {}, `${service}: ${readable(finding.function).label}`),
      ` ${change} `,
      h("small", {}, when.join(" · ")),
    ),
    button(dismissed ? "Restore" : "Dismiss", () => toggle(finding), { class: "small" }),
  );
}

/** @returns {Component} */
export function findingsCard() {
  const about = h("small");
  const others = h("span");
  const list = h("ul", { class: "scrolls" });
  const header = h(
    "header",
    {},
    h("div", { class: "summary" }, h("h2", {}, "Findings"), about),
    others,
  );
  const body = h("div", {}, list);
  const element = h("section", { class: "card findings", "aria-label": "Findings" }, header, body);
  const loader = new Loader(
    body,
    (/** @type {Parameters} */ parameters, signal) => report("findings", parameters, signal),
    ({ rows, row_count }) => {
      const { dismissed } = current();
      const hidden = rows.filter((row) => row.dismissed).length;
      const cut = row_count > rows.length ? `; the ${rows.length} costliest of ${row_count}` : "";
      about.append(rows.length ? cut : ": no regression or leak was found");
      show(list, ...rows.filter((row) => dismissed || !row.dismissed).map(item));
      const label = `${dismissed ? "Hide" : "Show"} ${hidden} dismissed`;
      show(
        others,
        hidden > 0 && link({ dismissed: dismissed ? "" : "1" }, { class: "action" }, label),
      );
    },
  );
  return {
    element,
    update(state) {
      const range = rangeFor(state);
      about.textContent = describeRange(range.from, range.to);
      loader.load({ select: state.select, ...range, dismissed: "true" });
    },
  };
}
