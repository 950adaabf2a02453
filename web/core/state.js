// All that the page shows is decided by its URL. Keys that the API also has are named as there.

/** The API's parameters that choose samples, apart from the time range. */
export const FILTERS = /** @type {const} */ ([
  "trace",
  "span",
  "profile",
  "focus",
  "ignore",
  "hide",
]);

const KEYS = /** @type {const} */ ([
  "view",
  "select",
  "type",
  "unit",
  "from",
  "to",
  ...FILTERS,
  "group", // the attribute that breaks down the timeline and the overview
  "granularity",
  "inverted",
  "colour",
  "layout",
  "search",
  "zoom",
  "function",
  "sort",
  "base_select",
  "base_from",
  "base_to",
  "absolute",
  "window", // the part of the range that is chosen in the heat map or a comparison, as FROM/TO
  "base_window",
  "sql",
]);

/** @typedef {(typeof KEYS)[number]} Key */
/** @typedef {Record<Key, string>} State An empty value is the default. */
/** @typedef {{element: HTMLElement, update: (state: State) => void}} Component */

const changes = new EventTarget();

export function current() {
  const query = new URLSearchParams(location.search);
  return /** @type {State} */ (Object.fromEntries(KEYS.map((key) => [key, query.get(key) ?? ""])));
}

/**
 * The address of the present state with some changes.
 * @param {Partial<State>} change
 */
export function href(change) {
  const entries = Object.entries({ ...current(), ...change }).filter(([, value]) => value);
  const url = new URL(location.pathname, location.origin);
  url.search = new URLSearchParams(entries).toString();
  return url.href;
}

/**
 * @param {Partial<State>} change
 * @param {{replace?: boolean}} [options] `replace` adds no step for Back
 */
export function go(change, { replace = false } = {}) {
  const url = href(change);
  if (replace || url === href({})) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
  announce();
}

/**
 * The change that empties every key but those kept.
 * @param {...Key} kept
 * @returns {Partial<State>}
 */
export function cleared(...kept) {
  return Object.fromEntries(KEYS.filter((key) => !kept.includes(key)).map((key) => [key, ""]));
}

export function announce() {
  changes.dispatchEvent(new Event("change"));
}

/** @param {(state: State) => void} listener */
export function onChange(listener) {
  changes.addEventListener("change", () => listener(current()));
}

addEventListener("popstate", announce);
