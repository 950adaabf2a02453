// The one record of whether the server answers, and of what it last said about itself. It keeps
// asking, so the page recovers from an outage by itself.

import { ApiError, report, session } from "./api.js";
import { SECOND } from "./time.js";

/** @import { Status } from "./reports.js" */

const OFTEN = 2 * SECOND;
const SELDOM = 15 * SECOND;
const PATIENCE = 10 * SECOND; // a server that hangs must not look healthy

export const connection = {
  /** @type {Status | undefined} the last that came */
  status: undefined,
  /** @type {unknown} why no later one has, if that is so */
  failure: undefined,
};

/** @type {() => void} */
let tell = () => {};
let isWatched = () => false;
let asking = new AbortController();
let askedAt = 0;
let isAsking = false;

/** Asks now. */
export async function checkConnection() {
  asking.abort();
  const { signal } = (asking = new AbortController());
  const timeout = AbortSignal.timeout(PATIENCE);
  isAsking = true;
  try {
    connection.status = await report("status", {}, AbortSignal.any([signal, timeout]));
    connection.failure = undefined;
  } catch (error) {
    if (signal.aborted) return;
    connection.failure = timeout.aborted ? new ApiError(0, "the server does not answer") : error;
  }
  isAsking = false;
  askedAt = performance.now();
  tell();
}

function checkIfDue() {
  const { failure } = connection;
  const needsUser = failure instanceof ApiError && [401, 403].includes(failure.status);
  const interval = failure || isWatched() ? OFTEN : SELDOM;
  if (!isAsking && !needsUser && !document.hidden && performance.now() - askedAt >= interval)
    checkConnection();
}

/**
 * @param {() => void} listener is called after each attempt
 * @param {() => boolean} isUrgent whether something on the page waits for news
 */
export function watchConnection(listener, isUrgent) {
  [tell, isWatched] = [listener, isUrgent];
  setInterval(checkIfDue, OFTEN / 4);
  session.addEventListener("outage", () => {
    if (connection.failure) return;
    connection.failure = new ApiError(0, "the server cannot be reached");
    askedAt = performance.now();
    tell();
  });
}
