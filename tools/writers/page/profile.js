// The profile that the page carries, as page_data.c writes it. Times are in nanoseconds from its start.
import { byId } from "./dom.js";
import { baseName } from "./format.js";

/**
 * @typedef {object} Profile
 * @property {number} duration
 * @property {number} startedMs Unix time, or 0
 * @property {string} options those of `report` that left samples out
 * @property {[string, string][]} notes key and value
 * @property {string} health
 * @property {{pid: number, tid: number, name: string}[]} threads
 * @property {{name: string, period: number, step: number}[]} events a period of 0 is not time
 * @property {Func[]} functions entry 0 is none
 * @property {number[]} paths the caller's path and the function, for each path; path 0 is the root
 * @property {number[]} samples a row of SAMPLE_FIELDS numbers for each, by thread and then time
 * @property {string[]} words the text that functions, frames and samples refer to by index
 * @property {Frame[]} frames those of the faults' stacks
 * @property {Fault[]} faults
 * @property {Course[]} courses one for each fault
 *
 * @typedef {{name: number, short: number, module: number, file: number, script: number, own: boolean}} Func
 * @typedef {{func: number, file: number, line: number, address: string, inlined: boolean}} Frame
 *
 * @typedef {object} Fault as in the JSON report
 * @property {string} kind
 * @property {string} verdict
 * @property {string} signature
 * @property {number} pid
 * @property {number} tid
 * @property {number} duration_ns
 * @property {number} [realtime_ns]
 * @property {number} [deadline_ns]
 * @property {boolean} [recovered] only of a stall
 * @property {number} [logged_late_ns] of a stall that had ended before its threads were looked at
 * @property {string} [label]
 * @property {Record<string, string>} notes
 * @property {{time_ns: number, tid: number, text: string}[]} breadcrumbs timed from when it was logged
 * @property {{name: string, code_name?: string, address?: string, sender?: number}} [signal]
 * @property {{kind: string, message?: string, type?: string, library?: string}} [reason]
 * @property {Record<string, string>} [registers]
 * @property {FaultThread[]} threads
 * @property {number[]} chain indices of threads: the fault's own, the one that it waits for, and so on
 *
 * @typedef {object} FaultThread
 * @property {number} pid
 * @property {number} tid
 * @property {string} name
 * @property {string} state
 * @property {string} activity
 * @property {number[]} frames innermost first
 * @property {string} [denial] why another process may not be read
 * @property {boolean} [frames_are_sampled]
 * @property {number[]} [outermost_frames]
 * @property {Record<string, string>} [notes]
 * @property {{kind: string, resource: string, holders: Holder[]}} [wait]
 *
 * @typedef {{pid: number, tid: number, certain: boolean}} Holder
 *
 * @typedef {object} Course how a fault lies on the timeline
 * @property {number} start of a stall, which may be before the profile's; else `at`
 * @property {number} at when it was logged
 * @property {number} end as far as is known, which may be after the profile's
 * @property {string} program
 * @property {number[]} heaviest the stack that took most of a stall, unless the thread still waits there
 * @property {{length: number, verdict: string}[]} followUps those that found the stall going on
 * @property {{name: string, start: number, length: number, result: ?number}[]} calls
 */

export const [TIME, COUNT, THREAD, PATH, STATE, EVENT, SYSCALL, WEIGHT, SAMPLE_FIELDS] = [0, 1, 2, 3, 4, 5, 6, 7, 8];

export const BLOCKED = 2;

export const STATES = [
  { name: "on CPU", hue: 32, saturation: 88 },
  { name: "waiting for a CPU", hue: 130, saturation: 42 },
  { name: "blocked", hue: 212, saturation: 60 },
  { name: "stopped", hue: 0, saturation: 0 },
];

/** @type {Profile} */
export const profile = JSON.parse(byId("profile").textContent ?? "");

/** @type {(key: string) => string[]} */
export const notesOf = (key) => profile.notes.filter((note) => note[0] === key).map((note) => note[1]);

/** @type {(func: number) => string} */
export const shortName = (func) => profile.words[profile.functions[func].short];

/** @type {(func: number) => string} "parse_row", or for a script "run (server.py)" */
export const titleOf = (func) => {
  const { script, file } = profile.functions[func];
  return script && file ? `${shortName(func)} (${baseName(profile.words[file])})` : shortName(func);
};

/** @type {(func: number) => string} */
export const fullName = (func) => profile.words[profile.functions[func].name];

/** @type {(func: number) => string} */
export const moduleOf = (func) => profile.words[profile.functions[func].module];

/** @type {(path: number) => number} */
export const callerOf = (path) => profile.paths[2 * path];

/** @type {(path: number) => number} */
export const functionOf = (path) => profile.paths[2 * path + 1];

/**
 * The samples of each value of a field, heaviest first.
 * @param {number} key THREAD, STATE or EVENT
 * @param {(at: number) => boolean} takes
 * @returns {[number, number][]}
 */
export function totalsBy(key, takes = () => true) {
  const { samples } = profile;
  /** @type {Map<number, number>} */
  const totals = new Map();
  for (let at = 0; at < samples.length; at += SAMPLE_FIELDS)
    if (takes(at)) totals.set(samples[at + key], (totals.get(samples[at + key]) ?? 0) + samples[at + COUNT]);
  return [...totals].sort((a, b) => b[1] - a[1]);
}

/** The names of the events that have samples, heaviest first. */
export const eventNames = [...new Set(totalsBy(EVENT).map(([event]) => profile.events[event].name))];

/** @type {(name: string) => boolean[]} by event; "" takes all */
export const eventsNamed = (name) => profile.events.map((event) => !name || event.name === name);
