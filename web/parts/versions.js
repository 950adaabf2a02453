// Compares a service's version with the one that ran before it.

import { report, selection } from "../core/api.js";
import { narrow, requiredValue, without } from "../core/matchers.js";
import { current, go, untilNavigation } from "../core/state.js";
import { DAY, iso, now, parse } from "../core/time.js";
import { button } from "./controls.js";
import { attempt } from "./overlays.js";
import { coveredBy } from "../charts/timeline.js";

/** @import { Component, State } from "../core/state.js" */

const VERSION_KEYS = ["service.version", "service_version", "container.image.tag", "version"];
const LOOK_BACK = 30 * DAY;
const CLOSE_CALLS = 6; // versions that a timeline's buckets may be too long to put in order

/**
 * The versions up to the one that the state selects, or else up to the newest, the oldest first.
 * @param {State} state
 * @param {AbortSignal} signal
 */
async function lineage(state, signal) {
  const { type, from, to } = selection(state);
  const scope = {
    type,
    from: from && iso((parse(from) || now()) - LOOK_BACK),
    to,
    estimate: "true",
  };
  const everyVersion = VERSION_KEYS.reduce(without, state.select);
  const { rows } = await report("attributes", { ...scope, select: everyVersion }, signal);
  const key = VERSION_KEYS.find((name) => rows.some((row) => row.key === name));
  if (!key) throw new Error("These profiles have no service.version.");

  const asked = { ...scope, select: everyVersion, by: key, limit: 0 };
  const seen = (await report("timeline", asked, signal)).series
    .map(({ values, points }) => ({ name: values[0] ?? "", first: points.findIndex(Boolean) }))
    .filter(({ name }) => name)
    .sort((a, b) => a.first - b.first);
  const chosen = seen.find(({ name }) => name === requiredValue(state.select, key));
  const near = seen.filter(({ first }) => first <= (chosen?.first ?? Infinity));
  const dated = near
    .filter((each, at) => each === chosen || at >= near.length - CLOSE_CALLS)
    .map(async ({ name }) => {
      const select = narrow(everyVersion, key, name);
      return { name, select, ...coveredBy(await report("types", { ...scope, select }, signal)) };
    });
  const versions = (await Promise.all(dated)).sort((a, b) => a.from - b.from);
  return versions.slice(0, versions.findIndex(({ name }) => name === chosen?.name) + 1 || Infinity);
}

/**
 * @param {State} state
 * @param {AbortSignal} signal
 * @returns {Promise<Partial<State>>}
 */
async function comparisonOfVersions(state, signal) {
  const [version, previous] = (await lineage(state, signal)).reverse();
  if (!previous)
    throw new Error("No earlier version was profiled in the 30 days before this range.");
  // One that ended before the range is seen over as long a time, up to its end.
  const length = (parse(state.to) || now()) - parse(state.from);
  const hasEnded = previous.to <= parse(state.from);
  return {
    view: "compare",
    select: version.select,
    base_select: previous.select,
    base_from: hasEnded ? iso(Math.max(previous.from, previous.to - length)) : "",
    base_to: hasEnded ? iso(previous.to + 1) : "",
    window: "",
    base_window: "",
    zoom: "",
  };
}

/** @returns {Component} */
export function versionsButton() {
  const element = button("Compare with the previous version", async () => {
    const work = (/** @type {AbortSignal} */ signal) => comparisonOfVersions(current(), signal);
    const change = await attempt("Finding the previous version", work, untilNavigation());
    if (change) go(change);
  });
  return {
    element,
    update: (state) => (element.hidden = !requiredValue(state.select, "service_name")),
  };
}
