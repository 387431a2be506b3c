/** @import { Spot } from "./dom.js" */
import { el, followDrag, onWidthChange, svgEl } from "./dom.js";
import { tally } from "./model.js";
import { hideTooltip, legendEntry, showTooltip } from "./tooltip.js";
import { duration } from "./words.js";

/**
 * @typedef {object} Point
 * @property {string} id
 * @property {string} name
 * @property {number} start Unix milliseconds.
 * @property {number} duration Nanoseconds.
 * @property {string} cause
 * @property {boolean} done
 */

const PLOT = { height: 190, left: 52, right: 8, top: 8, bottom: 22 };
const COLOURED_CAUSES = 6;
const CLOCK_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400].map((s) => s * 1000);

/**
 * Maps values from one range to another, and back.
 * @param {number} from
 * @param {number} to
 * @param {number} start
 * @param {number} end
 */
function linear(from, to, start, end) {
  const slope = (end - start) / (to - from);
  return {
    from,
    to,
    pixel: (/** @type {number} */ value) => start + (value - from) * slope,
    value: (/** @type {number} */ pixel) => from + (pixel - start) / slope,
  };
}

/** Slow requests by start and, on a log scale, by duration. */
export class Scatter {
  /**
   * @param {HTMLElement} element
   * @param {Point[]} points
   */
  constructor(element, points) {
    this.element = element;
    this.points = points;
    this.causes = tally(points.filter((point) => point.cause), (point) => point.cause, () => 1).slice(0, COLOURED_CAUSES);
    this.draw();
    onWidthChange(element, () => this.draw());
  }

  draw() {
    const width = this.element.clientWidth;
    const starts = this.points.map((point) => point.start);
    const logs = this.points.map((point) => Math.log10(Math.max(point.duration, 1)));
    const margin = Math.max((Math.max(...starts) - Math.min(...starts)) * 0.03, 1000);
    const x = linear(Math.min(...starts) - margin, Math.max(...starts) + margin, PLOT.left, width - PLOT.right);
    const y = linear(Math.min(...logs) - 0.2, Math.max(...logs) + 0.2, PLOT.height - PLOT.bottom, PLOT.top);

    const brush = svgEl("rect", { class: "brush" });
    const dots = this.points.map((point, i) => this.dot(point, x.pixel(point.start), y.pixel(logs[i])));
    const plot = svgEl("svg", { width, height: PLOT.height, "aria-label": "Slow requests by start and duration" },
      ...durationAxis(y, width), ...clockAxis(x, width), brush, ...dots.reverse());
    plot.addEventListener("dragstart", (event) => event.preventDefault());
    plot.addEventListener("pointerdown", (event) => followDrag(event, plot, {
      move: (from, to) => {
        // The list has a least duration but no greatest, so the brush reaches the top.
        const box = { x: Math.min(from.x, to.x), y: 0, width: Math.abs(to.x - from.x), height: brushFloor(from, to) };
        for (const [name, value] of Object.entries(box)) brush.setAttribute(name, String(value));
      },
      drop: (from, to) => {
        const floor = brushFloor(from, to);
        narrowList(x.value(Math.min(from.x, to.x)), x.value(Math.max(from.x, to.x)), floor < PLOT.height - PLOT.bottom ? 10 ** y.value(floor) : 0);
      },
      cancel: () => brush.removeAttribute("width"),
    }));
    const legend = this.causes.map(([cause, count], i) => legendEntry(`cause-${i}`, `${count}× ${cause}`));
    const others = this.causes.reduce((left, [, count]) => left - count, this.points.length);
    if (others > 0) legend.push(legendEntry("cause-other", `${others}× other causes`));
    this.element.replaceChildren(plot, el("div", "legend causes", ...legend));
  }

  /**
   * @param {Point} point
   * @param {number} cx
   * @param {number} cy
   */
  dot(point, cx, cy) {
    const rank = this.causes.findIndex(([cause]) => cause === point.cause);
    const circle = svgEl("circle", { cx, cy, r: 5, class: `${rank < 0 ? "cause-other" : `cause-${rank}`}${point.done ? "" : " open"}` });
    const href = (this.element.dataset.link ?? "").replace("requests/ID", `requests/${encodeURIComponent(point.id)}`);
    // The list below has the same links, for the keyboard.
    const link = svgEl("a", { href, tabindex: -1 }, circle);
    link.addEventListener("mousemove", (event) => showTooltip(event, [
      el("div", "name", point.name),
      el("div", "", el("b", "", duration(point.duration)), point.done ? "" : ", unfinished", ` at ${clockText(point.start, true)} UTC`),
      el("div", "faint", point.cause),
    ]));
    link.addEventListener("mouseleave", hideTooltip);
    return link;
  }
}

/**
 * Returns the brush's lower edge. A level drag picks a time and any duration.
 * @param {Spot} from
 * @param {Spot} to
 */
function brushFloor(from, to) {
  const bottom = PLOT.height - PLOT.bottom;
  return Math.abs(to.y - from.y) < 20 ? bottom : Math.min(Math.max(from.y, to.y), bottom);
}

/**
 * @param {number} from Unix milliseconds.
 * @param {number} to
 * @param {number} least Nanoseconds, or 0.
 */
function narrowList(from, to, least) {
  const url = new URL(location.href);
  url.searchParams.set("from", new Date(from).toISOString());
  url.searchParams.set("to", new Date(to + 1).toISOString());
  if (least) url.searchParams.set("min", `${Math.floor(least / 1e6)}ms`);
  url.searchParams.delete("cursor");
  location.assign(url);
}

/**
 * @param {number} ms
 * @param {boolean} seconds
 */
function clockText(ms, seconds) {
  return new Date(ms).toISOString().slice(11, seconds ? 19 : 16);
}

/**
 * @param {ReturnType<typeof linear>} y Of the logarithm of a duration.
 * @param {number} width
 */
function durationAxis(y, width) {
  const decades = y.to - y.from;
  const marks = [];
  for (let power = Math.floor(y.from); power <= y.to; power++) {
    for (const n of decades > 2.5 ? [1] : decades > 1 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7]) {
      const log = power + Math.log10(n);
      if (log < y.from || log > y.to) continue;
      const at = Math.round(y.pixel(log)) + 0.5;
      marks.push(
        svgEl("line", { x1: PLOT.left, x2: width - PLOT.right, y1: at, y2: at }),
        svgEl("text", { x: PLOT.left - 6, y: at + 4, "text-anchor": "end" }, duration(n * 10 ** power)));
    }
  }
  return marks;
}

/**
 * @param {ReturnType<typeof linear>} x
 * @param {number} width
 */
function clockAxis(x, width) {
  const day = 86400e3;
  const rough = ((x.to - x.from) * 110) / Math.max(width, 110);
  const step = CLOCK_STEPS.find((step) => step >= rough) ?? Math.ceil(rough / day) * day;
  const marks = [];
  for (let time = Math.ceil(x.from / step) * step; time < x.to; time += step) {
    const at = Math.round(x.pixel(time)) + 0.5;
    const label = time % day === 0 ? new Date(time).toISOString().slice(0, 10) : clockText(time, step < 60e3);
    marks.push(svgEl("line", { x1: at, x2: at, y1: PLOT.top, y2: PLOT.height - PLOT.bottom }));
    if (at < width - 30) marks.push(svgEl("text", { x: at, y: PLOT.height - 6, "text-anchor": "middle" }, label));
  }
  return marks;
}
