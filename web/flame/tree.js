// A call tree from the API, laid out for drawing. Nodes are indices into its columns, in preorder.

import { readable } from "../core/names.js";
import { hashOf } from "../core/theme.js";

/** @import { TreeReport } from "../core/reports.js" */
/** @import { Name } from "../core/names.js" */

/** The frame of leaves that stand for what the server left out. Frame 0 is the root. */
export const OTHER = 1;

// An address names a node in the page's URL: a short hash for each name on the way from the root.
const DIGITS = 4;

/** @param {string} name */
function step(name) {
  return (hashOf(name) % 36 ** DIGITS).toString(36).padStart(DIGITS, "0");
}

export class Tree {
  /** @type {Name[]} */
  #names = [];

  /**
   * @param {TreeReport} report is taken over
   * @param {number} baseScale what the values of a baseline are multiplied by
   * @param {{tree: Tree, node: number}} [origin] if the report is the detail of another tree's node
   */
  constructor(report, baseScale, origin) {
    const { depth, total, self, base_total, base_self } = report.nodes;
    const count = depth.length;
    this.report = report;
    this.nodes = report.nodes;
    this.baseScale = baseScale;
    this.isDetail = Boolean(origin);
    /** The address of the node that this tree is complete below. */
    this.anchor = origin ? origin.tree.addressOf(origin.node) : "";
    for (const column of [base_total, base_self])
      column?.forEach((value, node) => (column[node] = value * baseScale));
    if (origin) this.#restoreAncestors(origin.tree, origin.node);

    this.parent = new Int32Array(count);
    const path = [];
    for (let node = 0; node < count; node++) {
      this.parent[node] = node ? path[depth[node] - 1] : -1;
      path[depth[node]] = node;
    }

    /** The first node after each one's descendants. */
    this.end = new Int32Array(count);
    /** In a comparison both sides count, so that what is gone still shows. */
    this.width = new Float64Array(count);
    for (let node = count - 1; node >= 0; node--) {
      const own = Math.abs(self[node]) + Math.abs(base_self?.[node] ?? 0); // values may be negative
      const all = Math.abs(total[node]) + Math.abs(base_total?.[node] ?? 0);
      this.width[node] = Math.max(all, own + this.width[node]);
      this.end[node] = Math.max(this.end[node], node + 1);
      if (!node) break;
      this.width[this.parent[node]] += this.width[node];
      this.end[this.parent[node]] = Math.max(this.end[this.parent[node]], this.end[node]);
    }

    this.left = new Float64Array(count);
    /** The nodes of each depth, from left to right. */
    this.rows = [[0]];
    for (let row = this.#place([0]); row.length; row = this.#place(row)) this.rows.push(row);
  }

  /**
   * In a detail, the path to its node holds only what passes through that node.
   * @param {Tree} whole
   * @param {number} node
   */
  #restoreAncestors(whole, node) {
    this.report.whole = whole.report.whole;
    for (let at = whole.parent[node]; at >= 0; at = whole.parent[at]) {
      for (const name of /** @type {const} */ (["self", "total", "base_self", "base_total"])) {
        const [mine, theirs] = [this.nodes[name], whole.nodes[name]];
        if (mine && theirs) mine[whole.nodes.depth[at]] = theirs[at];
      }
    }
  }

  /** @param {number[]} parents */
  #place(parents) {
    const row = [];
    for (const parent of parents) {
      let left = this.left[parent];
      for (const child of this.children(parent)) {
        this.left[child] = left;
        left += this.width[child];
        row.push(child);
      }
    }
    return row;
  }

  /**
   * The heaviest first.
   * @param {number} node
   */
  children(node) {
    const children = [];
    for (let child = node + 1; child < this.end[node]; child = this.end[child])
      children.push(child);
    const rank = (/** @type {number} */ child) => (this.isOther(child) ? -1 : this.width[child]);
    return children.sort((a, b) => rank(b) - rank(a));
  }

  /**
   * The place in a row of the first node that ends after `x`.
   * @param {number[]} row
   * @param {number} x
   */
  seek(row, x) {
    let [low, high] = [0, row.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.left[row[middle]] + this.width[row[middle]] > x) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /**
   * @param {number} depth
   * @param {number} x
   * @returns {number} the node there, or -1
   */
  at(depth, x) {
    const row = this.rows[depth] ?? [];
    const node = row[this.seek(row, x)];
    return node !== undefined && this.left[node] <= x ? node : -1;
  }

  /** @param {number} node */
  deepest(node) {
    return this.nodes.depth.slice(node, this.end[node]).reduce((a, b) => Math.max(a, b));
  }

  /** The width of the narrowest named node. None that the server left out is wider. */
  narrowest() {
    return this.width.reduce((least, width, node) =>
      this.isOther(node) ? least : Math.min(least, width),
    );
  }

  /** @param {number} node */
  isOther(node) {
    return this.nodes.frame[node] === OTHER;
  }

  /**
   * Whether the server left something out below this node.
   * @param {number} node
   * @param {number} [least] counts only what is this share of the node's width
   */
  isPruned(node, least = 0) {
    for (let at = node; at < this.end[node]; at++)
      if (this.isOther(at) && this.width[at] >= least * this.width[node]) return true;
    return false;
  }

  /** @param {number} node */
  frameOf(node) {
    return this.report.frames[this.nodes.frame[node]];
  }

  /** @param {number} frame */
  name(frame) {
    return (this.#names[frame] ??= readable(this.report.frames[frame].name));
  }

  /**
   * The names from below the root to this node.
   * @param {number} node
   */
  pathOf(node) {
    const path = [];
    for (let at = node; at > 0; at = this.parent[at]) path.push(this.frameOf(at).name);
    return path.reverse();
  }

  /** @param {number} node */
  addressOf(node) {
    return this.pathOf(node).map(step).join("");
  }

  /**
   * Goes as far towards an address as this tree allows.
   * @param {string} address
   */
  follow(address) {
    let node = 0;
    for (let at = 0; at < address.length; at += DIGITS) {
      const isNext = (/** @type {number} */ child) =>
        !this.isOther(child) && address.startsWith(step(this.frameOf(child).name), at);
      const next = this.children(node).find(isNext);
      if (next === undefined) return { node, isThere: false };
      node = next;
    }
    return { node, isThere: true };
  }

  /**
   * Which frames match, the weight of the samples under them, and the widest node that does.
   * @param {RegExp} pattern
   */
  search(pattern) {
    const frames = this.report.frames.map(
      (frame, index) => index > OTHER && pattern.test(frame.name),
    );
    let [total, widest] = [0, 0];
    for (let node = 1; node < this.end[0]; node++) {
      if (!frames[this.nodes.frame[node]]) continue;
      total += this.nodes.total[node];
      if (!widest || this.width[node] > this.width[widest]) widest = node;
      node = this.end[node] - 1;
    }
    return { frames, total, widest };
  }
}
