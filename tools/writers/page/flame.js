// The flame graph, root on top, and the table of functions under it.

const BOX_HEIGHT = 19;
const BOXES_MAX = 4000;
const FUNCTIONS_SHOWN = 20;

class Flame {
  constructor() {
    /** @type {Call[]} */
    this.calls = [];
    /** @type {Call} */
    this.top = this.current = /** @type {any} */ (null);
    /** @type {Map<Call, HTMLElement>} */
    this.boxes = new Map();
    /** @type {WeakMap<EventTarget, Call>} */
    this.callOf = new WeakMap();
    /** @type {(call: Call) => boolean} */
    this.matches = () => false;
    this.element = byId("flame");
    this.element.addEventListener("click", (event) => this.zoom(this.target(event)));
    this.element.addEventListener("mouseover", (event) => this.describe(this.target(event)));
    this.element.addEventListener("keydown", (event) => this.press(event));
  }

  /** @type {(event: Event) => Call | undefined} */
  target = (event) => (event.target ? this.callOf.get(event.target) : undefined);

  /**
   * Shows another tree, zoomed as far along the same calls as it has them.
   * @param {Call[]} calls
   */
  show(calls) {
    const names = [];
    for (let call = this.top; call?.parent; call = call.parent) names.unshift(call.name);
    let top = calls[0];
    for (const name of names) {
      const next = top.children.find((child) => child.name === name);
      if (!next) break;
      top = next;
    }
    this.calls = calls;
    this.zoom(top);
  }

  /** @param {?Call} [call] */
  zoom(call) {
    if (!call) return;
    this.top = this.current = call;
    field("unzoom").disabled = !call.parent;
    this.draw();
    this.listFunctions();
  }

  /** @param {string} query found as text, or as a regular expression, in any case */
  search(query) {
    /** @type {?RegExp} */
    let pattern = null;
    try {
      pattern = new RegExp(query, "i");
    } catch {
      // "operator[" and the like are still found as text.
    }
    const lower = query.toLowerCase();
    const found = profile.words.map((word) => word.toLowerCase().includes(lower) || pattern?.test(word));
    this.matches = (call) => Boolean(query && call.label && found[call.label]);
    this.highlight();
  }

  highlight() {
    for (const [call, box] of this.boxes) box.classList.toggle("match", this.matches(call));
    const root = this.calls[0];
    const count = field("search").value ? samplesThrough(root, this.matches) : null;
    byId("matches").textContent =
      count === null ? "" : `Matched: ${counted(count, "sample")}, ${percent(count, root.total)}.`;
  }

  /**
   * The boxes of at least `least` samples; it stops once there are too many.
   * @param {number} least
   * @param {number} depth of the zoomed call
   * @returns {{call: Call, left: number, depth: number}[]}
   */
  layOut(least, depth) {
    const places = [{ call: this.top, left: 0, depth }];
    for (let i = 0; i < places.length && places.length <= BOXES_MAX; i++) {
      let { left } = places[i];
      for (const call of places[i].call.children) {
        if (call.total < least) break;
        places.push({ call, left, depth: places[i].depth + 1 });
        left += call.total;
      }
    }
    return places;
  }

  draw() {
    const above = [];
    for (let call = this.top.parent; call; call = call.parent) above.unshift(call);
    const whole = this.top.total || 1;
    let least = (2 * whole) / Math.max(this.element.clientWidth, 100);
    let places = this.layOut(least, above.length);
    while (places.length > BOXES_MAX && (least *= 1.5) < whole) places = this.layOut(least, above.length);
    this.boxes.clear();
    this.element.replaceChildren();
    above.forEach((call, depth) => this.addBox(call, 0, 1, depth).classList.add("above"));
    for (const { call, left, depth } of places) this.addBox(call, left / whole, call.total / whole, depth);
    this.element.style.height = `${(places[places.length - 1].depth + 1) * BOX_HEIGHT}px`;
    this.highlight();
    this.moveTo(this.boxes.has(this.current) ? this.current : this.top);
  }

  /**
   * A box has the colour of the state that most of its time was in.
   * @param {Call} call
   * @param {number} left
   * @param {number} width
   * @param {number} depth
   * @returns {HTMLElement}
   */
  addBox(call, left, width, depth) {
    const box = add(this.element, "div", width > 0.012 ? call.name : "");
    const state = STATES[call.states.indexOf(Math.max(...call.states))];
    box.className = "box";
    box.style.left = `${100 * left}%`;
    box.style.width = `${100 * width}%`;
    box.style.top = `${depth * BOX_HEIGHT}px`;
    box.style.setProperty("--hue", `${state.hue + ((call.label * 7) % 17) - 8}`);
    box.style.setProperty("--saturation", `${call.label ? state.saturation : 8}%`);
    box.style.setProperty("--shade", `${(call.label * 5) % 9}%`);
    this.boxes.set(call, box);
    this.callOf.set(box, call);
    return box;
  }

  /** @param {Call} [call] */
  describe(call) {
    if (!call) return;
    const states = STATES.flatMap(({ name }, state) =>
      call.states[state] ? [`${percent(call.states[state], call.total)} ${name}`] : [],
    );
    const share = `${counted(call.total, "sample")}, ${percent(call.total, this.calls[0].total)}`;
    const parts = [share, call.name, states.join(", "), ...originOf(call.label)].filter(Boolean);
    byId("detail").textContent = parts.join(" · ");
    this.boxes.get(call)?.setAttribute("title", parts.join("\n"));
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
    if (event.key === "Enter") this.zoom(this.current);
    else if (!(event.key in moves)) return;
    else if (next && this.boxes.has(next)) this.moveTo(next);
    this.boxes.get(this.current)?.scrollIntoView({ block: "nearest" });
    event.preventDefault();
  }

  listFunctions() {
    const table = byId("functions");
    table.replaceChildren();
    for (const { label, self, total } of functionsUnder(this.top).slice(0, FUNCTIONS_SHOWN)) {
      const row = add(table, "tr");
      add(row, "td", percent(self, this.calls[0].total));
      add(row, "td", percent(total, this.calls[0].total));
      add(add(row, "td"), "button", profile.words[label]).addEventListener("click", () => {
        field("search").value = `^${profile.words[label].replace(/[^\w\s]/g, "\\$&")}$`;
        this.search(field("search").value);
        field("search").scrollIntoView();
      });
      add(row, "td", originOf(label)[0].split("/").pop());
    }
  }
}
