/** @import { Model, RequestData, Span } from "./model.js" */
/** @import { Piece, Track } from "./tracks.js" */
import { button, byId, clamp, el, followDrag, onWidthChange } from "./dom.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { tracksOf, visiblePieces } from "./tracks.js";
import { duration, plural, roundStep } from "./words.js";

const FIRST_TRACKS = 18;
const MORE_TRACKS = 100;
const SHORTEST_WINDOW = 1000;
const MARK_PIXELS = 90;

/** A lane per goroutine, over time. */
export class Timeline {
  /**
   * @param {Model} model
   * @param {RequestData} request
   * @param {(change: {range?: Span | null, window?: Span | null}) => void} onChange
   */
  constructor(model, request, onChange) {
    this.request = request;
    this.onChange = onChange;
    this.tracks = tracksOf(model, request);
    this.limit = FIRST_TRACKS;
    /** @type {Span} */
    this.window = [0, request.duration];
    /** @type {Span | null} */
    this.range = null;
    /** @type {Map<EventTarget | null, {piece: Piece, count: number}>} */
    this.drawn = new Map();

    this.element = byId("timeline");
    this.names = el("div", "names");
    this.plot = el("div", "plot");
    this.selection = el("div", "selection");
    this.footer = el("p", "actions");
    this.element.append(this.names, this.plot);
    this.described = el("div", "described");
    this.described.ariaLive = "polite";
    /** @type {Piece | null} The piece that the arrow keys are on. */
    this.picked = null;
    this.element.after(this.described, this.footer);
    this.listen();
  }

  listen() {
    this.plot.addEventListener("mousemove", (event) => {
      const drawn = this.drawn.get(event.target);
      if (!drawn || event.buttons) return hideTooltip();
      const others = drawn.count > 1 ? [el("div", "faint", `The longest of ${drawn.count} here. Zoom in to see each.`)] : [];
      showTooltip(event, [...drawn.piece.describe(), ...others]);
    });
    this.plot.addEventListener("mouseleave", hideTooltip);
    this.plot.addEventListener("pointerdown", (event) => {
      const between = (/** @type {{x: number}} */ a, /** @type {{x: number}} */ b) =>
        a.x === b.x ? null : /** @type {Span} */ ([this.timeAt(Math.min(a.x, b.x)), this.timeAt(Math.max(a.x, b.x))]);
      const piece = this.drawn.get(event.target)?.piece;
      followDrag(event, this.plot, {
        move: (from, to) => this.mark(between(from, to)),
        drop: (from, to) => this.onChange({ range: between(from, to) }),
        click: () => this.onChange({ range: piece && !this.range ? [piece.start, piece.end] : null }),
        cancel: () => this.mark(this.range),
      });
    });
    this.plot.addEventListener("wheel", (event) => {
      // The plain wheel is left to scroll the page. A pinch arrives with ctrlKey.
      if (event.ctrlKey || event.metaKey) {
        this.scale(Math.exp(clamp(event.deltaY, -50, 50) / 100), this.timeAt(event.clientX - this.plot.getBoundingClientRect().left));
      } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        this.pan(event.deltaX / this.plot.clientWidth);
      } else {
        return;
      }
      event.preventDefault();
    }, { passive: false });

    /** @type {Record<string, () => void>} */
    const keys = {
      "+": () => this.zoomIn(),
      "=": () => this.zoomIn(),
      "-": () => this.scale(2),
      "0": () => this.onChange({ range: null, window: null }),
      ArrowLeft: () => this.pan(-0.2),
      ArrowRight: () => this.pan(0.2),
      ArrowDown: () => this.step(1),
      ArrowUp: () => this.step(-1),
      Enter: () => this.onChange({ range: this.picked ? [this.picked.start, this.picked.end] : this.window }),
      Escape: () => {
        this.pick(null);
        this.onChange({ range: null });
      },
    };
    this.element.addEventListener("keydown", (event) => {
      if (!(event.key in keys) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      keys[event.key]();
    });
    byId("zoom-in").addEventListener("click", keys["+"]);
    byId("zoom-out").addEventListener("click", keys["-"]);
    byId("zoom-reset").addEventListener("click", keys["0"]);
    onWidthChange(this.element, () => this.draw());
  }

  get length() {
    return this.window[1] - this.window[0];
  }

  /** @param {number} x */
  timeAt(x) {
    return Math.round(this.window[0] + (x / this.plot.clientWidth) * this.length);
  }

  /** @param {number} by Pieces, in the order in which they are drawn. */
  step(by) {
    const pieces = [...this.drawn.values()].map(({ piece }) => piece);
    this.pick(pieces[clamp(pieces.findIndex((piece) => piece === this.picked) + by, 0, pieces.length - 1)] ?? null);
  }

