// All that the page shows is decided by its URL. Keys that the API also has are named as there.

import { requiredValue } from "./matchers.js";

export const ID_FILTERS = /** @type {const} */ (["trace", "span", "profile"]);
/** Each holds regular expressions, one a line. */
export const FRAME_FILTERS = /** @type {const} */ (["focus", "ignore", "hide"]);

const KEYS = /** @type {const} */ ([
  "view",
  "select",
  "type",
  "unit",
  "from",
  "to",
  ...ID_FILTERS,
  ...FRAME_FILTERS,
  "file", // the name of the import whose profiles are selected
  "exact", // no estimates, however long it takes
  "group", // the attribute that breaks down the timeline and the overview
  "granularity",
  "inverted",
  "colour",
  "layout",
  "search",
  "zoom",
  "function",
  "source", // the function's text takes the flame graph's place
  "sort",
  "dismissed", // such findings are listed too
  "base_select",
  "base_from",
  "base_to",
  "per", // what a baseline is scaled by
  "window", // the part of the range that is chosen in the heat map or a comparison: FROM/TO or HALF
  "base_window",
  "until", // where the heat map ends
  "sql",
  "stopped", // the SQL is shown, but not run
]);

/** As a window: this side's half of the range, which the page chose for want of another choice. */
export const HALF = "half";

/** @typedef {(typeof KEYS)[number]} Key */
/** @typedef {Record<Key, string>} State An empty value is the default. */

/**
 * @typedef {object} Component
 * @property {HTMLElement} element
 * @property {(state: State) => void} update
 * @property {() => State} [shown] the state with what the view chose itself, such as a window
 * @property {() => void} [onStatus] for one that shows the server's status, whenever that comes
 */

/** Servers and proxies refuse long URLs, so more than this goes in the fragment, which is not sent. */
export const LONGEST_QUERY = 2000;
const LONGEST_PRESS = 1000; // milliseconds

const changes = new EventTarget();

export function current() {
  const query = new URLSearchParams(location.search || location.hash.slice(1));
  return /** @type {State} */ (Object.fromEntries(KEYS.map((key) => [key, query.get(key) ?? ""])));
}

/**
 * The keys whose values were meant for what a change replaces.
 * @param {State} old
 * @param {State} next
 * @returns {Key[]}
 */
function outdated(old, next) {
  const differs = (/** @type {Key[]} */ ...keys) => keys.some((key) => old[key] !== next[key]);
  const service = requiredValue(old.select, "service_name");
  const hasOtherRange = differs("from", "to");
  const hasOtherSides = hasOtherRange || differs("select", "base_select", "base_from", "base_to");
  /** @type {[boolean, ...Key[]][]} */
  const rules = [
    [
      Boolean(service) && service !== requiredValue(next.select, "service_name"),
      "search",
      "function",
      "zoom",
    ],
    [hasOtherSides && old.window === HALF, "window"],
    [hasOtherSides && old.base_window === HALF, "base_window"],
    [hasOtherSides || differs("view", "type"), "exact"],
    [hasOtherRange || differs("view"), "until"],
    [differs("profile") || (hasOtherSides && !old.profile), "file"],
    [differs("sql"), "stopped"],
    [!next.function, "source"],
  ];
  return rules.flatMap(([applies, ...keys]) => (applies ? keys : []));
}

/**
 * The address of the present state with some changes.
 * @param {Partial<State>} change
 */
export function href(change) {
  const old = current();
  const dropped = Object.fromEntries(outdated(old, { ...old, ...change }).map((key) => [key, ""]));
  const entries = Object.entries({ ...old, ...dropped, ...change }).filter(([, value]) => value);
  const query = new URLSearchParams(entries).toString();
  const url = new URL(location.pathname, location.origin);
  url[query.length > LONGEST_QUERY ? "hash" : "search"] = query;
  return url.href;
}

let isMouseDown = false;
let deferred = 0;

/**
 * @param {Partial<State>} change
 * @param {object} [options]
 * @param {boolean} [options.replace] adds no step for Back
 * @param {boolean} [options.onBlur] A press of the mouse may be why a field lost the focus. Then the
 *   page stays as it is until the click, which is lost if its target is drawn anew.
 */
export function go(change, { replace = false, onBlur = false } = {}) {
  const url = href(change);
  if (replace || url === href({})) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  if (onBlur && isMouseDown) announceIn(LONGEST_PRESS);
  else announce();
}

/**
 * The change that empties every key but those kept.
 * @param {...Key} kept
 * @returns {Partial<State>}
 */
export function cleared(...kept) {
  return Object.fromEntries(KEYS.filter((key) => !kept.includes(key)).map((key) => [key, ""]));
}

/** @param {string} text the value of one of FRAME_FILTERS */
export function patternsOf(text) {
  return text.split("\n").filter(Boolean);
}

export function announce() {
  clearTimeout(deferred);
  deferred = 0;
  changes.dispatchEvent(new Event("change"));
}

/** @param {number} delay */
function announceIn(delay) {
  clearTimeout(deferred);
  deferred = setTimeout(announce, delay);
}

/** @param {(state: State) => void} listener */
export function onChange(listener) {
  changes.addEventListener("change", () => listener(current()));
}

/** A signal for work that is wanted only until the user goes elsewhere. */
export function untilNavigation() {
  const abort = new AbortController();
  const { signal } = abort;
  const here = location.href;
  changes.addEventListener("change", () => location.href === here || abort.abort(), { signal });
  return signal;
}

addEventListener("popstate", announce);
addEventListener("mousedown", () => (isMouseDown = true), true);
for (const type of ["mouseup", "keydown"]) {
  const release = () => {
    isMouseDown = false;
    if (deferred) announceIn(0);
  };
  addEventListener(type, release, true);
}
