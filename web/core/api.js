// Talks to the server. Addresses are relative, so the page also works behind a proxy's prefix.

import { ID_FILTERS, LONGEST_QUERY, patternsOf } from "./state.js";
import { parseWindow, pinned, rangeOf } from "./time.js";

/** @import { Reports } from "./reports.js" */
/** @import { State } from "./state.js" */
/** @typedef {Record<string, string | number | string[] | undefined>} Parameters */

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

  /** Whether no answer came from the server, though one may have from a proxy. */
  get isOutage() {
    return [0, 502, 504].includes(this.status);
  }
}

/** Tells of requests that were `unauthenticated`, and of those that met an `outage`. */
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

const TAB = Math.random().toString(36).slice(2);

/**
 * The name under which the server tells how far this tab's exact report has come.
 * @param {string} name
 */
export function progressName(name) {
  return `${TAB}-${name}`;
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
 * @param {{signal?: AbortSignal, body?: Blob | string | URLSearchParams, token?: string}} [options]
 * @returns {Promise<Response>} a successful one
 */
export async function request(name, parameters, { signal, body, token: bearer = token() } = {}) {
  const url = address(name, parameters);
  if (body === undefined && url.search.length > LONGEST_QUERY)
    [body, url.search] = [new URLSearchParams(url.search), ""];
  const headers = new Headers(bearer ? { Authorization: `Bearer ${bearer}` } : {});
  if (parameters.estimate === "") headers.set("Profstore-Progress", progressName(name));
  if (body instanceof Blob) headers.set("Content-Type", "application/octet-stream");
  const method = body === undefined ? "GET" : "POST";
  const response = await fetch(url, { method, headers, body, signal }).catch(() => {
    signal?.throwIfAborted();
  });
  if (response?.ok) return response;
  const error = await failureOf(response);
  if (error.status === 401) session.dispatchEvent(new Event("unauthenticated"));
  if (error.isOutage) session.dispatchEvent(new Event("outage"));
  throw error;
}

/** @param {Response | void} response */
async function failureOf(response) {
  if (!response) return new ApiError(0, "the server cannot be reached");
  const { status, statusText } = response;
  const { error } = await response.json().catch(() => ({})); // a proxy's refusal is not JSON
  if (error) return new ApiError(status, error);
  return new ApiError(status === 503 ? 502 : status, `the server answered ${status} ${statusText}`);
}

/**
 * A long answer is streamed, so the server can tell of a late failure only by breaking it off.
 * @param {Response} response
 * @param {AbortSignal} [signal] that of its request
 */
export async function bodyOf(response, signal) {
  return response.blob().catch(() => {
    signal?.throwIfAborted();
    throw new ApiError(0, "the answer broke off: the server stopped, or it met one of its limits");
  });
}

/**
 * @template {keyof Reports} Name
 * @param {Name} name
 * @param {Parameters} parameters
 * @param {AbortSignal} [signal]
 * @returns {Promise<Reports[Name]>}
 */
export async function report(name, parameters, signal) {
  const response = await request(name, parameters, { signal });
  return response.json().catch(() => {
    signal?.throwIfAborted();
    throw new ApiError(0, "the answer broke off");
  });
}

/**
 * Saves an answer as a file. It goes through `fetch`, since a link cannot carry the token.
 * @param {Blob} body
 * @param {string} filename
 */
export function save(body, filename) {
  const href = URL.createObjectURL(body);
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
    ...Object.fromEntries(ID_FILTERS.map((key) => [key, state[key]])),
    focus: state.focus, // each line must match
    ignore: patternsOf(state.ignore).join("|"),
    hide: patternsOf(state.hide).join("|"),
    estimate: state.exact ? "" : "true",
  };
}

/**
 * The same within the chosen window, if there is one, and of the samples that the view can draw.
 * @param {State} state
 * @returns {Record<string, string>}
 */
export function windowed(state) {
  const window = parseWindow(state.window);
  const drawn = state.view === "heatmap" && { timestamped: "true", estimate: "" };
  return { ...selection(state), ...(window && rangeOf(window)), ...drawn };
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
 * The API's parameters for what a baseline is scaled by.
 * @param {State} state
 */
export function scaling({ per }) {
  return per === "share" ? { normalize: "true" } : { per };
}

/**
 * The parameters on which it depends what types there are.
 * @param {Parameters} parameters
 */
export function withoutFrames({ select, from, to, trace, span, profile, estimate }) {
  return { select, from, to, trace, span, profile, estimate };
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
