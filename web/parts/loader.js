// Keeps a part of the page in step with one request, and shows its loading and failure.

import { ApiError, generation } from "../core/api.js";
import { h } from "../core/dom.js";
import { button } from "./controls.js";
import { messageOf } from "./overlays.js";

/** @type {Set<Loader<any, any>>} */
const running = new Set();

/** Drops the requests of parts that have left the page, which makes the server stop them. */
export function cancelHidden() {
  for (const loader of running) if (!loader.host.isConnected) loader.cancel();
}

/** @template P, T */
export class Loader {
  #key = "";
  #abort = new AbortController();
  /** @type {HTMLElement | undefined} */
  #problem;
  /** @type {T | undefined} The answer to the latest request, once it is there. */
  value;

  /**
   * @param {HTMLElement} host is marked as busy, and shows errors
   * @param {(parameters: P, signal: AbortSignal) => Promise<T>} request
   * @param {(value: T) => void} render
   */
  constructor(host, request, render) {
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
      const value = await this.request(parameters, signal);
      if (signal.aborted) return;
      this.render((this.value = value));
    } catch (error) {
      if (signal.aborted) return;
      const isMistake = error instanceof ApiError && error.status === 400;
      const retry = button("Try again", () => {
        this.cancel();
        this.load(parameters);
      });
      this.#problem = h(
        "div",
        { class: "problem", role: "alert" },
        h("p", {}, messageOf(error)),
        !isMistake && retry,
      );
      this.host.append(this.#problem);
    }
    this.#settle();
  }

  /** Forgets the request, and stops it if it is under way. */
  cancel() {
    this.#abort.abort();
    this.#problem?.remove();
    this.#key = "";
    this.value = undefined;
    this.#settle();
  }

  #settle() {
    running.delete(this);
    this.host.ariaBusy = String([...running].some((other) => other.host === this.host));
  }
}
