/** @import { Frame, Func, Model, Sample } from "./model.js" */
import { button, byId, el, every } from "./dom.js";
import { fullPlace, shortPlace } from "./model.js";
import { amount, percent, signedAmount } from "./words.js";

const FIRST_FUNCTIONS = 12;
const MORE_FUNCTIONS = 200;

/**
 * @typedef {object} FuncTotal
 * @property {Func} func
 * @property {Frame[]} lines The heaviest first.
 * @property {number} self
 * @property {number} total
 * @property {number} base
 * @property {number} depth Of its deepest call.
 * @property {Sample | null} last The sample counted last, so that recursion counts once.
 *
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: FuncTotal) => number} value
 * @property {boolean} [signed]
 */

/**
 * @param {Frame[]} frames
 * @param {Sample[]} samples
 */
function totalsByFunc(frames, samples) {
  /** @type {FuncTotal[]} */
  const totals = [];
  for (const { func } of frames) totals[func.id] ??= { func, lines: [], self: 0, total: 0, base: 0, depth: 0, last: null };
  const byFrame = new Float64Array(frames.length).fill(-1);
  for (const sample of samples) {
    const { stack, value, base } = sample;
    for (let depth = stack.length - 1; depth >= 0; depth--) {
      const frame = stack[depth];
      byFrame[frame.id] = Math.max(byFrame[frame.id], 0) + value;
      const row = totals[frame.func.id];
      if (row.last === sample) continue;
      row.last = sample;
      row.total += value;
      row.base += base;
      row.depth = Math.max(row.depth, depth);
      if (depth === stack.length - 1) row.self += value;
    }
  }
  const seen = frames.filter((frame) => byFrame[frame.id] >= 0).sort((a, b) => byFrame[b.id] - byFrame[a.id]);
  for (const frame of seen) totals[frame.func.id].lines.push(frame);
  return totals.filter((row) => row.last);
}

/** The sortable table of functions. */
export class FunctionTable {
  /**
   * @param {Model} model
   * @param {(name: string) => void} onFind
   */
  constructor(model, onFind) {
    this.model = model;
    this.onFind = onFind;
    /** @type {Column[]} */
    this.columns = [{ title: "Self", value: (row) => row.self }, { title: "Total", value: (row) => row.total }];
    if (model.compares) {
      this.columns = [
        { title: model.data.name, value: (row) => row.total },
        { title: model.data.baseName, value: (row) => row.base },
        { title: "Change", value: (row) => row.total - row.base, signed: true },
      ];
    }
    /** @type {Column | null} null sorts by name. */
    this.sortedBy = this.columns[this.columns.length - 1];
    this.descending = true;
    this.limit = FIRST_FUNCTIONS;
    /** @type {Sample[]} */
    this.samples = [];
    /** @type {FuncTotal[]} */
    this.totals = [];
    /** @type {Set<Frame> | null} */
    this.found = null;
    this.fold = true;
  }

  /**
   * @param {Sample[]} samples
   * @param {Set<Frame> | null} found
   * @param {boolean} fold
   */
  show(samples, found, fold) {
    if (samples === this.samples && found === this.found && fold === this.fold) return;
    this.fold = fold;
    if (samples !== this.samples) this.totals = totalsByFunc(this.model.frames, samples);
    this.samples = samples;
    this.found = found;
    this.draw();
  }

  draw() {
    const { found, sortedBy } = this;
    const whole = this.samples.reduce((sum, sample) => sum + sample.value, 0);
    const folds = this.fold && this.totals.some((row) => !row.func.library && !row.func.name.startsWith("["));
    const rows = this.totals.filter((row) =>
      found ? row.lines.some((frame) => found.has(frame)) : !folds || !row.func.library || row.self > 0);
    // Of a chain of calls with one total, the application's innermost says the most.
    rows.sort((a, b) =>
      (this.descending ? -1 : 1) * (sortedBy ? sortedBy.value(a) - sortedBy.value(b) : a.func.short < b.func.short ? -1 : 1) ||
      Number(a.func.library) - Number(b.func.library) || b.depth - a.depth);

    const heads = el("tr", "", this.head("Function", null), ...this.columns.map((column) => this.head(column.title, column)));
    const body = el("tbody", "", ...rows.slice(0, this.limit).map((row) => this.row(row, whole)));
    const place = byId("functions");
    place.replaceChildren(el("table", "functions", el("thead", "", heads), body));
    if (rows.length === 0) place.replaceChildren(el("p", "hint", found ? "No function matches the search." : "There are no samples."));
    if (rows.length > this.limit) {
      place.append(el("p", "actions", button("", `Show more (${rows.length - this.limit} left)`, () => {
        const next = this.limit;
        this.limit += MORE_FUNCTIONS;
        this.draw();
        every("#functions td button")[next]?.focus();
      })));
    }
  }

  /**
   * @param {string} title
   * @param {Column | null} column
   */
  head(title, column) {
    const head = el("th", column ? "number" : "", button("plain", title, () => {
      this.descending = column === this.sortedBy ? !this.descending : column !== null;
      this.sortedBy = column;
      this.draw();
      byId("functions").querySelector("th[aria-sort]")?.querySelector("button")?.focus();
    }));
    if (column === this.sortedBy) head.ariaSort = this.descending ? "descending" : "ascending";
    return head;
  }

  /**
   * @param {FuncTotal} row
   * @param {number} whole
   */
  row(row, whole) {
    const name = button("plain func", row.func.short, () => this.onFind(row.func.name));
    name.title = row.func.name;
    const [heaviest] = row.lines;
    const place = el("code", "faint", shortPlace(heaviest));
    place.title = fullPlace(heaviest);
    const { unit, compares } = this.model;
    const cells = this.columns.map((column) => {
      const value = column.value(row);
      if (value === 0) return el("td", "number faint", "–");
      if (column.signed) return el("td", `number ${value > 0 ? "bad" : "good"}`, signedAmount(value, unit));
      return el("td", "number", amount(value, unit), compares ? "" : el("small", "share", percent(value, whole)));
    });
    return el("tr", row.func.library ? "library" : "", el("td", "name", name, " ", place), ...cells);
  }
}
