// Keyboard shortcuts, and the dialog that lists them.

import { h } from "../core/dom.js";
import { current, go } from "../core/state.js";
import { openDialog } from "./overlays.js";

/** @param {string} selector */
function focus(selector) {
  const shown = [...document.querySelectorAll(selector)].find((element) =>
    element.checkVisibility(),
  );
  if (shown instanceof HTMLElement) shown.focus();
}

/** Undoes the innermost choice. */
function backOut() {
  const state = current();
  const key = /** @type {const} */ (["search", "function", "zoom"]).find((each) => state[each]);
  if (key) go({ [key]: "" });
}

/** @type {[key: string, meaning: string, act: () => unknown][]} */
const SHORTCUTS = [
  ["/", "Search functions", () => focus("#search")],
  ["s", "Edit the selector", () => focus(".selector input")],
  ["f", "Go to the flame graph", () => focus(".flame")],
  ["l", "Look up a trace, span or profile id", () => focus("#lookup")],
  ["i", "Invert the flame graph", () => go({ inverted: current().inverted ? "" : "1", zoom: "" })],
  ["r", "Refresh", () => document.getElementById("refresh")?.click()],
  ["c", "Copy a link with absolute times", () => document.getElementById("copy-link")?.click()],
  ["Escape", "Clear the search, then the chosen function, then the zoom", backOut],
  ["?", "Show this list", showKeys],
];

const LOCAL_KEYS = [
  ["← ↑ ↓ →", "Move in the flame graph, the table, a timeline or the heat map"],
  ["Shift", "With arrows: extend the period"],
  ["Enter", "Zoom in to the frame, or choose the function or the period"],
  ["Backspace", "Zoom out by one frame"],
  ["Ctrl Enter", "Run the SQL query"],
];

export function showKeys() {
  const rows = [["1 … 6", "Switch view"], ...SHORTCUTS, ...LOCAL_KEYS].map(([key, meaning]) =>
    h("tr", {}, h("td", {}, h("kbd", {}, String(key))), h("td", {}, String(meaning))),
  );
  openDialog("Keyboard", h("table", {}, ...rows));
}

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (document.querySelector("dialog[open], :popover-open")) return;
    if (target.matches("input, textarea, select")) {
      if (event.key === "Escape") target.blur();
      return;
    }
    const tab =
      /^[1-9]$/.test(event.key) && document.querySelector(`nav a:nth-child(${event.key})`);
    const act =
      tab instanceof HTMLElement
        ? () => tab.click()
        : SHORTCUTS.find(([key]) => key === event.key)?.[2];
    if (!act) return;
    event.preventDefault();
    act();
  });
}
