// The timeline: a row for each thread or pool, on which a range is dragged.
import { drawAxis, drawMarks, showRange, timeWords } from "./axis.js";
import { add, addButton, byId, emptied } from "./dom.js";
import { counted, percent } from "./format.js";
import { activitiesWithin, paintLane } from "./lane.js";
import { EVENT, THREAD, eventsNamed, profile, totalsBy } from "./profile.js";
import { chosenThreads, poolOf, poolsOf, threadSamples, threadTitle } from "./threads.js";
import { threadsLike, threadsOfFault } from "./threads.js";
import { change, view } from "./view.js";

/**
 * @typedef {object} Row
 * @property {string} title
 * @property {string} choice the View's `thread` that takes it
 * @property {number[]} threads
 * @property {string} [pool] its name, if the row can be opened
 * @property {boolean} [member] of an open pool
 */

const ROWS_MAX = 300;
/** Fewer threads than this keep rows of their own. */
const POOL_THREADS_MIN = 4;
const DRAG_PIXELS_MIN = 3;
const HOVER_LINES = 4;

/** @type {(thread: number) => Row} */
const threadRow = (thread) => {
  const fault = profile.faults[view.fault];
  const { pid, tid } = profile.threads[thread];
  const watch = fault?.deadline_ns && fault.pid === pid && fault.tid === tid ? `${fault.label}: ` : "";
  return { title: watch + threadTitle(thread), choice: `${thread}`, threads: [thread] };
};

/** @returns {Row[]} the fault's threads, then the others with most CPU time first */
function chooseRows() {
  const takesEvent = eventsNamed(view.event);
  const present = new Map(totalsBy(THREAD, (at) => takesEvent[profile.samples[at + EVENT]]));
  const shown = threadsLike(view.like).filter((thread) => present.has(thread));
  const first = threadsOfFault(view.fault).filter((thread) => shown.includes(thread));
  /** @type {(threads: number[]) => number} */
  const cpuOf = (threads) => threads.reduce((sum, thread) => sum + threadSamples[thread].cpu, 0);
  const pools = poolsOf(shown.filter((thread) => !first.includes(thread)));
  const others = pools.sort((a, b) => cpuOf(b.threads) - cpuOf(a.threads)).flatMap(({ threads }) => {
    if (threads.length < POOL_THREADS_MIN) return threads.map(threadRow);
    const pool = poolOf.get(threads[0])?.name;
    const members = pool === view.open ? threads.map((thread) => ({ ...threadRow(thread), member: true })) : [];
    return [{ title: `${pool} (${counted(threads.length, "thread")})`, choice: `pool:${pool}`, threads, pool }, ...members];
  });
  return [...first.map(threadRow), ...others];
}

/** @type {(x: number) => number} */
const timeAt = (x) => {
  const { left, width } = byId("lane").getBoundingClientRect();
  return view.left + Math.min(Math.max((x - left) / width, 0), 1) * (view.right - view.left);
};

/** @param {PointerEvent} down */
function followDrag(down) {
  const rows = byId("rows");
  if (down.button !== 0 || down.ctrlKey || !(down.target instanceof HTMLCanvasElement)) return;
  /** @type {(event: PointerEvent) => {from: number, to: number}} */
  const rangeTo = ({ clientX }) =>
    Math.abs(clientX - down.clientX) < DRAG_PIXELS_MIN
      ? { from: 0, to: profile.duration }
      : { from: timeAt(Math.min(down.clientX, clientX)), to: timeAt(Math.max(down.clientX, clientX)) };
  down.preventDefault();
  rows.setPointerCapture(down.pointerId);
  rows.onpointermove = (event) => showRange(rangeTo(event).from, rangeTo(event).to);
  rows.onpointerup = (event) => change(rangeTo(event));
  rows.onlostpointercapture = () => {
    rows.onpointermove = rows.onpointerup = null;
    showRange(view.from, view.to);
  };
}

