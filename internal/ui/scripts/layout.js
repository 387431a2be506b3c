/** @import { Call } from "./tree.js" */

/**
 * A rectangle of the flame graph: one call, or several too narrow to tell apart.
 * @typedef {object} Box
 * @property {Call[]} calls
 * @property {boolean} crowd
 * @property {number} x
 * @property {number} width
 * @property {number} row
 */

const LEAST_WIDTH = 3;

// More elements than this make zooming stutter, and could not be read anyway.
const MOST_BOXES = 1000;

/**
 * Places the focused call at full width, below its ancestors.
 * @param {Call} focus
 * @param {number} width
 * @returns {Box[]}
 */
export function layOut(focus, width) {
  for (let least = LEAST_WIDTH; ; least *= 1.5) {
    const boxes = placeBoxes(focus, width, least, least < width / 4 ? MOST_BOXES : Infinity);
    if (boxes) return boxes;
  }
}

/**
 * @param {Call} focus
 * @param {number} width
 * @param {number} least The width below which calls are shown as a crowd.
 * @param {number} most
 * @returns {Box[] | null} null if that takes too many boxes.
 */
function placeBoxes(focus, width, least, most) {
  const scale = width / focus.value;
  /** @type {Box[]} */
  const boxes = focus.path.map((call, row) => ({ calls: [call], crowd: false, x: 0, width, row }));
  const first = boxes.length - 1;
  for (let i = first; i < boxes.length; i++) {
    if (boxes.length - first > most) return null;
    if (boxes[i].crowd) continue;
    const { children } = boxes[i].calls[0];
    const row = boxes[i].row + 1;
    let x = boxes[i].x;
    let wide = 0;
    for (; wide < children.length && children[wide].value * scale >= least; wide++) {
      const width = children[wide].value * scale;
      boxes.push({ calls: [children[wide]], crowd: false, x, width, row });
      x += width;
    }
    const rest = children.slice(wide);
    const restWidth = scale * rest.reduce((sum, call) => sum + call.value, 0);
    if (restWidth >= 1) boxes.push({ calls: rest, crowd: true, x, width: restWidth, row });
  }
  return boxes;
}
