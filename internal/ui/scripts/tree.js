/** @import { Frame, Func, Sample } from "./model.js" */
import { tally } from "./model.js";
import { hashText } from "./words.js";

/**
 * A sample as the tree shows it.
 * @typedef {object} Row
 * @property {Sample} sample
 * @property {Frame[]} frames From the tree's root outwards.
 * @property {number[] | null} shown Which frames have a box; null for all.
 */

/**
 * A function, reached by one path. Its children are worked out only when asked
 * for, so the cost of a drawing depends on what is visible.
 */
export class Call {
  /**
   * @param {Call | null} parent
   * @param {Func | null} func null at the root.
   * @param {number} depth The root is at -1.
   */
  constructor(parent, func, depth) {
    this.parent = parent;
    this.func = func;
    this.depth = depth;
    /** @type {Row[]} */
    this.rows = [];
    this.value = 0;
    this.base = 0;
  }

  /** @type {Call[] | undefined} */
  #children;
  /** @type {[Frame, number][] | undefined} */
  #lines;
  /** @type {[string, number][] | undefined} */
  #states;

  /** @param {Row} row */
  add(row) {
    this.rows.push(row);
    this.value += row.sample.value;
    this.base += row.sample.base;
  }

  /** The children that have any width, widest first. */
  get children() {
    if (this.#children) return this.#children;
    /** @type {Map<Func, Call>} */
    const children = new Map();
    /** @type {Call | undefined} */
    let child;
    for (const row of this.rows) {
      const place = placeIn(row, this.depth + 1);
      if (place >= row.frames.length) continue;
      const { func } = row.frames[place];
      if (child?.func !== func) child = children.get(func);
      if (!child) children.set(func, (child = new Call(this, func, this.depth + 1)));
      child.add(row);
    }
    this.#children = [...children.values()].filter((child) => child.value > 0).sort((a, b) => b.value - a.value);
    return this.#children;
  }

  /** Its time by line, the most first. */
  get lines() {
    return (this.#lines ??= this.func ? tally(this.rows, (row) => row.frames[placeIn(row, this.depth)], weightOf) : []);
  }

  /** Its time by state, the most first. */
  get states() {
    return (this.#states ??= tally(this.rows, (row) => row.sample.state, weightOf));
  }

  /** The longest run of frames that is folded into it. */
  get folded() {
    /** @type {Frame[]} */
    let folded = [];
    for (const row of this.func?.library ? this.rows : []) {
      const from = placeIn(row, this.depth) + 1;
      const to = placeIn(row, this.depth + 1);
      if (to - from > folded.length && row.sample.value > 0) folded = row.frames.slice(from, to);
    }
    return folded;
  }

  /**
   * Reports whether one of the frames is in this box or, with beyond, further out.
   * @param {Set<Frame>} frames
   * @param {boolean} beyond
   */
  holds(frames, beyond) {
    return this.func !== null && this.rows.some((row) => {
      const end = beyond ? row.frames.length : placeIn(row, this.depth + 1);
      for (let i = placeIn(row, this.depth); i < end; i++) {
        if (row.sample.value > 0 && frames.has(row.frames[i])) return true;
      }
      return false;
    });
  }

  /** The calls from the root to this one. */
  get path() {
    const path = [];
    for (let call = /** @type {Call | null} */ (this); call; call = call.parent) path.push(call);
    return path.reverse();
  }

  /** A name for the URL, which still holds when a refresh brings more samples. */
  get address() {
    return this.path.slice(1).map(stepName).join(".");
  }

  /**
   * Follows an address from the root, as far as it leads.
   * @param {string} address
   */
  follow(address) {
    /** @type {Call} */
    let call = this;
    for (const step of address.split(".")) {
      const next = call.children.find((child) => stepName(child) === step);
      if (!next) break;
      call = next;
    }
    return call;
  }
}

/** @param {Row} row */
function weightOf(row) {
  return row.sample.value;
}

/** @param {Call} call */
function stepName(call) {
  return hashText(call.func?.name ?? "").toString(36);
}

/**
 * Returns the index of the frame that a row shows at a depth, or past its last.
 * @param {Row} row
 * @param {number} depth
 */
function placeIn(row, depth) {
  if (!row.shown) return depth;
  return depth < row.shown.length ? row.shown[depth] : row.frames.length;
}

/**
 * Picks the frames that keep a box when libraries are folded: the application's,
 * the first of each run of library frames, and both ends of the innermost run,
 * which say what was called and where that waited.
 * @param {Frame[]} frames
 * @param {boolean} inverted
 */
function foldLibraries(frames, inverted) {
  const firstOwn = frames.findIndex((frame) => !frame.func.library);
  // With no frame of the application's, nothing would be left.
  if (firstOwn < 0 || !frames.some((frame) => frame.func.library)) return null;
  // runtime.selectgo says less than the function that selects.
  const otherEnd = inverted ? firstOwn - 1 : frames.findLastIndex((frame) => frame.func.pkg !== "runtime");
  const shown = [];
  for (let i = 0; i < frames.length; i++) {
    if (i === 0 || i === otherEnd || !frames[i].func.library || !frames[i - 1].func.library) shown.push(i);
  }
  return shown;
}

/**
 * @param {Sample[]} samples
 * @param {{invert: boolean, fold: boolean}} options
 */
export function buildTree(samples, { invert, fold }) {
  const root = new Call(null, null, -1);
  for (const sample of samples) {
    const frames = invert ? sample.stack.toReversed() : sample.stack;
    root.add({ sample, frames, shown: fold ? foldLibraries(frames, invert) : null });
  }
  return root;
}