/** @type {(row: Row, event: PointerEvent) => void} */
const showHover = ({ title, threads }, { clientX, clientY }) => {
  const [from, to] = [timeAt(clientX - 0.5), timeAt(clientX + 0.5)];
  const found = activitiesWithin(threads, from, to);
  const tip = emptied("hover");
  add(tip, "div", `${title} at ${timeWords(from, to - from || 1)}`, "faint");
  for (const { words, share } of found.slice(0, HOVER_LINES))
    add(tip, "div", found.length > 1 ? `${percent(share, 1)} ${words}` : words, "code");
  if (!found.length) add(tip, "div", "no samples");
  tip.hidden = false;
  const left = Math.min(clientX + 12, document.documentElement.clientWidth - tip.offsetWidth - 4);
  Object.assign(tip.style, { left: `${Math.max(left, 0)}px`, top: `${clientY + 16}px` });
};

export class Timeline {
  constructor() {
    /** @type {(Row & {button: HTMLElement, canvas: HTMLCanvasElement})[]} */
    this.rows = [];
    byId("rows").addEventListener("pointerdown", followDrag);
    byId("rows").addEventListener("keydown", (event) => this.press(event));
  }

  /** The rows are one stop for the Tab key; the arrow keys move among them. */
  makeRows() {
    const focused = this.rows.find(({ button }) => button.parentNode?.contains(document.activeElement));
    const rows = chooseRows();
    emptied("thread-rows");
    this.rows = rows.slice(0, ROWS_MAX).map((row) => this.addRow(row));
    const stop = this.rows.find(({ choice }) => choice === focused?.choice) ?? this.rows[0];
    if (stop) stop.button.tabIndex = 0;
    if (focused) stop?.button.focus({ preventScroll: true });
    byId("rows-left").textContent =
      rows.length > ROWS_MAX ? `${counted(rows.length - ROWS_MAX, "more row")}; a pattern for the names finds them.` : "";
  }

  /** @param {Row} row */
  addRow(row) {
    const element = add(byId("thread-rows"), "div", "", row.member ? "row member" : "row");
    const label = add(element, "div", "", "label");
    if (row.pool) {
      const isOpen = row.pool === view.open;
      const opener = addButton(label, isOpen ? "▾" : "▸", () => change({ open: isOpen ? "" : row.pool }), "plain opener");
      Object.assign(opener, { tabIndex: -1, ariaExpanded: `${isOpen}`, ariaLabel: "Show each thread" });
    }
    const button = addButton(label, row.title, () => change({ thread: view.thread === row.choice ? "" : row.choice }), "plain name");
    Object.assign(button, { tabIndex: -1, title: button.textContent });
    const canvas = add(element, "canvas");
    canvas.addEventListener("pointermove", (event) => showHover(row, event));
    canvas.addEventListener("pointerleave", () => (byId("hover").hidden = true));
    return { ...row, button, canvas };
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const place = this.rows.findIndex(({ button }) => button === event.target);
    const { pool, button } = this.rows[place] ?? {};
    const next = this.rows[{ ArrowUp: place - 1, ArrowDown: place + 1, Home: 0, End: this.rows.length - 1 }[event.key] ?? -1];
    if (!button || event.altKey) return;
    if (next) {
      [button.tabIndex, next.button.tabIndex] = [-1, 0];
      next.button.focus();
    } else if (pool && (event.key === "ArrowRight" || event.key === "ArrowLeft")) {
      change({ open: event.key === "ArrowRight" ? pool : "" });
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {boolean[]} matches by path */
  paint(matches) {
    const width = Math.max(byId("lane").clientWidth, 1);
    for (const { threads, canvas } of this.rows) {
      const ids = threads.map((thread) => profile.threads[thread]);
      const stalls = profile.courses.filter(({ start, end }, fault) => {
        const { pid, tid } = profile.faults[fault];
        return start < end && ids.some((id) => id.pid === pid && id.tid === tid);
      });
      paintLane(canvas, width, threads, stalls, matches);
    }
    drawAxis(width);
    drawMarks();
  }

  showChoice() {
    const chosen = new Set(view.thread ? chosenThreads(view) : []);
    for (const { threads, button } of this.rows)
      button.setAttribute("aria-pressed", `${threads.every((thread) => chosen.has(thread))}`);
    showRange(view.from, view.to);
  }
}