  /** @param {Piece | null} picked */
  pick(picked) {
    this.picked = picked;
    for (const [element, { piece }] of this.drawn) {
      if (element instanceof Element) element.classList.toggle("picked", piece === picked);
    }
    this.described.replaceChildren(...(picked?.describe() ?? []));
  }

  zoomIn() {
    const { range } = this;
    if (range && range[1] - range[0] < this.length) this.look(range[0], range[1] - range[0]);
    else this.scale(0.5);
  }

  /**
   * @param {number} factor
   * @param {number} [around] The time that stays in its place.
   */
  scale(factor, around = this.window[0] + this.length / 2) {
    this.look(around - (around - this.window[0]) * factor, this.length * factor);
  }

  /** @param {number} share Of the window's length. */
  pan(share) {
    this.look(this.window[0] + share * this.length, this.length);
  }

  /**
   * @param {number} from
   * @param {number} length
   */
  look(from, length) {
    const whole = this.request.duration;
    length = Math.min(Math.max(length, SHORTEST_WINDOW), whole);
    from = clamp(from, 0, whole - length);
    hideTooltip();
    this.onChange({ window: length < whole ? [from, from + length] : null });
  }

  /**
   * @param {Span | null} window
   * @param {Span | null} range
   */
  show(window, range) {
    const next = window ?? /** @type {Span} */ ([0, this.request.duration]);
    const moved = next[0] !== this.window[0] || next[1] !== this.window[1];
    this.window = next;
    this.range = range;
    if (moved || !this.plot.firstChild) this.draw();
    else this.mark(range);
  }

  /**
   * @param {HTMLElement} element
   * @param {number} start
   * @param {number} [end]
   */
  place(element, start, end) {
    element.style.left = `${(100 * (start - this.window[0])) / this.length}%`;
    if (end !== undefined) element.style.width = `${(100 * (end - start)) / this.length}%`;
    return element;
  }

  /** @param {Span | null} range */
  mark(range) {
    this.selection.hidden = !range;
    if (!range) return;
    const [from, to] = range.map((time) => clamp(time, this.window[0], this.window[1]));
    this.place(this.selection, from, to).replaceChildren(el("span", "", duration(range[1] - range[0])));
  }

  draw() {
    const tracks = this.tracks.slice(0, this.limit);
    this.names.replaceChildren(el("div", "axis"), ...tracks.map((track) => {
      const name = el("div", `track ${track.kind}`, track.name);
      name.title = track.name && `${track.name} (${track.kind})`;
      return name;
    }));
    this.drawn.clear();
    const width = this.plot.clientWidth;
    this.plot.replaceChildren(this.axis(width),
      // A narrow window has no room beside the tracks, and shows these names above them.
      ...tracks.flatMap((track) => [el("div", "above", track.name), this.track(track, width)]), this.selection);
    this.pick(null);
    const { threshold } = this.request;
    if (threshold > this.window[0] && threshold < this.window[1]) {
      this.plot.append(this.place(el("div", "threshold", el("span", "", "slow from here")), threshold));
    }
    this.mark(this.range);

    const left = this.tracks.length - tracks.length;
    this.footer.hidden = left === 0;
    this.footer.replaceChildren(button("", `Show more (${plural(left, "lane")} left)`, () => {
      this.limit += MORE_TRACKS;
      this.draw();
      this.element.focus({ preventScroll: true });
    }));
  }

  /** @param {number} width */
  axis(width) {
    const [from, to] = this.window;
    const step = roundStep((this.length * MARK_PIXELS) / Math.max(width, MARK_PIXELS));
    const figures = Math.max(3, Math.ceil(Math.log10(to / step)) + 1);
    const axis = el("div", "axis");
    for (let at = Math.ceil(from / step) * step; at < to - step / 2; at += step) {
      axis.append(this.place(el("span", "", duration(at, figures)), at));
    }
    return axis;
  }

  /**
   * @param {Track} track
   * @param {number} width
   */
  track(track, width) {
    const row = el("div", `track ${track.kind}`);
    const pixel = this.length / width;
    for (const { start, end, piece, count } of visiblePieces(track.pieces, this.window, 3 * pixel)) {
      const pixels = (end - start) / pixel;
      const element = el("div", `piece ${piece.className}${pixels >= 4 ? " wide" : ""}`, pixels >= 40 ? piece.label() : "");
      this.drawn.set(row.appendChild(this.place(element, start, end)), { piece, count });
    }
    return row;
  }
}
