// What floats over the page: the tooltip, passing messages and dialogs.

import { h, placeNear, show } from "../core/dom.js";
import { button, iconButton } from "./controls.js";

/** @import { Child } from "../core/dom.js" */

const tooltip = h("div", { class: "tooltip", role: "tooltip", hidden: true });
const toasts = h("div", { class: "toasts", role: "status" });
document.body.append(tooltip, toasts);

/**
 * @param {{clientX: number, clientY: number} | Element} place
 * @param {...Child} content
 */
export function showTooltip(place, ...content) {
  const { right: x, top: y } =
    place instanceof Element
      ? place.getBoundingClientRect()
      : { right: place.clientX, top: place.clientY };
  show(tooltip, ...content);
  tooltip.hidden = false;
  placeNear(tooltip, { left: x + 14, top: y - 12, bottom: y + 18 });
}

export function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * Lines of a tooltip, in columns.
 * @param {Child[][]} rows
 */
export function figures(rows) {
  return h("table", {}, ...rows.map((row) => h("tr", {}, ...row.map((cell) => h("td", {}, cell)))));
}

/**
 * Shows a message until the returned function is called.
 * @param {string} message
 * @param {"busy" | "done" | "failed"} kind one that is `done` leaves by itself
 * @param {HTMLElement} [action] a button, in place of the one that dismisses it
 */
export function toast(message, kind = "done", action = undefined) {
  /** @type {() => void} */
  const dismiss = () => element.remove();
  const element = h(
    "div",
    { class: `toast ${kind}` },
    h("span", {}, message),
    action ?? iconButton("close", "Dismiss", dismiss),
  );
  toasts.append(element);
  if (kind === "done") setTimeout(dismiss, 4000 + 80 * message.length); // time to read it
  return dismiss;
}

/**
 * Runs what the user asked for, tells of its progress and failure, and lets it be stopped.
 * @template T
 * @param {string} what
 * @param {(signal: AbortSignal) => Promise<T>} work
 * @param {AbortSignal} [unwanted] also stops it
 */
export async function attempt(what, work, unwanted) {
  const stop = new AbortController();
  const signal = AbortSignal.any([stop.signal, ...(unwanted ? [unwanted] : [])]);
  const dismiss = toast(
    `${what}…`,
    "busy",
    button("Stop", () => stop.abort(), { class: "small" }),
  );
  try {
    const result = await work(signal);
    return signal.aborted ? undefined : result;
  } catch (error) {
    if (!signal.aborted) toast(`${what} failed: ${messageOf(error)}`, "failed");
    return undefined;
  } finally {
    dismiss();
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {string} title
 * @param {...Child} content
 */
export function openDialog(title, ...content) {
  const close = iconButton("close", "Close", () => dialog.close());
  const heading = h("header", {}, h("h2", {}, title), close);
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    heading,
    ...content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {string} text
 * @param {string} what
 */
export async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    toast(`Copied the ${what}`);
  } catch {
    // Browsers keep the clipboard from pages that are neither on HTTPS nor on localhost.
    const field = h("textarea", { readonly: true, rows: 6, autofocus: true }, text);
    openDialog(`Copy the ${what}`, field);
    field.select();
  }
}

/**
 * Text to paste elsewhere.
 * @param {string} text
 * @param {string} what
 */
export function snippet(text, what) {
  return h(
    "div",
    { class: "snippet" },
    h("pre", {}, text),
    button("Copy", () => copy(text, what), { class: "small" }),
  );
}
