// The profile that data.go puts in the page.

/**
 * @typedef {{id: number, name: string, short: string, pkg: string, library: boolean}} Func
 * @typedef {{id: number, func: Func, file: string, line: number}} Frame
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
 * @typedef {{kind: string, target: string, what: string, count: number, spans: Span[]}} Calls Like calls.
 * @typedef {{duration: number, threshold: number, lanes: Lane[], critical: Interval[], phases: Phase[], calls: Calls[]}} RequestData
 *
 * @typedef {object} ProfileData
 * @property {string} unit
 * @property {string} view
 * @property {string} name
 * @property {string} baseName
 * @property {Omit<Func, "id">[] | null} funcs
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
    // The ids let the loops over every frame of every stack use arrays, not maps.
    const funcs = (data.funcs ?? []).map(({ name, short, pkg, library }, id) => ({ id, name, short, pkg, library }));
    /** @type {Frame[]} */
    this.frames = (data.frames ?? []).map(([func, file, line], id) => ({ id, func: funcs[func], file: data.files[file], line }));
  }

  /** @param {number} node */
  stack(node) {
    const { parents, nodes } = this.data;
    let depth = 0;
    for (let at = node; at >= 0; at = parents[at]) depth++;
    /** @type {Frame[]} */
    const stack = new Array(depth);
    for (let at = node; at >= 0; at = parents[at]) stack[--depth] = this.frames[nodes[at]];
    return stack;
  }

  /**
   * Returns the profile or, for a request, one view of a part of its time.
   * @param {string} view
   * @param {Span | null} range
   * @returns {Sample[]}
   */
  samples(view, range) {
    if (!this.request) {
      return [
        ...(this.data.samples ?? []).map(({ node, state = "", value }) => ({ stack: this.stack(node), state, value, base: 0 })),
        ...(this.data.base ?? []).map(({ node, state = "", value }) => ({ stack: this.stack(node), state, value: 0, base: value })),
      ];
    }
    const { lanes, critical } = this.request;
    const intervals = view === "critical" ? critical : lanes.filter((lane) => view === "all" || lane.role === "handler").flatMap((lane) => lane.intervals);
    const [from, to] = range ?? [0, Infinity];
    /** @type {Map<string, Sample>} */
    const samples = new Map();
    for (const { start, end, node, state, alike = 0 } of intervals) {
      const overlap = Math.min(end, to) - Math.max(start, from);
      if (overlap <= 0) continue;
      let sample = samples.get(node + state);
      if (!sample) samples.set(node + state, (sample = { stack: this.stack(node), state, value: 0, base: 0 }));
      sample.value += overlap * (1 + alike);
    }
    return [...samples.values()];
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
 * that none holds is tried as a regular expression, and one in double quotes
 * is a function's whole name.
 * @param {Frame[]} frames
 * @param {string} text
 * @returns {Set<Frame> | null} null if there is nothing to look for.
 */
export function findFrames(frames, text) {
  const wanted = text.trim().toLowerCase();
  if (!wanted) return null;
  const whole = /^"(.*)"$/s.exec(text.trim())?.[1];
  if (whole) {
    const named = frames.filter(({ func }) => func.name === whole);
    return new Set(named.length > 0 ? named : frames.filter(({ func }) => func.short === whole));
  }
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
 * Adds up values by key, and returns those above zero, largest first.
 * @template T, K
 * @param {T[]} items
 * @param {(item: T) => K} keyOf
 * @param {(item: T) => number} valueOf
 * @returns {[K, number][]}
 */
export function tally(items, keyOf, valueOf) {
  /** @type {Map<K, number>} */
  const sums = new Map();
  // Most items have their neighbour's key, so a run of them costs one look-up.
  for (let i = 0; i < items.length; ) {
    const key = keyOf(items[i]);
    let sum = valueOf(items[i++]);
    while (i < items.length && keyOf(items[i]) === key) sum += valueOf(items[i++]);
    if (sum > 0) sums.set(key, (sums.get(key) ?? 0) + sum);
  }
  return [...sums].sort((a, b) => b[1] - a[1]);
}
