/** @import { Frame, ProfileData, Sample } from "./model.js" */
/** @import { State } from "./state.js" */
import { button, byId, every } from "./dom.js";
import { Flame } from "./flame.js";
import { FunctionTable } from "./functions.js";
import { Model, findFrames } from "./model.js";
import { readState, writeState } from "./state.js";
import { Timeline } from "./timeline.js";
import { buildTree } from "./tree.js";
import { amount, duration, percent } from "./words.js";

/**
 * Returns a function that recomputes a value only when its inputs change.
 * @template T
 * @returns {(inputs: unknown[], compute: () => T) => T}
 */
function remembered() {
  /** @type {{inputs: unknown[], value: T} | undefined} */
  let last;
  return (inputs, compute) => {
    if (!last || inputs.some((input, i) => input !== last?.inputs[i])) last = { inputs, value: compute() };
    return last.value;
  };
}

/** Keeps the flame graph, the timeline, the table and the URL in step. */
export class ProfilePage {
  /** @type {ReturnType<typeof remembered<Sample[]>>} */
  #samples = remembered();
  /** @type {ReturnType<typeof remembered<ReturnType<typeof buildTree>>>} */
  #tree = remembered();
  /** @type {ReturnType<typeof remembered<Set<Frame> | null>>} */
  #found = remembered();
  /** Whether the last change was a letter of a search. */
  #typing = false;

  /** @param {ProfileData} data */
  constructor(data) {
    const model = (this.model = new Model(data));
    this.state = readState(model);
    this.search = /** @type {HTMLInputElement} */ (byId("find"));
    this.flame = new Flame(model, (call) => this.change({ zoom: call.address }));
    this.table = new FunctionTable(model, (name) => this.reveal(name));
    this.timeline = model.request && new Timeline(model, model.request, (change) => this.changeTime(change));
    this.listen();
    this.draw();
  }

  listen() {
    for (const control of every("button[data-set]")) {
      const name = control.dataset.set ?? "";
      control.addEventListener("click", () => this.change({ [name]: control.getAttribute("value") }));
      if (control.getAttribute("value") === "state") control.hidden = !this.model.hasStates;
    }
    for (const control of every("button[data-toggle]")) {
      const name = /** @type {"fold" | "invert"} */ (control.dataset.toggle);
      control.addEventListener("click", () => this.change({ [name]: !this.state[name], zoom: "" }));
    }
    for (const line of every("[data-find]")) {
      line.addEventListener("click", () => {
        if (getSelection()?.isCollapsed) this.reveal(line.dataset.find ?? ""); // else the reader is copying it
      });
      line.addEventListener("keydown", (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        this.reveal(line.dataset.find ?? "");
      });
    }
    // Back undoes a search as a whole, not letter by letter.
    this.search.addEventListener("input", () => {
      this.change({ find: this.search.value }, !this.#typing);
      this.#typing = true;
    });
    this.search.addEventListener("change", () => (this.#typing = false));
    window.addEventListener("popstate", () => {
      this.#typing = false;
      this.state = readState(this.model);
      this.draw();
    });
  }

  /**
   * @param {Partial<State>} change
   * @param {boolean} [undoable]
   */
  change(change, undoable = true) {
    this.#typing = false;
    this.state = { ...this.state, ...change };
    this.draw();
    writeState(this.model, this.state, undoable);
  }

  /**
   * Applies a change made on the timeline, which stays under the pointer though
   * the flame graph above it changes height.
   * @param {Partial<State>} change
   */
  changeTime(change) {
    const top = () => byId("timeline").getBoundingClientRect().top;
    const before = top();
    this.change(change, "range" in change);
    window.scrollBy(0, top() - before);
  }

  /** @param {string} name Of a function to show in the flame graph. */
  reveal(name) {
    this.change({ find: `"${name}"`, zoom: "" });
    byId("flame").focus({ preventScroll: true });
    (byId("flame").querySelector(".match") ?? byId("flame")).scrollIntoView({ block: "center" });
  }

  draw() {
    const { model, state } = this;
    const samples = this.#samples([state.view, String(state.range)], () => model.samples(state.view, state.range));
    const root = this.#tree([samples, state.fold, state.invert], () => buildTree(samples, state));
    const found = this.#found([state.find], () => findFrames(model.frames, state.find));
    const focus = root.follow(state.zoom);
    this.flame.show(focus, found, state.colour);
    this.table.show(samples, found, state.fold);
    this.timeline?.show(state.window, state.range);
    this.drawControls();

    const scope = [];
    // A chip goes when it is pressed, so it hands the keyboard on.
    const chip = (/** @type {string} */ label, /** @type {Partial<State>} */ change) => button("chip", label, () => {
      this.change(change);
      byId("flame").focus({ preventScroll: true });
    });
    if (state.range) {
      const [from, to] = state.range;
      scope.push(chip(`${duration(from, 4)} to ${duration(to, 4)} ×`, { range: null }));
    }
    if (focus !== root) scope.push(chip("Reset zoom ×", { zoom: "" }));
    byId("flame-scope").replaceChildren(...scope);

    const matched = found && samples.reduce((sum, { stack, value }) => sum + (stack.some((frame) => found.has(frame)) ? value : 0), 0);
    byId("matched").textContent =
      matched === null ? "" : matched === 0 ? "No match" : `Matched ${amount(matched, model.unit)}, ${percent(matched, root.value)}`;
  }

  drawControls() {
    /** @type {Record<string, unknown>} */
    const state = this.state;
    for (const control of every("button[data-set], button[data-toggle]")) {
      const { set, toggle = "" } = control.dataset;
      control.ariaPressed = String(set ? state[set] === control.getAttribute("value") : state[toggle]);
    }
    if (this.search.value !== this.state.find) this.search.value = this.state.find;
    for (const link of this.model.request ? every("#downloads a") : []) {
      const url = new URL(link.getAttribute("href") ?? "", location.href);
      url.searchParams.set("view", this.state.view);
      link.setAttribute("href", url.href);
    }
  }
}
