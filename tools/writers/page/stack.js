// A stack as a list of frames, innermost first, with the program's own frames in bold.
import { add, addButton } from "./dom.js";
import { baseName, counted } from "./format.js";
import { fullName, moduleOf, profile, shortName } from "./profile.js";

const CYCLE_FRAMES_MAX = 32;
const FOLDED_FRAMES_MIN = 8;
const FIRST_FRAMES = 24;

/** @type {(frames: number[]) => number} the place of the innermost frame of the program's own, or -1 */
const ownPlace = (frames) => {
  const functions = frames.map((frame) => profile.functions[profile.frames[frame].func]);
  // As in a verdict, script code goes before native code, and the program's before a library's.
  const most = functions.reduce((rank, { script }) => Math.max(rank, script), 0);
  return functions.findIndex(({ own, script }) => (most ? script === most : own));
};

/** @type {(frame: number) => string} "file.c:12", or "" */
const sourceOf = (frame) => {
  const { file, line } = profile.frames[frame];
  return baseName(profile.words[file]) + (file && line ? `:${line}` : "");
};

/** @type {(frames: number[]) => string} "parse_row (rows.c:12)": where the program's own code stands */
export const placeWords = (frames) => {
  const frame = frames[Math.max(ownPlace(frames), 0)];
  if (frame === undefined) return "stack unknown";
  return shortName(profile.frames[frame].func) + (sourceOf(frame) && ` (${sourceOf(frame)})`);
};

/** @type {(frames: number[], start: number) => {length: number, again: number}} the recursion that starts there */
const cycleAt = (frames, start) => {
  for (let length = 1; length <= CYCLE_FRAMES_MAX; length++) {
    let equal = 0;
    while (frames[start + equal] === frames[start + equal + length] && start + equal < frames.length) equal++;
    const again = Math.floor(equal / length);
    if (again >= 2 && again * length >= FOLDED_FRAMES_MIN) return { length, again };
  }
  return { length: 1, again: 0 };
};

/** @type {(list: Node, frame: number, number: number) => HTMLElement} */
const addFrame = (list, frame, number) => {
  const { func, file, address, inlined } = profile.frames[frame];
  const item = add(list, "li", "", profile.functions[func].own ? "own" : "");
  add(item, "span", `${number}`, "number");
  const name = add(item, "span", shortName(func), "function");
  if (inlined) add(name, "small", "inlined");
  add(item, "span", sourceOf(frame), "source");
  add(item, "span", baseName(moduleOf(func)), "module");
  item.title = [fullName(func), profile.words[file], moduleOf(func) && `${moduleOf(func)} ${address}`].filter(Boolean).join("\n");
  return item;
};

/** @type {(parent: Node, frames: number[]) => void} */
export const addStack = (parent, frames) => {
  const list = add(parent, "ol", "", "stack code");
  const culprit = ownPlace(frames);
  for (let at = 0; at < frames.length; ) {
    const { length, again } = cycleAt(frames, at);
    for (const end = at + length; at < end; at++) addFrame(list, frames[at], at).classList.toggle("culprit", at === culprit);
    if (again) add(list, "li", `${length > 1 ? `the ${length} frames` : "the frame"} above, ${again} more times`, "repeats");
    at += again * length;
  }
  if (!frames.length) add(list, "li", "The stack is unknown.", "repeats");
  const rest = [...list.children].slice(Math.max(culprit, 0) + FIRST_FRAMES);
  if (rest.length < 4) return;
  for (const item of rest) item.remove();
  const more = addButton(parent, `Show ${counted(rest.length, "more line")}`, () => {
    list.append(...rest);
    more.remove();
  });
};
