// Draws the visible rows of a tree on a canvas.

import { frameTypeOf, packageOf } from "../core/names.js";
import { OTHER } from "./tree.js";
import {
  changeColour,
  frameColour,
  frameTypeHue,
  hashOf,
  packageHue,
  themed,
} from "../core/theme.js";

/** @import { Frame } from "../core/reports.js" */
/** @import { Tree } from "./tree.js" */

export const ROW = 20;
const THINNEST = 1; // narrower frames are merged into grey runs
const PADDING = 4;

/**
 * @typedef {object} Scene
 * @property {Tree} tree
 * @property {(node: number) => string} colour
 * @property {boolean[] | undefined} matches by frame, during a search
 * @property {string} chosen the function whose frames are outlined
 * @property {boolean} isInverted
 * @property {number} zoom the node that fills the width
 * @property {number} cursor the node under the pointer or the keyboard, or -1
 * @property {number} left the range of the tree that fills the width
 * @property {number} width
 */

/**
 * @param {Frame} frame
 * @param {string} scheme "type" colours by frame type, and anything else by package
 */
export function colourOf(frame, scheme) {
  const shade = (hashOf(frame.name) % 5) / 2 - 1;
  const hue = scheme === "type" ? frameTypeHue(frameTypeOf(frame)) : packageHue(packageOf(frame));
  return frameColour(hue, 1, shade);
}

/**
 * @param {Tree} tree
 * @param {string} scheme as above; a comparison is always coloured by change
 * @returns {(node: number) => string}
 */
export function colouring(tree, scheme) {
  const { frame, total, base_total } = tree.nodes;
  /** @type {string[]} */
  const known = [];
  if (base_total) {
    return (node) => {
      const change =
        (total[node] - base_total[node]) / (Math.max(total[node], base_total[node]) || 1);
      const level = Math.round(20 * change);
      return (known[level + 20] ??= changeColour(level / 20));
    };
  }
  return (node) =>
    (known[frame[node]] ??= node ? colourOf(tree.frameOf(node), scheme) : frameColour(0, 0));
}

/** @type {Map<string, number>} */
const textWidths = new Map();

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 */
function measure(context, text) {
  if (textWidths.size > 50_000) textWidths.clear();
  const width = textWidths.get(text) ?? context.measureText(text).width;
  textWidths.set(text, width);
  return width;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {{label: string, brief: string}} name
 * @param {number} room
 */
function fit(context, { label, brief }, room) {
  if (measure(context, label) <= room) return label;
  const width = measure(context, brief);
  if (width <= room) return brief;
  let length = Math.floor((brief.length * room) / width);
  while (length > 1 && measure(context, `${brief.slice(0, length)}…`) > room) length--;
  return length > 1 ? `${brief.slice(0, length)}…` : "";
}

/**
 * @param {CanvasRenderingContext2D} context scaled to CSS pixels
 * @param {Scene} scene
 * @param {{width: number, height: number, top: number}} view `top` is how far it is scrolled
 */
export function paint(context, scene, view) {
  const { tree, matches } = scene;
  const scale = view.width / scene.width;
  const [ink, outline, faded, faint, accent] = ["text", "outline", "faded", "faint", "match"].map(
    (name) => themed(`--frame-${name}`),
  );
  context.clearRect(0, 0, view.width, view.height);
  context.font = `12px ${themed("--font")}`;
  context.textBaseline = "middle";
  context.textRendering = "optimizeSpeed"; // no ligatures

  const pixel = (/** @type {number} */ x) =>
    Math.max(0, Math.min(view.width, (x - scene.left) * scale));
  /** @type {(from: number, to: number, y: number, colour: string) => void} */
  const bar = (from, to, y, colour) => {
    context.fillStyle = colour;
    context.fillRect(from, y, Math.max(to - from - 1, 1), ROW - 1);
  };

  /** @type {(node: number, from: number, to: number, y: number) => void} */
  const drawFrame = (node, from, to, y) => {
    const frame = tree.nodes.frame[node];
    const isFaded = frame === OTHER || (matches && !matches[frame]);
    const isAbove = tree.nodes.depth[node] < tree.nodes.depth[scene.zoom];
    context.globalAlpha = isAbove ? 0.3 : 1;
    bar(
      from,
      to,
      y,
      isFaded ? faded : matches && !tree.nodes.base_total ? accent : scene.colour(node),
    );
    context.globalAlpha = 1;
    if (to - from > 24) {
      // A dimmed frame is nearer the page's colour than its own, so it takes the page's text.
      context.fillStyle = isAbove ? outline : isFaded ? faint : ink;
      context.fillText(
        fit(context, tree.name(frame), to - from - 2 * PADDING),
        from + PADDING,
        y + ROW / 2,
      );
    }
    if (
      to - from > 2 &&
      (node === scene.cursor || (frame > OTHER && tree.frameOf(node).name === scene.chosen))
    ) {
      context.strokeStyle = outline;
      context.strokeRect(from + 0.5, y + 0.5, to - from - 2, ROW - 2);
    }
  };

  const last = Math.min(tree.rows.length - 1, Math.floor((view.top + view.height) / ROW));
  for (let depth = Math.max(0, Math.floor(view.top / ROW)); depth <= last; depth++) {
    const row = tree.rows[depth];
    const y = depth * ROW - view.top;
    let [runFrom, runTo] = [0, 0];
    const endRun = () => runTo - runFrom >= 0.5 && bar(runFrom, runTo, y, faded);
    const thinMatches = new Set();
    for (let at = tree.seek(row, scene.left); at < row.length; at++) {
      const node = row[at];
      const from = pixel(tree.left[node]);
      const to = pixel(tree.left[node] + tree.width[node]);
      if (from >= view.width) break;
      if (to - from >= THINNEST) {
        drawFrame(node, Math.round(from), Math.round(to), y);
        continue;
      }
      if (matches?.[tree.nodes.frame[node]]) thinMatches.add(Math.floor(from));
      if (from - runTo > 0.5) {
        endRun();
        runFrom = from;
      }
      runTo = to;
    }
    endRun();
    for (const x of thinMatches) bar(x, x, y, accent);
  }
}
