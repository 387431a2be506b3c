/** @import { Frame, Func, Model } from "./model.js" */
/** @import { Box } from "./layout.js" */
/** @import { Call } from "./tree.js" */
import { describeCall, describeCrowd } from "./describe.js";
import { byId, clamp, el, onWidthChange } from "./dom.js";
import { layOut } from "./layout.js";
import { shortPlace } from "./model.js";
import { hideTooltip, legendEntry, showTooltip } from "./tooltip.js";
import { STATE_NAMES, amount, hashText, plural, signedAmount } from "./words.js";

const ROW_HEIGHT = 22;
const LETTER_WIDTH = 7;
const LABEL_WIDTH = 30;
const PLACE_WIDTH = 110;
// A line or a state with this share of a call's time is the only one worth a word.
const MOSTLY = 0.995;

/** The flame graph, root at the top. */
export class Flame {
  /**
   * @param {Model} model
   * @param {(call: Call) => void} onZoom
   */
  constructor(model, onZoom) {
    this.model = model;
    this.onZoom = onZoom;
    this.element = byId("flame");
    /** @type {{focus: Call, found: Set<Frame> | null, colour: string} | null} */
    this.shown = null;
    /** @type {Call | null} */
    this.picked = null;
    /** @type {Map<EventTarget | null, Box>} */
    this.boxes = new Map();

    this.element.addEventListener("mousemove", (event) => {
      const box = this.boxes.get(event.target);
      if (!box) hideTooltip();
      else showTooltip(event, box.crowd ? describeCrowd(model, box.calls) : describeCall(model, box.calls[0]));
    });
    this.element.addEventListener("mouseleave", hideTooltip);
    this.element.addEventListener("click", (event) => {
      const box = this.boxes.get(event.target);
      if (box) this.zoom(box.calls[0]);
    });
    this.element.addEventListener("keydown", (event) => this.press(event));
    onWidthChange(this.element, () => this.draw());
  }

  /**
   * @param {Call} focus
   * @param {Set<Frame> | null} found
   * @param {string} colour
   */
  show(focus, found, colour) {
    if (this.shown?.focus !== focus) this.picked = focus.parent ? focus : null;
    this.shown = { focus, found, colour };
    this.draw();
  }

  /** @param {Call} call */
  zoom(call) {
    hideTooltip();
    this.onZoom(call);
    this.pick(call);
  }

  draw() {
    if (!this.shown) return;
    const { focus, found, colour } = this.shown;
    const boxes = focus.value > 0 ? layOut(focus, this.element.clientWidth) : [];
    const fragment = document.createDocumentFragment();
    this.boxes.clear();
    for (const box of boxes) {
      const element = box.crowd ? crowdBox(box) : this.callBox(box, colour);
      if (box.row <= focus.depth) element.classList.add("above");
      if (found) element.classList.add(box.calls.some((call) => call.holds(found, box.crowd)) ? "match" : "other");
      element.style.left = `${box.x}px`;
      element.style.top = `${box.row * ROW_HEIGHT}px`;
      element.style.width = `${Math.max(box.width - 1, 1)}px`;
      this.boxes.set(fragment.appendChild(element), box);
    }
    this.element.replaceChildren(fragment);
    this.element.style.height = `${((boxes.at(-1)?.row ?? -1) + 1) * ROW_HEIGHT}px`;
    byId("flame-legend").replaceChildren(...this.legend(focus, colour));
    this.pick(this.picked);
  }

  /**
   * @param {Box} box
   * @param {string} colour
   */
  callBox(box, colour) {
    const [call] = box.calls;
    const { func } = call;
    const element = el("div", "box");
    if (!func) {
      element.classList.add("root");
    } else if (colour === "change") {
      const change = (call.value - call.base) / Math.max(call.value, call.base);
      element.classList.add(change >= 0 ? "more" : "less");
      element.style.setProperty("--strength", `${Math.round(100 * Math.abs(change))}%`);
    } else if (colour === "state" || func.name.startsWith("[")) {
      element.className += ` ${call.states[0]?.[0] || "unobserved"}`;
    } else {
      element.classList.add("by-package");
      element.style.setProperty("--hue", String(hashText(func.pkg || func.name) % 360));
    }
    if (func?.library) element.classList.add("library");
    if (box.width < LABEL_WIDTH) return element;

    element.classList.add("labelled");
    element.append(el("span", "name", func ? fitName(func, box.width) : "Total"));
    if (box.width < PLACE_WIDTH) return element;
    const { lines, folded } = call;
    if (folded.length > 0) element.append(el("span", "folded", `+${folded.length}`));
    if (func && !func.library && lines[0]?.[0].file) {
      element.append(el("span", "at", shortPlace(lines[0][0]) + (lines[0][1] < call.value * MOSTLY ? " …" : "")));
    }
    const { unit, compares } = this.model;
    element.append(el("span", "value", compares && func ? signedAmount(call.value - call.base, unit) : amount(call.value, unit)));
    return element;
  }

  /**
   * @param {Call} focus
   * @param {string} colour
   */
  legend(focus, colour) {
    const { name, baseName } = this.model.data;
    if (colour === "change") return [legendEntry("more", `more in ${name}`), legendEntry("less", `more in ${baseName}`)];
    if (colour !== "state") return [];
    return focus.states.filter(([state, value]) => state && value >= focus.value * (1 - MOSTLY))
      .map(([state]) => legendEntry(state, STATE_NAMES[state] ?? state));
  }

  /**
   * Marks a call, and describes it below the graph, where its text can be copied.
   * @param {Call | null} call
   */
  pick(call) {
    this.picked = call;
    this.element.querySelector(".picked")?.classList.remove("picked");
    const help = "Click a box to zoom in. Keys: arrows move, Enter zooms, Esc resets, / finds.";
    byId("picked").replaceChildren(...(call ? describeCall(this.model, call) : [el("span", "hint", this.boxes.size ? help : "")]));
    for (const [element, box] of this.boxes) {
      if (call && element instanceof HTMLElement && box.calls.includes(call)) {
        element.classList.add("picked");
        return element;
      }
    }
    return null;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (!this.shown || event.altKey || event.ctrlKey || event.metaKey) return;
    const { focus } = this.shown;
    const at = this.picked ?? focus;
    const siblings = at.depth > focus.depth && at.parent ? at.parent.children : [at];
    const beside = (/** @type {number} */ step) => siblings[clamp(siblings.indexOf(at) + step, 0, siblings.length - 1)];
    /** @type {Record<string, () => Call | null | undefined>} */
    const moves = {
      ArrowUp: () => at.parent,
      ArrowDown: () => focus.path[at.depth + 2] ?? at.children[0],
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
    };
    if (event.key in moves) this.pick(moves[event.key]() ?? at)?.scrollIntoView({ block: "nearest" });
    else if (event.key === "Enter" || event.key === " ") this.zoom(at);
    else if (event.key === "Escape") this.zoom(focus.path[0]);
    else return;
    event.preventDefault();
  }
}

/**
 * Returns a function's name, without its package if both would not fit.
 * @param {Func} func
 * @param {number} width
 */
function fitName({ short, pkg }, width) {
  const dot = short.indexOf(".");
  return short.length * LETTER_WIDTH > width && pkg && dot > 0 ? short.slice(dot + 1) : short;
}

/** @param {Box} box */
function crowdBox(box) {
  const element = el("div", "box crowd");
  if (box.width < PLACE_WIDTH) return element;
  element.classList.add("labelled");
  element.append(el("span", "name", plural(box.calls.length, "narrow function")));
  return element;
}
