// Buttons, links and choices.

import { h, icon, placeNear, show, styled } from "../core/dom.js";
import { go, href } from "../core/state.js";

/** @import { Child, Icon, Props } from "../core/dom.js" */
/** @import { Component, Key, State } from "../core/state.js" */

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Props} [props]
 * @param {Icon} [symbol]
 */
export function button(label, onclick, props = {}, symbol = undefined) {
  return h("button", { type: "button", onclick, ...props }, symbol && icon(symbol), label);
}

/**
 * @param {Icon} symbol
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(symbol, label, onclick) {
  return button("", onclick, { class: "plain square", title: label, "aria-label": label }, symbol);
}

/**
 * A link to the present state with some changes. It also opens in a new tab.
 * @param {Partial<State>} change
 * @param {Props} props
 * @param {...Child} children
 */
export function link(change, props, ...children) {
  const onclick = (/** @type {MouseEvent} */ event) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(change);
  };
  return h("a", { href: href(change), onclick, ...props }, ...children);
}

/**
 * Buttons side by side, which set one key of the state.
 * @param {string} label
 * @param {Key} key
 * @param {[value: string, text: string][]} options
 * @param {Partial<State>} [also] what else a choice changes
 * @returns {Component}
 */
export function segments(label, key, options, also = {}) {
  const buttons = options.map(([value, text]) => button(text, () => go({ ...also, [key]: value })));
  return {
    element: h("div", { class: "segments", role: "group", "aria-label": label }, ...buttons),
    update(state) {
      buttons.forEach((each, at) => (each.ariaPressed = String(options[at][0] === state[key])));
    },
  };
}

/**
 * A labelled drop-down list.
 * @param {string} label
 * @param {(value: string) => void} choose
 */
export function dropdown(label, choose) {
  const list = h("select", { "aria-label": label, onchange: () => choose(list.value) });
  let shown = "";
  return {
    element: h("label", { class: "field dropdown" }, h("span", {}, label), list, icon("chevron")),
    /**
     * @param {string[][]} options each a value and its text
     * @param {string} chosen is added if it is not among them
     */
    set(options, chosen) {
      const all = options.some(([value]) => value === chosen)
        ? options
        : [...options, [chosen, chosen]];
      if (shown !== (shown = JSON.stringify(all)))
        show(list, ...all.map(([value, text]) => h("option", { value }, text)));
      list.value = chosen;
    },
  };
}

/**
 * Makes `opener` show a panel below itself. Escape or a click elsewhere closes it.
 * @param {HTMLButtonElement} opener
 * @param {(close: () => void) => Child[]} content
 */
export function popover(opener, content) {
  const panel = h("div", { class: "popover", popover: "auto" });
  opener.popoverTargetElement = panel;
  const place = () => {
    const { right, top, bottom } = opener.getBoundingClientRect();
    placeNear(panel, { left: right - panel.offsetWidth, top: top - 6, bottom: bottom + 6 });
  };
  panel.addEventListener("beforetoggle", (event) => {
    if (event.newState === "open") show(panel, ...content(() => panel.hidePopover()));
  });
  // It gets a size when it opens, and is placed before it is painted.
  const observer = new ResizeObserver(() => panel.matches(":popover-open") && place());
  for (const element of [panel, document.documentElement]) observer.observe(element);
  return h("div", { class: "anchor" }, opener, panel);
}

/** @param {string} colour */
export function swatch(colour) {
  return styled(h("i", { class: "swatch" }), { background: colour });
}

/**
 * @param {Child[]} headings those that are elements are used as they are
 * @param {Child[][]} rows
 */
export function simpleTable(headings, rows) {
  const cell = (/** @type {"th" | "td"} */ tag, /** @type {Child} */ content) =>
    content instanceof HTMLTableCellElement ? content : h(tag, {}, content);
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, ...headings.map((heading) => cell("th", heading)))),
    h("tbody", {}, ...rows.map((row) => h("tr", {}, ...row.map((content) => cell("td", content))))),
  );
}

/**
 * A cell that is aligned as numbers are.
 * @param {string} text
 * @param {"td" | "th"} [tag]
 */
export function numberCell(text, tag = "td") {
  return h(tag, { class: "number" }, text);
}
