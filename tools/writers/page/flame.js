// The flame graph, root on top.
import { add, byId, field } from "./dom.js";
import { counted, dotted, duration, percent } from "./format.js";
import { STATES, fullName, moduleOf, profile } from "./profile.js";
import { findCall, outermostMatches } from "./tree.js";
import { change, view } from "./view.js";

/** @typedef {import("./tree.js").Call} Call */

const BOX_HEIGHT = 20;
const BOXES_MAX = 4000;
/** So many matches are drawn, with their callers, however narrow they are. */
const NARROW_MATCHES_MAX = 20;
const LABEL_PIXELS_MIN = 18;
const CHARACTER_PIXELS = 7.3;

/** @type {(call: Call) => void} */
const zoomTo = (call) => change({ under: call.group, path: call.path });

/** @type {(call: Call) => Call[]} from the root down to its parent */
const callersOf = (call) => {
  const callers = [];
  for (let caller = call.parent; caller; caller = caller.parent) callers.push(caller);
  return callers.reverse();
};

export class Flame {
  /** @param {import("./tree.js").Tree} tree */
  constructor(tree) {
    this.root = this.top = this.current = tree.calls[0];
    /** @type {Map<Call, HTMLElement>} */
    this.boxes = new Map();
    /** @type {WeakMap<EventTarget, Call>} */
    this.callOf = new WeakMap();
    /** @type {boolean[]} by function */
    this.matches = [];
    /** @type {Call[]} */
    this.found = [];
    this.element = byId("flame");
    this.element.addEventListener("click", (event) => this.withTarget(event, zoomTo));
    this.element.addEventListener("mouseover", (event) => this.withTarget(event, (call) => this.describe(call)));
    this.element.addEventListener("keydown", (event) => this.press(event));
  }

  /** @type {(event: Event, use: (call: Call) => void) => void} */
  withTarget = ({ target }, use) => {
    const call = target instanceof Element && this.callOf.get(target.closest(".box") ?? target);
    if (call) use(call);
  };

  /**
   * @param {import("./tree.js").Tree} tree
   * @param {import("./search.js").Search} search
   */
  show(tree, search) {
    this.root = tree.calls[0];
    this.top = findCall(tree, view.under, view.path);
    this.matches = search.functions;
    this.found = search.active ? outermostMatches(this.top, this.matches) : [];
    this.current = this.found[0] ?? this.top;
    field("unzoom").disabled = this.top === this.root;
    const { count, time } = this.root;
    const amount = `${counted(count, "sample")} chosen${time ? `, ${duration(time)} of thread time` : ""}.`;
    byId("chosen").textContent = count ? amount : "No samples match.";
    byId("matches").textContent = search.problem || (search.active ? this.matchWords() : "");
    this.draw();
    this.scrollToCurrent();
  }

  matchWords() {
    const all = outermostMatches(this.root, this.matches);
    const count = all.reduce((sum, call) => sum + call.count, 0);
    const total = all.reduce((sum, call) => sum + call.total, 0);
    const where = count && !this.found.length ? " None is below the zoomed box." : "";
    return `Matched: ${counted(count, "sample")}, ${percent(total, this.root.total)}.${where}`;
  }

  /** @param {number} step 1 or -1 */
  nextMatch(step) {
    const { found } = this;
    this.current = found[(found.indexOf(this.current) + step + found.length) % found.length] ?? this.current;
    this.draw();
    this.scrollToCurrent();
    this.revealCurrent();
  }

  /** Scrolls the graph, and leaves the page where it is. */
  scrollToCurrent() {
    const top = this.boxes.get(this.current)?.offsetTop ?? 0;
    this.element.scrollTop = top + 2 * BOX_HEIGHT > this.element.clientHeight ? top - 4 * BOX_HEIGHT : 0;
  }

  revealCurrent() {
    this.boxes.get(this.current)?.scrollIntoView({ block: "nearest" });
  }

