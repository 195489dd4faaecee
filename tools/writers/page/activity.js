// Tells apart what a thread does on the timeline: its state and, for a wait, the call and function.
import { BLOCKED, PATH, SAMPLE_FIELDS, STATE, STATES, SYSCALL } from "./profile.js";
import { callerOf, functionOf, profile, titleOf } from "./profile.js";

/** @typedef {{state: number, func: number, words: string, colour: string}} Activity */

/** All are cool, since warm colours mean the CPU and faults. Neighbours differ most. */
const WAIT_COLOURS = ["212 62% 66%", "178 42% 52%", "252 52% 74%", "198 66% 76%", "226 44% 56%", "205 18% 64%"];

/** @type {(state: number) => string} */
export const stateColour = (state) => `hsl(${STATES[state].hue} ${STATES[state].saturation}% 60%)`;

/** By path: its innermost function of the program's own, or 0. */
const ownFunctions = new Uint32Array(profile.paths.length / 2);
for (let path = 1; path < ownFunctions.length; path++)
  ownFunctions[path] = profile.functions[functionOf(path)].own ? functionOf(path) : ownFunctions[callerOf(path)];

/** @type {Activity[]} */
export const activities = [];

/** By sample: an index into `activities`. */
const activityIds = new Uint32Array(profile.samples.length / SAMPLE_FIELDS);

/** @type {(at: number) => number} */
export const activityAt = (at) => activityIds[at / SAMPLE_FIELDS];

/** A thread's waits get their colours in turn, so that those side by side differ. */
function findActivities() {
  const { samples, words, functions } = profile;
  /** @type {Map<number, number>} */
  const known = new Map();
  for (let at = 0, waits = 0; at < samples.length; at += SAMPLE_FIELDS) {
    const [state, syscall] = [samples[at + STATE], samples[at + SYSCALL]];
    const func = ownFunctions[samples[at + PATH]] || functionOf(samples[at + PATH]);
    const key = (syscall * functions.length + func) * STATES.length + state;
    if (!known.has(key)) {
      const colour = state === BLOCKED ? `hsl(${WAIT_COLOURS[waits++ % WAIT_COLOURS.length]})` : stateColour(state);
      const how = `${STATES[state].name}${syscall ? ` in ${words[syscall]}()` : ""}`;
      known.set(key, activities.push({ state, func, colour, words: `${titleOf(func)}: ${how}` }) - 1);
    }
    activityIds[at / SAMPLE_FIELDS] = known.get(key) ?? 0;
  }
}

findActivities();
