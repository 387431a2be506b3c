// The rows of the timeline, and what is drawn in them.

/** @import { Calls, Interval, Model, Phase, RequestData, Span } from "./model.js" */
import { el } from "./dom.js";
import { shortPlace } from "./model.js";
import { legendEntry } from "./tooltip.js";
import { SOURCE_NAMES, STATE_NAMES, duration, plural } from "./words.js";

/**
 * A stretch of a track.
 * @typedef {object} Piece
 * @property {number} start
 * @property {number} end
 * @property {string} className
 * @property {() => string} label
 * @property {() => Node[]} describe
 *
 * @typedef {object} Track
 * @property {string} name
 * @property {string} kind
 * @property {Piece[]} pieces In order, without overlap.
 */

const MOST_TIP_FRAMES = 12;
const FIRST_PACKED_ROWS = 4;

/** @param {{start: number, end: number}} span */
function spanInWords({ start, end }) {
  return `${duration(end - start)}, from ${duration(start, 4)} to ${duration(end, 4)}`;
}

/**
 * @param {Model} model
 * @param {Interval} interval
 */
function describeInterval(model, interval) {
  const { state, reason, source, phase, alike, merged } = interval;
  const remarks = [
    SOURCE_NAMES[source] ?? source,
    phase && `in the phase ${phase}`,
    alike && `${plural(alike + 1, "goroutine")} alike`,
    merged && `${merged + 1} separate intervals joined, so its place in time is approximate`,
  ];
  const stack = model.stack(interval.node).reverse();
  // The application's frames are kept, however deep the library below them is.
  const own = stack.findIndex((frame) => !frame.func.library);
  const skipped = Math.max(0, own - MOST_TIP_FRAMES / 2);
  const frames = stack.toSpliced(3, skipped).slice(0, MOST_TIP_FRAMES).map((frame) =>
    el("li", frame.func.library ? "faint" : "", `${frame.func.short} `, el("span", "faint", shortPlace(frame))));
  if (skipped > 0) frames.splice(3, 0, el("li", "faint", "…"));
  if (stack.length - skipped > MOST_TIP_FRAMES) frames.push(el("li", "faint", "…"));
  return [
    el("div", "legend", legendEntry(state, (STATE_NAMES[state] ?? state) + (reason ? `: ${reason}` : "")), el("b", "", spanInWords(interval))),
    el("div", "faint", remarks.filter(Boolean).join("; ")),
    el("ol", "stack", ...frames),
  ];
}

/**
 * @param {Model} model
 * @param {string} name
 * @param {string} kind
 * @param {Interval[]} intervals
 * @returns {Track}
 */
function laneTrack(model, name, kind, intervals) {
  const pieces = intervals.map((interval) => ({
    start: interval.start,
    end: interval.end,
    className: interval.state + (interval.merged ? " merged" : ""),
    label: () => {
      const stack = model.stack(interval.node);
      const frame = stack.findLast((frame) => !frame.func.library) ?? stack.at(-1);
      return (interval.alike ? `${interval.alike + 1}× ` : "") + (frame ? `${frame.func.short} ${shortPlace(frame)}` : "");
    },
    describe: () => describeInterval(model, interval),
  }));
  return { name, kind, pieces };
}

/**
 * Packs pieces into as few rows as keep them apart.
 * @param {string} kind
 * @param {Piece[]} all
 */
function packedTracks(kind, all) {
  /** @type {Track[]} */
  const tracks = [];
  for (const piece of all.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    let track = tracks.find(({ pieces }) => pieces[pieces.length - 1].end <= piece.start);
    if (!track) tracks.push((track = { name: tracks.length % FIRST_PACKED_ROWS ? "" : kind, kind, pieces: [] }));
    track.pieces.push(piece);
  }
  return tracks;
}

/**
 * @param {Phase} phase
 * @returns {Piece}
 */
function phasePiece(phase) {
  return {
    start: phase.start,
    end: phase.end,
    className: "phase",
    label: () => phase.name,
    describe: () => [
      el("div", "name", phase.name),
      el("div", "", spanInWords(phase)),
      el("div", "faint", phase.span ? `span ${phase.span}` : "a child context"),
    ],
  };
}

/**
 * @param {Calls} calls
 * @returns {Piece[]}
 */
function callPieces({ kind, target, what, count, spans }) {
  const drawn = spans.length < count ? `, of which ${spans.length} are drawn` : "";
  return spans.map(([start, end]) => ({
    start,
    end,
    className: "call",
    label: () => `${target} ${what}`,
    describe: () => [
      el("div", "name", `${kind} ${target}`),
      el("code", "", what),
      el("div", "", spanInWords({ start, end })),
      el("div", "faint", count > 1 ? `One of ${plural(count, "like call")}${drawn}` : ""),
    ],
  }));
}

/**
 * @param {Interval[]} intervals
 * @returns {Track}
 */
function sourceTrack(intervals) {
  /** @type {{start: number, end: number, source: string}[]} */
  const runs = [];
  for (const { start, end, source } of intervals) {
    const last = runs.at(-1);
    if (last?.source === source) last.end = end;
    else runs.push({ start, end, source });
  }
  const pieces = runs.map((run) => {
    const name = SOURCE_NAMES[run.source] ?? run.source;
    return {
      ...run,
      className: `source-${run.source}`,
      label: () => name,
      describe: () => [el("div", "name", name), el("div", "", spanInWords(run))],
    };
  });
  return { name: "source", kind: "source", pieces };
}

/**
 * Returns the tracks, the most telling first.
 * @param {Model} model
 * @param {RequestData} request
 */
export function tracksOf(model, request) {
  const lanes = request.lanes.map((lane) =>
    laneTrack(model, (lane.name || lane.role) + (lane.id ? ` #${lane.id}` : ""), lane.role, lane.intervals));
  const critical = lanes.length > 1 ? [laneTrack(model, "critical path", "critical", request.critical)] : [];
  const packed = [packedTracks("phases", request.phases.map(phasePiece)), packedTracks("calls", request.calls.flatMap(callPieces))];
  const first = packed.flatMap((tracks) => tracks.splice(0, FIRST_PACKED_ROWS));
  return [sourceTrack(request.critical), ...first, ...critical, ...lanes, ...packed.flat()];
}

/**
 * Returns the pieces within a window. Neighbours narrower than least are
 * gathered, and the longest of them stands for the others.
 * @param {Piece[]} pieces
 * @param {Span} window
 * @param {number} least
 */
export function visiblePieces(pieces, [from, to], least) {
  /** @type {{start: number, end: number, piece: Piece, count: number}[]} */
  const visible = [];
  for (const piece of pieces) {
    if (piece.end < from || piece.start > to) continue;
    const start = Math.max(piece.start, from);
    const end = Math.min(piece.end, to);
    const last = visible.at(-1);
    if (last && end - last.start < least) {
      if (piece.end - piece.start > last.piece.end - last.piece.start) last.piece = piece;
      last.end = end;
      last.count++;
    } else {
      visible.push({ start, end, piece, count: 1 });
    }
  }
  return visible;
}
