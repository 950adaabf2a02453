// The flame graph: a canvas the size of its window, with pointer, keyboard and scrolling.

import { h, styled } from "../core/dom.js";
import { growth, quantity, share } from "../core/format.js";
import { placeOf, readable } from "../core/names.js";
import { figures, hideTooltip, showTooltip } from "../parts/overlays.js";
import { ROW, colouring, paint } from "./paint.js";

/** @import { Scene } from "./paint.js" */
/** @import { Tree } from "./tree.js" */

const GLIDE = 180; // milliseconds
const ANCESTORS_SHOWN = 4;

/**
 * @param {Scene} scene
 * @param {number} node
 */
function describe({ tree, isInverted }, node) {
  const { total, self, base_total, base_self } = tree.nodes;
  const { unit } = tree.report;
  const frame = tree.frameOf(node);
  const origin = [frame.binary, frame.frame_type, frame.inlined && "inlined"]
    .filter(Boolean)
    .join(" · ");
  /** @type {(name: string, values: number[], base: number[] | undefined) => string[]} */
  const line = (name, values, base) =>
    base
      ? [
          name,
          quantity(base[node], unit),
          "→",
          quantity(values[node], unit),
          growth(base[node], values[node]),
        ]
      : [name, quantity(values[node], unit), share(values[node], tree.report.whole)];
  // Inverted, a frame's width is self time: its own in the first row, and below it that function's.
  const [leaf, next] = isInverted ? tree.pathOf(node) : [];
  const first = tree.rows[1]?.find((each) => each <= node && node < tree.end[each]) ?? node;
  const ofLeaf = next && !base_total ? `That is ${share(total[node], total[first])} ` : "";
  const lines = !isInverted
    ? [line("Total", total, base_total), line("Self", self, base_self)]
    : [line(next ? "Through here" : leaf ? "Self" : "Total", total, base_total)];
  return [
    h("strong", {}, frame.name.slice(0, 600)),
    frame.file && h("p", {}, placeOf(frame)),
    origin && h("p", {}, origin),
    figures(lines),
    next && h("p", {}, `${ofLeaf}of the self cost of ${readable(leaf).label.slice(0, 200)}`),
  ];
}

export class FlameGraph {
  #canvas = h("canvas");
  #spacer = h("div", {}, this.#canvas);
  #spoken = h("div", { class: "unseen", "aria-live": "polite" });
  element = h(
    "div",
    {
      class: "flame",
      tabindex: 0,
      role: "application",
      "aria-label": "Flame graph. Arrows move, Enter zooms.",
    },
    this.#spacer,
    this.#spoken,
  );
  /** @type {Scene | undefined} */
  #scene;
  /** @type {{left: number, width: number, since: number} | undefined} where a zoom began */
  #glide;
  #isDue = false;

