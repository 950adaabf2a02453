// Keeps a part of the page in step with one request, and shows its loading and failure.

import { ApiError, generation } from "../core/api.js";
import { h } from "../core/dom.js";
import { announce } from "../core/state.js";
import { button } from "./controls.js";
import { messageOf } from "./overlays.js";

/** A request that keeps failing while the server is up is then left to the user. */
const MOST_RETRIES = 3;
const LONGEST_HEAD_START = 300; // milliseconds

/** @type {Set<Loader<any, any>>} */
const running = new Set();
/** @type {Map<Loader<any, any>, boolean>} with whether each is to be repeated unasked */
const failed = new Map();

/** @type {Promise<unknown> | undefined} ends when the leading part is drawn, or proves slow */
let headStart;

/** Drops the requests of parts that have left the page, which makes the server stop them. */
export function cancelHidden() {
  for (const loader of running) if (!loader.host.isConnected) loader.cancel();
}

/** Whether some part waits for the server to come back. */
export function isAnyWaiting() {
  return [...failed.values()].includes(true);
}

/**
 * Parts fail together, so they are repeated together.
 * @param {boolean} isAsked by the user, rather than because the server answers again
 */
export function retryFailed(isAsked) {
  const due = [...failed].filter(([, isWaiting]) => isAsked || isWaiting);
  for (const [loader] of due) loader.cancel();
  if (due.length) announce();
}

/** @template P, T */
export class Loader {
  #key = "";
  #failures = { key: "", count: 0 };
  #abort = new AbortController();
  #endHeadStart = () => {};
  /** @type {HTMLElement | undefined} */
  #problem;
  /** @type {T | undefined} The answer to the latest request, once it is there. */
  value;

  /**
   * @param {HTMLElement} host is marked as busy, and shows errors
   * @param {(parameters: P, signal: AbortSignal) => Promise<T>} request
   * @param {(value: T) => void} render
   * @param {object} [options]
   * @param {boolean} [options.leads] The user waits for this part most. A report takes all the
   *   server's cores, so the requests of other parts let it go first.
   */
  constructor(host, request, render, { leads = false } = {}) {
    this.leads = leads;
    this.host = host;
    this.request = request;
    this.render = render;
    host.classList.add("loads");
  }

  /**
   * Asks the server only if the parameters have changed. Either way, renders the answer.
   * @param {P} parameters
   */
  async load(parameters) {
    const key = JSON.stringify([generation(), parameters]);
    if (key === this.#key) {
      if (this.value !== undefined) this.render(this.value);
      return;
    }
    this.cancel();
    this.#key = key;
    const { signal } = (this.#abort = new AbortController());
    running.add(this);
    this.host.ariaBusy = "true";
    try {
      if (this.leads) this.#beginHeadStart();
      else await Promise.resolve().then(() => headStart); // it may begin later in this update
      const value = await this.request(parameters, signal);
      if (signal.aborted) return;
      this.#failures.count = 0;
      this.render((this.value = value));
    } catch (error) {
      if (signal.aborted) return;
      this.#fail(error);
    }
    if (!signal.aborted) this.#settle();
  }

  /** Forgets the request, and stops it if it is under way. */
  cancel() {
    this.#abort.abort();
    this.#problem?.remove();
    failed.delete(this);
    this.#key = "";
    this.value = undefined;
    this.#settle();
  }

  #beginHeadStart() {
    headStart = new Promise((resolve) => {
      this.#endHeadStart = () => requestAnimationFrame(resolve);
      setTimeout(resolve, LONGEST_HEAD_START);
    });
  }

  /** @param {unknown} error */
  #fail(error) {
    const count = this.#failures.key === this.#key ? this.#failures.count + 1 : 1;
    this.#failures = { key: this.#key, count };
    const known = error instanceof ApiError ? error : undefined;
    const isWaiting = Boolean(known?.isOutage || known?.status === 503) && count <= MOST_RETRIES;
    const isMistake = known?.status === 400;
    if (!isMistake) failed.set(this, isWaiting);
    const reason = known?.isOutage ? "Waiting for the server" : messageOf(error);
    this.#problem = isWaiting
      ? h("div", { class: "problem waiting" }, h("p", {}, `${reason}…`))
      : h(
          "div",
          { class: "problem", role: "alert" },
          h("p", {}, messageOf(error)),
          !isMistake && button("Try again", () => retryFailed(true)),
        );
    this.host.append(this.#problem);
  }

  #settle() {
    if (running.delete(this)) this.#endHeadStart();
    this.host.ariaBusy = String([...running].some((other) => other.host === this.host));
  }
}
