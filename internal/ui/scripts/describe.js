/** @import { Model } from "./model.js" */
/** @import { Call } from "./tree.js" */
import { el } from "./dom.js";
import { fullPlace } from "./model.js";
import { legendEntry } from "./tooltip.js";
import { STATE_NAMES, amount, percent, plural, signedAmount } from "./words.js";

const MOST_LINES = 4;
const MOST_FOLDED = 8;

/**
 * Returns what there is to know of a call, as lines for a tooltip or a panel.
 * @param {Model} model
 * @param {Call} call
 */
export function describeCall(model, call) {
  const { lines, states, folded } = call;
  const inWords = (/** @type {number} */ value) => amount(value, model.unit);
  const figures = el("div", "legend", el("b", "", `${inWords(call.value)}, ${percent(call.value, call.path[0].value)}`));
  if (model.compares) {
    const { name, baseName } = model.data;
    figures.append(`in ${name}; ${inWords(call.base)} in ${baseName}:`, el("b", "", signedAmount(call.value - call.base, model.unit)));
  } else {
    for (const [state, value] of states) {
      if (state) figures.append(legendEntry(state, `${STATE_NAMES[state] ?? state}${states.length > 1 ? ` ${inWords(value)}` : ""}`));
    }
  }
  const described = [el("div", "name", call.func?.name ?? "Total"), figures];

  const placed = lines.filter(([frame]) => frame.file);
  for (const [frame, value] of placed.slice(0, MOST_LINES)) {
    described.push(el("div", "", el("code", "id", fullPlace(frame)), el("span", "faint", placed.length > 1 ? ` ${inWords(value)}` : "")));
  }
  if (placed.length > MOST_LINES) described.push(el("div", "faint", `and ${plural(placed.length - MOST_LINES, "more line")}`));
  if (folded.length > 0) {
    const names = folded.slice(0, MOST_FOLDED).map((frame) => frame.func.short);
    described.push(el("div", "faint", `Folded in: ${names.join(" › ")}${folded.length > MOST_FOLDED ? " › …" : ""}`));
  }
  return described;
}

/**
 * Describes calls that are too narrow to draw one by one.
 * @param {Model} model
 * @param {Call[]} calls Widest first.
 */
export function describeCrowd(model, calls) {
  const total = calls.reduce((sum, call) => sum + call.value, 0);
  return [
    el("div", "name", `${plural(calls.length, "narrow function")}, ${amount(total, model.unit)}`),
    ...calls.slice(0, MOST_LINES).map((call) => el("div", "", `${call.func?.short} `, el("span", "faint", amount(call.value, model.unit)))),
    el("div", "faint", "Click to zoom in on the widest. The arrow keys reach the others."),
  ];
}