  /** @param {(tree: Tree, node: number) => void} choose */
  constructor(choose) {
    this.choose = choose;
    new ResizeObserver(() => this.#invalidate()).observe(this.element);
    this.element.addEventListener("scroll", () => this.#invalidate());
    this.element.addEventListener("keydown", (event) => this.#press(event));
    this.element.addEventListener("blur", () => this.#point(-1));
    this.#canvas.addEventListener("pointermove", (event) =>
      this.#point(this.#nodeAt(event), event),
    );
    this.#canvas.addEventListener("pointerleave", () => this.#point(-1));
    this.#canvas.addEventListener("click", (event) => this.#enter(this.#nodeAt(event)));
  }

  /**
   * @param {Tree} tree
   * @param {number} zoom the node that fills the width
   * @param {{colour: string} & Pick<Scene, "chosen" | "matches" | "isInverted">} look
   */
  show(tree, zoom, { colour, ...look }) {
    const old = this.#scene;
    const isSameTree = old?.tree === tree;
    const hasMoved = !old || old.tree.addressOf(old.zoom) !== tree.addressOf(zoom);
    const mayGlide = isSameTree && !matchMedia("(prefers-reduced-motion)").matches;
    if (!isSameTree || hasMoved) {
      this.#glide = mayGlide
        ? { left: old.left, width: old.width, since: performance.now() }
        : undefined;
      styled(this.#spacer, { height: `${(tree.deepest(zoom) + 2) * ROW}px` });
    }
    const cursor = isSameTree ? old.cursor : -1;
    this.#scene = {
      tree,
      zoom,
      ...look,
      cursor,
      colour: colouring(tree, colour),
      left: 0,
      width: 1,
    };
    this.#advance(this.#scene);
    if (hasMoved) this.element.scrollTop = (tree.nodes.depth[zoom] - ANCESTORS_SHOWN) * ROW;
    this.#invalidate();
  }

  /**
   * Scrolls to a node, unless it can be seen already.
   * @param {number} node
   */
  reveal(node) {
    if (!this.#scene || !this.#isInView(node)) return;
    const y = this.#scene.tree.nodes.depth[node] * ROW;
    const { scrollTop, clientHeight } = this.element;
    if (y < scrollTop || y + ROW > scrollTop + clientHeight)
      this.element.scrollTop = y - clientHeight / 2;
  }

  /**
   * Moves the view towards the zoomed node.
   * @param {Scene} scene
   */
  #advance(scene) {
    const [left, width] = [scene.tree.left[scene.zoom], scene.tree.width[scene.zoom] || 1];
    const from = this.#glide;
    const remaining = from ? Math.max(0, 1 - (performance.now() - from.since) / GLIDE) ** 3 : 0;
    scene.left = left + ((from?.left ?? 0) - left) * remaining;
    scene.width = width + ((from?.width ?? 0) - width) * remaining;
    if (!remaining) this.#glide = undefined;
  }

  #invalidate() {
    if (this.#isDue) return;
    this.#isDue = true;
    this.element.ariaBusy = "true";
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.element.ariaBusy = "false";
      this.#draw();
    });
  }

  #draw() {
    const { clientWidth: width, scrollTop: top } = this.element;
    const height = Math.min(this.element.clientHeight, this.#spacer.clientHeight);
    const context = this.#canvas.getContext("2d");
    if (!this.#scene || !context || !width) return;
    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (this.#canvas.width !== across || this.#canvas.height !== down) {
      Object.assign(this.#canvas, { width: across, height: down });
      styled(this.#canvas, { width: `${width}px`, height: `${height}px` });
    }
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.#advance(this.#scene);
    paint(context, this.#scene, { width, height, top: Math.round(top) });
    if (this.#glide) this.#invalidate();
  }

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX, offsetY }) {
    if (!this.#scene) return -1;
    const { tree, left, width } = this.#scene;
    const depth = Math.floor((offsetY + this.element.scrollTop) / ROW);
    return tree.at(depth, left + (offsetX / this.element.clientWidth) * width);
  }

  /**
   * @param {number} node
   * @param {{clientX: number, clientY: number}} [point] where its tooltip goes
   */
  #point(node, point) {
    const scene = this.#scene;
    if (!scene) return;
    if (node >= 0 && point) showTooltip(point, ...describe(scene, node));
    else hideTooltip();
    this.#canvas.classList.toggle("clickable", node >= 0);
    if (scene.cursor !== node) this.#invalidate();
    scene.cursor = node;
  }

  /** @param {number} node */
  #enter(node) {
    hideTooltip();
    if (this.#scene && node >= 0) this.choose(this.#scene.tree, node);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (!this.#scene || event.altKey || event.ctrlKey || event.metaKey) return;
    const { tree, zoom, cursor } = this.#scene;
    const node = cursor < 0 ? zoom : cursor;
    const row = tree.rows[tree.nodes.depth[node]];
    /** @type {Record<string, (() => number | undefined) | undefined>} */
    const moves = {
      ArrowUp: () => tree.parent[node],
      ArrowDown: () => tree.children(node).find((child) => this.#isInView(child)),
      ArrowLeft: () => row[row.indexOf(node) - 1],
      ArrowRight: () => row[row.indexOf(node) + 1],
    };
    const move = moves[event.key];
    if (move) {
      const next = move() ?? -1;
      this.#visit(next >= 0 && this.#isInView(next) ? next : node);
    } else if (event.key === "Enter") this.#enter(node);
    else if (event.key === "Backspace") this.#enter(tree.parent[zoom]);
    else return;
    event.preventDefault();
  }

  /** @param {number} node */
  #isInView(node) {
    const { tree, zoom } = /** @type {Scene} */ (this.#scene);
    return node >= zoom ? node < tree.end[zoom] : zoom < tree.end[node];
  }

  /**
   * Puts the keyboard's cursor on a node.
   * @param {number} node
   */
  #visit(node) {
    const { tree, left, width } = /** @type {Scene} */ (this.#scene);
    const { element } = this;
    const y = tree.nodes.depth[node] * ROW;
    element.scrollTop = Math.max(Math.min(element.scrollTop, y), y + ROW - element.clientHeight);
    const box = element.getBoundingClientRect();
    const clientX = box.left + Math.max(0, (tree.left[node] - left) / width) * element.clientWidth;
    this.#point(node, { clientX, clientY: box.top + y - element.scrollTop + ROW / 2 });
    const total = share(tree.nodes.total[node], tree.report.whole);
    this.#spoken.textContent = `${tree.frameOf(node).name}, ${total}`;
  }
}