  /**
   * The boxes that weigh at least `least` or are wanted; it stops once there are too many.
   * @param {number} least
   * @param {Set<Call>} wanted
   * @returns {{call: Call, left: number, depth: number}[]}
   */
  layOut(least, wanted) {
    const places = [{ call: this.top, left: 0, depth: callersOf(this.top).length }];
    for (let i = 0; i < places.length && places.length <= BOXES_MAX; i++) {
      let { left } = places[i];
      for (const call of places[i].call.children) {
        if (call.total >= least || wanted.has(call)) places.push({ call, left, depth: places[i].depth + 1 });
        left += call.total;
      }
    }
    return places;
  }

  draw() {
    const pixels = Math.max(this.element.clientWidth, 100);
    const whole = this.top.total || 1;
    const shown = [this.current, ...this.found.slice(0, NARROW_MATCHES_MAX)];
    const wanted = new Set(shown.flatMap((call) => [call, ...callersOf(call)]));
    let least = (2 * whole) / pixels;
    let places = this.layOut(least, wanted);
    while (places.length > BOXES_MAX && (least *= 1.5) < whole) places = this.layOut(least, wanted);
    this.boxes.clear();
    this.element.replaceChildren();
    callersOf(this.top).forEach((call, depth) => this.addBox(call, 0, 1, depth, pixels).classList.add("above"));
    for (const { call, left, depth } of places) this.addBox(call, left / whole, call.total / whole, depth, pixels);
    this.element.style.height = `${(places[places.length - 1].depth + 1) * BOX_HEIGHT}px`;
    this.moveTo(this.current);
  }

  /**
   * A box has the colour of the state that most of its time was in.
   * @param {Call} call
   * @param {number} left as a share of the graph
   * @param {number} width
   * @param {number} depth
   * @param {number} pixels the graph's width
   */
  addBox(call, left, width, depth, pixels) {
    const box = add(this.element, "div", "", this.matches[call.func] ? "box match" : "box");
    const state = STATES[call.states.indexOf(Math.max(...call.states))];
    const amount = call.time ? duration(call.time) : percent(call.total, this.root.total);
    if (width * pixels >= LABEL_PIXELS_MIN) add(box, "span", call.name);
    if (width * pixels >= (call.name.length + amount.length + 3) * CHARACTER_PIXELS) add(box, "small", amount);
    Object.assign(box.style, { left: `${100 * left}%`, width: `${100 * width}%`, top: `${depth * BOX_HEIGHT}px` });
    box.style.setProperty("--hue", `${state.hue + ((call.func * 7) % 13) - 6}`);
    box.style.setProperty("--saturation", `${call.func ? state.saturation : 8}%`);
    box.style.setProperty("--shade", `${profile.functions[call.func].own ? -4 : 5}%`);
    this.boxes.set(call, box);
    this.callOf.set(box, call);
    return box;
  }

  /** @param {Call} call */
  describe(call) {
    const states = STATES.flatMap(({ name }, state) =>
      call.states[state] ? [`${percent(call.states[state], call.total)} ${name}`] : [],
    );
    const amounts = [call.time && duration(call.time), counted(call.count, "sample"), percent(call.total, this.root.total)];
    const name = call.func ? fullName(call.func) : call.name;
    const file = profile.words[profile.functions[call.func].file];
    const parts = [amounts.filter(Boolean).join(", "), name, states.join(", "), moduleOf(call.func), file];
    byId("detail").textContent = dotted(parts);
    this.boxes.get(call)?.setAttribute("title", parts.filter(Boolean).join("\n"));
  }

  /** @param {Call} call */
  moveTo(call) {
    this.boxes.get(this.current)?.classList.remove("current");
    this.current = call;
    this.boxes.get(call)?.classList.add("current");
    this.describe(call);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { parent, children } = this.current;
    const siblings = parent?.children ?? [];
    const place = siblings.indexOf(this.current);
    /** @type {Record<string, Call | null | undefined>} */
    const moves = {
      ArrowUp: parent,
      ArrowDown: children.find((child) => this.boxes.has(child)),
      ArrowLeft: siblings[place - 1],
      ArrowRight: siblings[place + 1],
    };
    const next = moves[event.key];
    if (event.altKey) return; // Back and Forward
    if (event.key === "Enter") zoomTo(this.current);
    else if (!(event.key in moves)) return;
    else if (next && this.boxes.has(next)) this.moveTo(next);
    this.revealCurrent();
    event.preventDefault();
  }
}
