// What lies along the timeline: its ticks, the marks of faults and breadcrumbs, and the chosen range.
import { add, addButton, byId, emptied, printable } from "./dom.js";
import { duration } from "./format.js";
import { profile } from "./profile.js";
import { openFault, view } from "./view.js";

const TICK_PIXELS_MIN = 72;

/** @type {(time: number) => number} in percent of the timeline's width */
const placeOf = (time) => (100 * (time - view.left)) / (view.right - view.left);

/** @type {(element: HTMLElement, from: number, to: number) => void} */
const spread = ({ style }, from, to) => {
  const [left, right] = [from, to].map((time) => Math.min(Math.max(placeOf(time), 0), 100));
  Object.assign(style, { left: `${left}%`, width: `${right - left}%` });
};

/** @type {(time: number, step: number) => string} in the seconds that From and To take, or in ms */
export const timeWords = (time, step) => {
  const [unit, name] = view.right < 1e9 ? [1e6, "ms"] : [1e9, "s"];
  return `${(time / unit).toFixed(Math.min(Math.max(Math.ceil(Math.log10(unit / step) - 1e-9), 0), 9))} ${name}`;
};

/** @param {number} width */
export function drawAxis(width) {
  const span = view.right - view.left;
  const pixels = Math.max(TICK_PIXELS_MIN, 8 * timeWords(view.right, span / 100).length);
  const rough = Math.max((span * pixels) / width, 100);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const axis = emptied("axis");
  for (let tick = Math.ceil(view.left / step); tick * step < view.right; tick++) {
    const label = add(axis, "span", timeWords(tick * step, step));
    label.style.left = `${placeOf(tick * step)}%`;
    if (label.offsetLeft + label.offsetWidth > width) label.remove();
  }
}

export function drawMarks() {
  const marks = emptied("marks");
  byId("marks-row").hidden = !profile.faults.length;
  for (const { time_ns, text } of profile.faults[view.fault]?.breadcrumbs ?? []) {
    const time = profile.courses[view.fault].at + time_ns;
    if (time < view.left || time > view.right) continue;
    const crumb = add(marks, "span", "", "crumb");
    crumb.title = printable(text);
    spread(crumb, time, time);
  }
  profile.courses.forEach(({ start, end }, fault) => {
    if (end < view.left || start > view.right) return;
    const { kind, verdict, recovered } = profile.faults[fault];
    const mark = addButton(marks, "", () => openFault(fault), `mark ${placeOf(start) > 50 ? "late" : ""}`);
    add(mark, "span", end > start ? `${kind}, ${recovered ? "" : "at least "}${duration(end - start)}` : kind);
    Object.assign(mark, { title: printable(verdict), tabIndex: -1 });
    mark.classList.toggle("other", fault !== view.fault);
    spread(mark, start, end);
  });
}

/** @type {(from: number, to: number) => void} */
export const showRange = (from, to) => {
  byId("range").hidden = from <= 0 && to >= profile.duration;
  spread(byId("range"), from, to);
};
