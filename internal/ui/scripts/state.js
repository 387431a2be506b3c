// What the reader chose lives in the URL's fragment, so a link shows the same picture.

/** @import { Model, Span } from "./model.js" */
import { clamp } from "./dom.js";

/**
 * @typedef {object} State
 * @property {string} view
 * @property {string} colour
 * @property {boolean} fold
 * @property {boolean} invert
 * @property {string} find
 * @property {string} zoom The address of the focused call.
 * @property {Span | null} range The time that the flame graph covers.
 * @property {Span | null} window The time that the timeline shows.
 */

/**
 * @param {Model} model
 * @returns {State}
 */
function defaultState(model) {
  const colour = model.compares ? "change" : model.request || model.states.size > 1 ? "state" : "package";
  return { view: model.data.view || "critical", colour, fold: true, invert: false, find: "", zoom: "", range: null, window: null };
}

/**
 * @param {Model} model
 * @returns {State}
 */
export function readState(model) {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = defaultState(model);
  const choice = (/** @type {string} */ name, /** @type {string[]} */ options) => options.find((option) => option === given.get(name));
  const span = (/** @type {string} */ name) => {
    const [from, to] = (given.get(name) ?? "").split("-").map((n) => clamp(Number(n), 0, model.request?.duration ?? 0));
    return from < to ? /** @type {Span} */ ([from, to]) : null;
  };
  return {
    view: choice("view", ["critical", "handler", "all"]) ?? state.view,
    colour: choice("colour", ["state", "package"]) ?? state.colour,
    fold: given.get("fold") !== "false",
    invert: given.get("invert") === "true",
    find: given.get("find") ?? "",
    zoom: given.get("zoom") ?? "",
    range: span("range"),
    window: span("window"),
  };
}

/**
 * @param {Model} model
 * @param {State} state
 * @param {boolean} undoable Whether the Back button returns to the state before.
 */
export function writeState(model, state, undoable) {
  /** @type {Record<string, unknown>} */
  const defaults = defaultState(model);
  const changed = new URLSearchParams();
  for (const [name, value] of Object.entries(state)) {
    if (value !== defaults[name]) changed.set(name, Array.isArray(value) ? value.map(Math.round).join("-") : String(value));
  }
  const url = new URL(location.href);
  url.hash = changed.toString();
  if (url.href === location.href) return;
  if (undoable) history.pushState(null, "", url);
  else history.replaceState(null, "", url);
}
