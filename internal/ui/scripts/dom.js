/**
 * Makes an element. Strings become text nodes, so a name can never become markup.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} [className]
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function el(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * Makes an SVG element.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function svgEl(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @param {string} className
 * @param {string} label
 * @param {() => void} action
 */
export function button(className, label, action) {
  const element = el("button", className, label);
  element.addEventListener("click", action);
  return element;
}

/**
 * Returns an element that the page's template always has.
 * @param {string} id
 */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
export function every(selector) {
  return [...document.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
}

/**
 * Calls redraw whenever the element's width changes.
 * @param {HTMLElement} element
 * @param {() => void} redraw
 */
export function onWidthChange(element, redraw) {
  let width = element.clientWidth;
  new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    requestAnimationFrame(redraw);
  }).observe(element);
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}

/** @typedef {{x: number, y: number}} Spot A place within an element, in pixels. */

const DRAG_PIXELS = 5;

/**
 * Follows a pointer that went down in an element, and tells a drag from a click.
 * @param {PointerEvent} down
 * @param {Element} element
 * @param {{
 *   move: (from: Spot, to: Spot) => void,
 *   drop: (from: Spot, to: Spot) => void,
 *   click?: () => void,
 *   cancel: () => void,
 * }} on
 */
export function followDrag(down, element, on) {
  if (down.button !== 0) return;
  const spot = (/** @type {PointerEvent} */ event) => {
    const box = element.getBoundingClientRect();
    return { x: clamp(event.clientX - box.left, 0, box.width), y: clamp(event.clientY - box.top, 0, box.height) };
  };
  const from = spot(down);
  const listening = new AbortController();
  const { signal } = listening;
  let dragging = false;
  window.addEventListener("pointermove", (event) => {
    const to = spot(event);
    dragging ||= Math.hypot(to.x - from.x, to.y - from.y) >= DRAG_PIXELS;
    if (dragging) on.move(from, to);
  }, { signal });
  window.addEventListener("pointerup", (event) => {
    listening.abort();
    if (dragging) on.drop(from, spot(event));
    else on.click?.();
  }, { signal });
  window.addEventListener("pointercancel", () => {
    listening.abort();
    on.cancel();
  }, { signal });
}
