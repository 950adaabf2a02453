// Feeds the flame graph: the whole tree, the detail of a zoom, and the share that a search matches.

import { report } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { quantity, share } from "../core/format.js";
import { searchPattern } from "../core/matchers.js";
import { frameTypeOf } from "../core/names.js";
import { current, go } from "../core/state.js";
import { changeColour, frameColour, frameTypeHue } from "../core/theme.js";
import { button, swatch } from "../parts/controls.js";
import { Loader } from "../parts/loader.js";
import { FlameGraph } from "./graph.js";
import { OTHER, Tree } from "./tree.js";

/** @import { Parameters } from "../core/api.js" */
/** @typedef {{parameters: Parameters, isDiff: boolean}} Source */

const FIRST_NODES = 4000; // the others are mostly under a pixel wide, and would only delay the graph
const DETAIL_NODES = 15_000;
const VISIBLE = 0.002; // of the width: less than this is not worth a request for detail
const COARSE = 0.25; // of an estimate: a zoom into less than this is worth a finer one

/**
 * @param {Source} source
 * @param {string[]} root
 * @param {number} nodes
 * @param {AbortSignal} signal
 */
function fetchTree({ parameters, isDiff }, root, nodes, signal) {
  return report(isDiff ? "diff-tree" : "tree", { ...parameters, nodes, root }, signal);
}

/**
 * @param {Tree} tree
 * @param {string} address
 */
function lacksDetail(tree, address) {
  const { node, isThere } = tree.follow(address);
  // Deep stacks can use up the first nodes while they are still wide, and a search marks thin ones.
  if (!node && !tree.isDetail && tree.isPruned(0))
    return Boolean(current().search) || tree.narrowest() * innerWidth > tree.width[0];
  if (tree.addressOf(node).length <= tree.anchor.length) return false;
  const { margin, base } = tree.report;
  const isSmall = !isThere || tree.width[node] < COARSE * tree.width[tree.follow(tree.anchor).node];
  return (isSmall && Boolean(margin || base?.margin)) || tree.isPruned(node, isThere ? VISIBLE : 0);
}

/**
 * @param {Tree} tree
 * @param {string} scheme
 */
function legend(tree, scheme) {
  const entry = (/** @type {string} */ colour, /** @type {string} */ text) =>
    h("span", {}, swatch(colour), text);
  if (tree.nodes.base_total)
    return ["gone", "less", "same", "more", "new"].map((text, at) =>
      entry(changeColour(at / 2 - 1), text),
    );
  const types = new Set(
    scheme === "type" ? tree.report.frames.slice(OTHER + 1).map(frameTypeOf) : [],
  );
  return [...types].slice(0, 8).map((type) => entry(frameColour(frameTypeHue(type), 1), type));
}

export class FlamePanel {
  #graph = new FlameGraph((tree, node) => {
    const named = tree.isOther(node) ? tree.parent[node] : node;
    go({ zoom: tree.addressOf(named), function: named ? tree.frameOf(named).name : "" });
  });
  #place = h("div", { class: "place" });
  #legend = h("div", { class: "legend" });
  element = h(
    "div",
    { class: "flame-panel" },
    h("div", { class: "strip" }, this.#place, this.#legend),
    this.#graph.element,
  );
  /** The share of a search, for the toolbar. */
  matched = h("output", { class: "matched" });
  /** @type {Source} */
  #source = { parameters: {}, isDiff: false };
  /** @type {Tree | undefined} the last detail, which serves any zoom below its anchor */
  #closer;
  #searched = "";

  #whole = new Loader(
    this.element,
    async (/** @type {Source} */ source, signal) => {
      this.#detail.cancel();
      this.#closer = undefined;
      const answer = await fetchTree(source, [], FIRST_NODES, signal);
      return new Tree(answer, answer.scale ?? 1);
    },
    (tree) => this.#render(tree),
    { leads: true },
  );

  #detail = new Loader(
    this.element,
    async (/** @type {string} */ address, signal) => {
      let tree = this.#nearest(address);
      while (lacksDetail(tree, address)) {
        const { node } = tree.follow(address);
        const answer = await fetchTree(this.#source, tree.pathOf(node), DETAIL_NODES, signal);
        if (answer.nodes.depth.length <= tree.nodes.depth[node]) break; // deleted meanwhile
        tree = new Tree(answer, tree.baseScale, { tree, node });
      }
      return tree;
    },
    (tree) => this.#draw((this.#closer = tree)),
  );

  #exactMatch = new Loader(
    h("div"),
    (/** @type {Parameters} */ parameters, signal) => report("top", parameters, signal),
    (answer) => this.#showMatch(answer.total, ""),
  );

  /** @param {(whole: Tree) => void} onLoad */
  constructor(onLoad) {
    this.onLoad = onLoad;
  }

  /** @param {Source} source */
  update(source) {
    this.#whole.load((this.#source = source));
  }

  cancel() {
    for (const loader of [this.#whole, this.#detail, this.#exactMatch]) loader.cancel();
  }

  /** @param {string} address */
  #nearest(address) {
    return this.#closer && address.startsWith(this.#closer.anchor)
      ? this.#closer
      : /** @type {Tree} */ (this.#whole.value);
  }

  /** @param {Tree} whole */
  #render(whole) {
    const { zoom, search } = current();
    const tree = this.#nearest(zoom);
    this.onLoad(whole);
    this.#draw(tree);
    if (lacksDetail(tree, zoom)) this.#detail.load(zoom);
    else this.#detail.cancel();

    const pattern = searchPattern(search);
    const mayMiss = pattern && whole.isPruned(0);
    if (pattern) this.#showMatch(whole.search(pattern).total, mayMiss ? "at least " : "");
    else this.matched.value = "";
    const { parameters } = this.#source;
    if (mayMiss) {
      const own = Object.entries(parameters).filter(
        ([name]) => !/^(base_|inverted$|per$|normalize$)/.test(name),
      );
      this.#exactMatch.load({
        ...Object.fromEntries(own),
        search: `(?i)${pattern.source}`,
        limit: 1,
      });
    } else this.#exactMatch.cancel();
  }

  /**
   * @param {number} total
   * @param {string} caveat
   */
  #showMatch(total, caveat) {
    const whole = this.#whole.value?.report;
    if (whole)
      this.matched.value = `${caveat}${share(total, whole.whole)} · ${quantity(total, whole.unit)}`;
  }

  /** @param {Tree} tree */
  #draw(tree) {
    const state = current();
    const { node } = tree.follow(state.zoom);
    const pattern = searchPattern(state.search);
    const found = pattern && tree.search(pattern);
    this.#graph.show(tree, node, {
      colour: state.colour,
      chosen: state.function,
      matches: found?.frames,
      isInverted: Boolean(state.inverted),
    });
    if (found?.widest && state.search !== this.#searched) this.#graph.reveal(found.widest);
    this.#searched = state.search;

    const { total, frame } = tree.nodes;
    const cost = quantity(total[node], tree.report.unit);
    const reset = button("Reset zoom", () => go({ zoom: "" }), { class: "small" });
    if (node)
      show(
        this.#place,
        reset,
        h("b", {}, tree.name(frame[node]).label),
        `${cost} · ${share(total[node], tree.report.whole)}`,
      );
    else
      show(
        this.#place,
        state.inverted ? "Each function, with its callers below it" : "Click a frame to zoom in",
      );
    show(this.#legend, ...legend(tree, state.colour));
  }
}
