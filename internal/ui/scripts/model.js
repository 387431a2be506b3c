// The profile that data.go puts in the page.

/**
 * @typedef {{name: string, short: string, pkg: string, library: boolean}} Func
 * @typedef {{func: Func, file: string, line: number}} Frame
 * @typedef {{node: number, value: number, state?: string}} Weight
 * @typedef {[number, number]} Span From and to, in nanoseconds since the request began.
 *
 * @typedef {object} Interval
 * @property {number} start
 * @property {number} end
 * @property {number} node
 * @property {string} state
 * @property {string} source
 * @property {string} [reason]
 * @property {string} [phase]
 * @property {number} [alike]
 * @property {number} [merged]
 *
 * @typedef {{name: string, role: string, id: number, intervals: Interval[]}} Lane
 * @typedef {{name: string, start: number, end: number, span: string}} Phase
 * @typedef {{duration: number, threshold: number, lanes: Lane[], critical: Interval[], phases: Phase[]}} RequestData
 *
 * @typedef {object} ProfileData
 * @property {string} unit
 * @property {string} view
 * @property {string} name
 * @property {string} baseName
 * @property {Func[] | null} funcs
 * @property {[number, number, number][] | null} frames
 * @property {string[]} files
 * @property {number[]} parents
 * @property {number[]} nodes
 * @property {Weight[] | null} samples
 * @property {Weight[] | null} base
 * @property {RequestData | null} request
 *
 * @typedef {object} Sample
 * @property {Frame[]} stack Outermost first.
 * @property {string} state
 * @property {number} value
 * @property {number} base Its weight on the other side of a comparison.
 */

export class Model {
  /** @param {ProfileData} data */
  constructor(data) {
    this.data = data;
    this.unit = data.unit;
    this.request = data.request;
    this.compares = data.base !== null;
    this.states = new Set((data.samples ?? []).map((sample) => sample.state).filter(Boolean));
    this.hasStates = this.request !== null || this.states.size > 0;
    const funcs = data.funcs ?? [];
    /** @type {Frame[]} */
    this.frames = (data.frames ?? []).map(([func, file, line]) => ({ func: funcs[func], file: data.files[file], line }));
  }

  /** @param {number} node */
  stack(node) {
    const stack = [];
    for (; node >= 0; node = this.data.parents[node]) stack.push(this.frames[this.data.nodes[node]]);
    return stack.reverse();
  }

  /**
   * Returns the profile or, for a request, one view of a part of its time.
   * @param {string} view
   * @param {Span | null} range
   * @returns {Sample[]}
   */
  samples(view, range) {
    /** @type {Map<string, Sample>} */
    const samples = new Map();
    const sampleOf = (/** @type {{node: number, state?: string}} */ { node, state = "" }) => {
      const key = node + state;
      let sample = samples.get(key);
      if (!sample) samples.set(key, (sample = { stack: this.stack(node), state, value: 0, base: 0 }));
      return sample;
    };
    for (const weight of this.data.samples ?? []) sampleOf(weight).value += weight.value;
    for (const weight of this.data.base ?? []) sampleOf(weight).base += weight.value;
    const [from, to] = range ?? [0, Infinity];
    for (const interval of this.intervals(view)) {
      const overlap = Math.min(interval.end, to) - Math.max(interval.start, from);
      if (overlap > 0) sampleOf(interval).value += overlap * (1 + (interval.alike ?? 0));
    }
    return [...samples.values()];
  }

  /** @param {string} view */
  intervals(view) {
    if (!this.request) return [];
    if (view !== "all" && view !== "handler") return this.request.critical;
    return this.request.lanes.filter((lane) => view === "all" || lane.role === "handler").flatMap((lane) => lane.intervals);
  }
}

/**
 * Returns "/src/shop/orders.go:88", or as much of it as is known.
 * @param {Frame} frame
 */
export function fullPlace(frame) {
  return frame.file && frame.line ? `${frame.file}:${frame.line}` : frame.file;
}

/**
 * Returns "orders.go:88".
 * @param {Frame} frame
 */
export function shortPlace(frame) {
  return fullPlace(frame).slice(frame.file.lastIndexOf("/") + 1);
}

/**
 * Returns the frames whose function or file holds the text, in any case. A text
 * that none holds is tried as a regular expression.
 * @param {Frame[]} frames
 * @param {string} text
 * @returns {Set<Frame> | null} null if there is nothing to look for.
 */
export function findFrames(frames, text) {
  const wanted = text.trim().toLowerCase();
  if (!wanted) return null;
  const matching = (/** @type {(text: string) => boolean} */ test) =>
    new Set(frames.filter((frame) => test(frame.func.name) || test(frame.func.short) || test(fullPlace(frame))));
  const found = matching((name) => name.toLowerCase().includes(wanted));
  if (found.size > 0) return found;
  try {
    const pattern = new RegExp(text.trim(), "i");
    return matching((name) => pattern.test(name));
  } catch {
    return found; // it is plain text after all
  }
}

/**
 * Adds up values by key, and returns them largest first.
 * @template T, K
 * @param {T[]} items
 * @param {(item: T) => K} keyOf
 * @param {(item: T) => number} valueOf
 * @returns {[K, number][]}
 */
export function tally(items, keyOf, valueOf) {
  /** @type {Map<K, number>} */
  const sums = new Map();
  for (const item of items) {
    const key = keyOf(item);
    sums.set(key, (sums.get(key) ?? 0) + valueOf(item));
  }
  return [...sums].sort((a, b) => b[1] - a[1]);
}
