// Talks to the server. Addresses are relative, so the page also works behind a proxy's prefix.

import { FILTERS } from "./state.js";
import { parseWindow, pinned, rangeOf } from "./time.js";

/** @import { Reports } from "./reports.js" */
/** @import { State } from "./state.js" */
/** @typedef {Record<string, string | number | string[] | undefined>} Parameters */

const LONGEST_QUERY = 2000; // proxies limit URLs, so longer parameters go in a body
const TOKEN = "profstore.token";

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.status = status;
  }
}

/** Tells of `unauthenticated` requests. */
export const session = new EventTarget();

let refreshes = 0;

/** Changes whenever all answers should be fetched again. */
export function generation() {
  return refreshes;
}

export function forgetAnswers() {
  refreshes++;
}

export function token() {
  return sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN) ?? "";
}

/**
 * @param {string} value empty signs out
 * @param {boolean} remember beyond this tab
 */
export function setToken(value, remember = false) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN);
  if (value) (remember ? localStorage : sessionStorage).setItem(TOKEN, value);
}

/** @param {Parameters} parameters those that are empty are left out */
export function encode(parameters) {
  const given = Object.entries(parameters).filter(
    ([, value]) => value !== undefined && value !== "",
  );
  return new URLSearchParams(
    given.flatMap(([name, value]) => [value].flat().map((each) => [name, String(each)])),
  );
}

/**
 * @param {string} name
 * @param {Parameters} parameters
 */
export function address(name, parameters) {
  const url = new URL(`api/v1/${name}`, document.baseURI);
  url.search = encode(parameters).toString();
  return url;
}

/**
 * @param {string} name
 * @param {Parameters} parameters
 * @param {{signal?: AbortSignal, body?: Blob | string | URLSearchParams}} [options]
 * @returns {Promise<Response>} a successful one
 */
export async function request(name, parameters, { signal, body } = {}) {
  const url = address(name, parameters);
  if (body === undefined && url.search.length > LONGEST_QUERY)
    return request(name, {}, { signal, body: url.searchParams });
  const headers = new Headers(token() ? { Authorization: `Bearer ${token()}` } : {});
  if (body instanceof Blob) headers.set("Content-Type", "application/octet-stream");
  const method = body === undefined ? "GET" : "POST";
  const response = await fetch(url, { method, headers, body, signal }).catch(() => {
    throw new ApiError(0, "the server cannot be reached");
  });
  if (response.ok) return response;
  if (response.status === 401) session.dispatchEvent(new Event("unauthenticated"));
  const reason = await response.json().catch(() => ({})); // a proxy's refusal is not JSON
  throw new ApiError(
    response.status,
    reason.error ?? `the server answered ${response.status} ${response.statusText}`,
  );
}

/**
 * @template {keyof Reports} Name
 * @param {Name} name
 * @param {Parameters} parameters
 * @param {AbortSignal} [signal]
 * @returns {Promise<Reports[Name]>}
 */
export async function report(name, parameters, signal) {
  return (await request(name, parameters, { signal })).json();
}

/**
 * Saves an answer as a file. It goes through `fetch`, since a link cannot carry the token.
 * @param {Response} response
 * @param {string} filename
 */
export async function save(response, filename) {
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * The samples that a state selects, over its whole range.
 * @param {State} state
 * @returns {Record<string, string>}
 */
export function selection(state) {
  const { select, type, unit, from, to } = state;
  return {
    select,
    type,
    unit,
    ...pinned(from, to),
    ...Object.fromEntries(FILTERS.map((key) => [key, state[key]])),
  };
}

/**
 * The same within the chosen window, if there is one.
 * @param {State} state
 * @returns {Record<string, string>}
 */
export function windowed(state) {
  const window = parseWindow(state.window);
  return { ...selection(state), ...(window && rangeOf(window)) };
}

/** As `base_from`, this is no bound, whereas nothing at all is the other side's range. */
export const ALL_TIME = "0";
const END_OF_TIME = "2262-01-01T00:00:00Z";

/**
 * The state with the baseline in the main selection's place. What it lacks is the other side's.
 * @param {State} state
 * @returns {State}
 */
export function baseline(state) {
  const range = state.base_from && {
    from: state.base_from === ALL_TIME ? "" : state.base_from,
    to: state.base_to,
  };
  return {
    ...state,
    ...range,
    select: state.base_select || state.select,
    window: state.base_window,
  };
}

/**
 * The API's parameters for the baseline. Left out, a bound would be the other side's.
 * @param {State} state
 */
export function baseParameters(state) {
  const { select, from, to } = windowed(baseline(state));
  const main = windowed(state);
  return {
    base_select: select,
    base_from: from || ALL_TIME,
    base_to: to || (main.to && END_OF_TIME),
  };
}

/**
 * The parameters on which it depends what types there are.
 * @param {Parameters} parameters
 */
export function withoutFrames({ select, from, to, trace, span, profile }) {
  return { select, from, to, trace, span, profile };
}

/**
 * The type that a selection names, or else that which a report on it takes.
 * @param {Parameters} parameters
 * @param {AbortSignal} [signal]
 */
export async function typeOf(parameters, signal) {
  if (parameters.type) return String(parameters.type);
  const { rows } = await report("types", withoutFrames(parameters), signal);
  return rows.find((row) => row.default)?.name ?? "";
}
