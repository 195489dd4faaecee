// All that the reader has chosen. It is kept in the address, so that reload, Back and links work.
import { eventNames, profile } from "./profile.js";
import { threadsOfFault } from "./threads.js";

/**
 * @typedef {object} View
 * @property {number} fault its index
 * @property {number} link the place in the fault's chain whose stack is shown
 * @property {number} from the range that the flame graph counts
 * @property {number} to
 * @property {number} left the range that the timeline shows
 * @property {number} right
 * @property {string} thread "" for all, "fault", "pool:NAME" or a thread's index
 * @property {string} like patterns for the names of threads
 * @property {string} open the pool whose threads have rows of their own
 * @property {number} state -1 for all
 * @property {string} event "" for all
 * @property {string} group "name", "thread", "state" or "none"
 * @property {string} under the group that is zoomed into
 * @property {number} path the call that is zoomed into
 * @property {string} search
 * @property {number} regex 1 if the search is a regular expression
 * @property {number} func the one function to find, in place of a search
 * @property {string} sort a column of the table; a leading "-" turns its order round
 */

/** A stall narrower than this share of the timeline is zoomed in on. */
const STALL_SHARE_MIN = 1 / 12;

/**
 * A stall opens on its own time and threads, and any fault on the last link of its chain.
 * @param {number} fault
 * @returns {View}
 */
function firstView(fault) {
  const whole = profile.duration;
  const course = profile.courses[fault];
  const isStall = course && course.start < course.at && threadsOfFault(fault).length > 0;
  const [from, to] = isStall ? [Math.max(course.start, 0), Math.min(course.end, whole)] : [0, whole];
  const margin = to - from < whole * STALL_SHARE_MIN ? 4 * (to - from) : whole;
  const { kind, chain } = profile.faults[fault] ?? { kind: "", chain: [] };
  return {
    fault,
    link: kind === "hang" && !course.heaviest.length ? Math.max(chain.length - 1, 0) : 0,
    ...{ from, to, left: Math.max(from - margin, 0), right: Math.min(to + margin, whole) },
    ...{ thread: isStall ? "fault" : "", like: "", open: "", state: -1 },
    event: eventNames.length > 1 ? eventNames[0] : "",
    ...{ group: "name", under: "", path: 0, search: "", regex: 0, func: 0, sort: "self" },
  };
}

/** A crash ends a process, so it matters more than what came before. */
const firstFault = Math.max(profile.faults.findIndex(({ kind }) => kind === "crash"), 0);

/** @type {(a: number, b: number) => [number, number]} in order, and within the profile */
const within = (a, b) => {
  const [from, to] = [a, b].map((time) => Math.round(Math.min(Math.max(time, 0), profile.duration)));
  return from <= to ? [from, to] : [to, from];
};

/**
 * An address may have been edited, or made for another page.
 * @type {(view: View) => View}
 */
const checked = (view) => {
  const [from, to] = within(view.from, view.to);
  const [left, right] = within(view.left, view.right);
  return {
    ...view,
    ...{ from, to, ...(right - left >= 1000 ? { left, right } : { left: 0, right: profile.duration }) },
    link: view.link in (profile.faults[view.fault]?.chain ?? []) ? view.link : 0,
    path: Number.isInteger(view.path) && 2 * view.path in profile.paths ? view.path : 0,
    func: view.func in profile.functions ? view.func : 0,
  };
};

/** @returns {View} */
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const fault = Number(given.get("fault") ?? firstFault);
  /** @type {Record<string, string | number>} */
  const values = { ...firstView(fault in profile.faults ? fault : firstFault) };
  for (const [key, text] of given) {
    if (typeof values[key] === "string") values[key] = text;
    else if (typeof values[key] === "number" && key !== "fault" && Number.isFinite(+text)) values[key] = +text;
  }
  return checked(/** @type {View} */ (values));
}

/** @type {(view: View) => string} with only what differs from the fault's first view */
const addressOf = (view) => {
  /** @type {Record<string, string | number>} */
  const usual = { ...firstView(view.fault), fault: firstFault };
  const changed = Object.entries(view).filter(([key, value]) => value !== usual[key]);
  return `#${new URLSearchParams(changed.map(([key, value]) => [key, `${value}`]))}`;
};

export let view = readAddress();

/** @type {(changed: (...keys: (keyof View)[]) => boolean) => void} */
let render = () => {};

/** The control that is being typed in: all its keystrokes make one step of the history. */
let typingIn = "";

/** @param {View} next */
function show(next) {
  const before = view;
  view = next;
  render((...keys) => keys.some((key) => before[key] !== next[key]));
}

/**
 * @param {Partial<View>} changes
 * @param {string} [control] its id, if the change is a keystroke
 */
export function change(changes, control = "") {
  const before = addressOf(view);
  show(checked({ ...view, ...changes }));
  if (addressOf(view) === before) return;
  if (control && control === typingIn) history.replaceState(null, "", addressOf(view));
  else history.pushState(null, "", addressOf(view));
  typingIn = control;
}

/** @type {(fault: number) => void} */
export const openFault = (fault) => change(firstView(fault));

/** @param {typeof render} onChange called now, and after each change */
export function followView(onChange) {
  render = onChange;
  render(() => true);
  window.addEventListener("popstate", () => {
    typingIn = "";
    show(readAddress());
  });
}
