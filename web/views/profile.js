// One selection: its timeline, its table and its flame graph.

import { h } from "../core/dom.js";
import { historyCard } from "../charts/history.js";
import { workspace } from "../parts/workspace.js";

/** @returns {import("../core/state.js").Component} */
export function profileView() {
  const history = historyCard({});
  const profile = workspace();
  return {
    element: h("div", { class: "view" }, history.element, profile.element),
    update(state) {
      profile.update({ ...state, window: "" });
      history.update(state);
    },
  };
}
