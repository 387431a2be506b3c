// Zooming and searching in a flame graph. The picture is whole without them.
"use strict";

/**
 * A box, with its place as a share of the root's width.
 * @typedef {{node: Element, rect: Element, label: Element, name: string, start: number, size: number, y: number}} Box
 */

(() => {
  const svg = document.documentElement;
  const control = /** @type {Element} */ (document.getElementById("search"));
  const [left, span, charWidth] = (svg.getAttribute("data-layout") ?? "").split(" ").map(Number);
  /** @type {Box[]} */
  const boxes = [...svg.querySelectorAll("g")].map((node) => ({
    node,
    rect: node.children[1],
    label: node.children[2],
    name: node.getAttribute("data-name") ?? "",
    start: Number(node.getAttribute("data-start")),
    size: Number(node.getAttribute("data-size")),
    y: Number(node.children[1].getAttribute("y")),
  }));

  /** @param {string} name @param {number} width */
  function fit(name, width) {
    const room = Math.floor(width / charWidth);
    if (name.length <= room) return name;
    return room < 3 ? "" : [...name].slice(0, room - 1).join("") + "…";
  }

  /** @param {Box} target */
  function zoom(target) {
    for (const box of boxes) {
      const [outer, inner] = box.y < target.y ? [box, target] : [target, box];
      const middle = inner.start + inner.size / 2;
      const related = middle > outer.start && middle < outer.start + outer.size;
      const x = left + (span * Math.max(box.start - target.start, 0)) / target.size;
      const width = span * Math.min(box.size / target.size, 1);
      box.node.setAttribute("display", related ? "inline" : "none");
      box.node.setAttribute("opacity", outer === target ? "1" : "0.6");
      box.rect.setAttribute("x", x.toFixed(2));
      box.rect.setAttribute("width", width.toFixed(2));
      box.label.setAttribute("x", (x + 3).toFixed(2));
      box.label.textContent = fit(box.name, width - 6);
    }
  }

  /** @param {string} text */
  function search(text) {
    let share = 0;
    let counted = 0; // callers come first, so a match inside another is skipped
    for (const box of boxes) {
      const match = text !== "" && box !== boxes[0] && box.name.toLowerCase().includes(text.toLowerCase());
      box.rect.setAttribute("fill-opacity", match || text === "" ? "1" : "0.2");
      if (match && box.start + box.size / 2 > counted) {
        share += box.size;
        counted = box.start + box.size;
      }
    }
    control.textContent = text === "" ? "Search" : `${(100 * share).toFixed(1)}% match`;
  }

  /** @param {Element} element @param {() => void} action */
  function onPress(element, action) {
    element.setAttribute("tabindex", "0");
    element.addEventListener("click", action);
    element.addEventListener("keydown", (event) => event instanceof KeyboardEvent && event.key === "Enter" && action());
  }

  if (boxes.length === 0) return;
  onPress(control, () => search(prompt("Highlight the functions whose names hold:") ?? ""));
  for (const box of boxes) onPress(box.node, () => zoom(box));
  control.textContent = "Search";
  svg.setAttribute("cursor", "pointer");
})();
