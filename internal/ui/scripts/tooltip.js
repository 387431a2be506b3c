import { clamp, el } from "./dom.js";

/** @type {HTMLElement | undefined} */
let tooltip;

/**
 * Shows lines beside the pointer, within the window.
 * @param {MouseEvent} event
 * @param {Node[]} lines
 */
export function showTooltip(event, lines) {
  if (!tooltip) {
    tooltip = document.body.appendChild(el("div", "tooltip"));
    tooltip.role = "tooltip";
    window.addEventListener("scroll", hideTooltip, { passive: true });
  }
  tooltip.replaceChildren(...lines);
  tooltip.hidden = false;
  const gap = 14;
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth, offsetHeight } = tooltip;
  const below = event.clientY + gap + offsetHeight <= clientHeight;
  const left = clamp(event.clientX + gap, 4, clientWidth - offsetWidth - 4);
  const top = Math.max(4, below ? event.clientY + gap : event.clientY - gap - offsetHeight);
  tooltip.style.translate = `${left}px ${top}px`;
}

export function hideTooltip() {
  if (tooltip) tooltip.hidden = true;
}

/**
 * Returns an entry of a legend.
 * @param {string} colourClass
 * @param {string} label
 */
export function legendEntry(colourClass, label) {
  return el("span", "entry", el("i", `swatch ${colourClass}`), label);
}
