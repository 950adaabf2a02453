// The picker of a time range.

import { h, icon, show } from "../core/dom.js";
import { HOUR, describeRange, iso, local, now, parse } from "../core/time.js";
import { button, popover } from "./controls.js";

const PRESETS = ["-5m", "-15m", "-1h", "-6h", "-24h", "-7d", "-30d", ""];

/**
 * @param {string} label
 * @param {(range: {from: string, to: string}) => void} choose
 */
export function rangePicker(label, choose) {
  const opener = h("button", { type: "button", title: label, class: "range" });
  let range = { from: "", to: "" };

  /** @param {() => void} close */
  function content(close) {
    const pick = (/** @type {string} */ from, /** @type {string} */ to) => {
      close();
      choose({ from, to });
    };
    const field = (/** @type {string} */ text, /** @type {number} */ fallback) =>
      h("input", {
        type: "datetime-local",
        step: 1,
        required: true,
        value: local(parse(text) || fallback).slice(0, 19),
      });
    const [from, to] = [field(range.from, now() - HOUR), field(range.to, now())];
    const oninput = () =>
      to.setCustomValidity(
        new Date(from.value) < new Date(to.value) ? "" : "The end must be after the start.",
      );
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      pick(iso(Date.parse(from.value)), iso(Date.parse(to.value)));
    };
    const presets = PRESETS.map((preset) =>
      button(describeRange(preset, ""), () => pick(preset, "")),
    );
    const form = h(
      "form",
      { onsubmit, oninput },
      h("label", {}, "From", from),
      h("label", {}, "To", to),
      h("small", {}, `Time zone: ${Intl.DateTimeFormat().resolvedOptions().timeZone}`),
      h("button", { class: "primary" }, "Apply"),
    );
    return [h("div", { class: "ranges" }, h("div", { class: "menu" }, ...presets), form)];
  }

  return {
    element: popover(opener, content),
    /**
     * @param {string} from
     * @param {string} to
     */
    set(from, to) {
      range = { from, to };
      show(opener, icon("clock"), describeRange(from, to), icon("chevron"));
    },
  };
}
