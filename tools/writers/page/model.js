// The profile that the page carries, and the call trees made from it. Times are in nanoseconds
// from the first sample. The page's scripts share one scope, in the order that html.c gives.
"use strict";

/**
 * @typedef {object} Profile
 * @property {number} duration
 * @property {number} startedMs Unix time, or 0
 * @property {string[]} words all other text is an index into these
 * @property {[number, number][]} notes key and value
 * @property {string} health
 * @property {{tid: number, name: number}[]} threads
 * @property {{name: number, period: number, step: number}[]} events
 * @property {Record<number, [number, number]>} origins module and source file, by label
 * @property {number[]} paths caller's path and label, for each path
 * @property {number[]} samples time, count, thread, path, state and event, for each sample
 *
 * @typedef {object} Choice null takes all
 * @property {number} from
 * @property {number} to
 * @property {?number} thread
 * @property {?number} state
 * @property {?number} event
 * @property {string} group "name", "thread", "state" or "none"
 *
 * @typedef {object} Call a node of a call tree
 * @property {string} name
 * @property {number} label its word; 0 for the root and for groups
 * @property {?Call} parent
 * @property {Call[]} children
 * @property {number} total
 * @property {number} self
 * @property {number[]} states its total, by state
 */

const [TIME, COUNT, THREAD, PATH, STATE, EVENT, SAMPLE_FIELDS] = [0, 1, 2, 3, 4, 5, 6];

const STATES = [
  { name: "on CPU", hue: 24, saturation: 85 },
  { name: "waiting for a CPU", hue: 150, saturation: 45 },
  { name: "blocked", hue: 212, saturation: 60 },
  { name: "stopped", hue: 0, saturation: 0 },
];

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(id: string) => HTMLInputElement} */
const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {Profile} */
const profile = JSON.parse(byId("profile").textContent ?? "");

/**
 * Adds an element. Text from the profile reaches the page only as textContent.
 * @type {<K extends keyof HTMLElementTagNameMap>(parent: Node, tag: K, text?: string) =>
 *   HTMLElementTagNameMap[K]}
 */
const add = (parent, tag, text = "") => {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
};

/** @type {(part: number, whole: number) => string} */
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(ns: number) => string} */
const duration = (ns) =>
  ns >= 1e9 ? `${+(ns / 1e9).toFixed(3)} s` : `${+(ns / 1e6).toFixed(3)} ms`;

/** @type {(thread: number) => string} */
const threadName = (thread) => profile.words[profile.threads[thread].name] || "thread";

/** @type {(thread: number) => string} */
const threadTitle = (thread) => `${threadName(thread)} (${profile.threads[thread].tid})`;

/** @type {(label: number) => string[]} */
const originOf = (label) => (profile.origins[label] ?? [0, 0]).map((word) => profile.words[word]);

/**
 * The samples of each value of a field, heaviest first.
 * @param {number} key THREAD, STATE or EVENT
 * @returns {[number, number][]}
 */
function totalsBy(key) {
  const totals = new Map();
  for (let at = 0; at < profile.samples.length; at += SAMPLE_FIELDS) {
    const value = profile.samples[at + key];
    totals.set(value, (totals.get(value) ?? 0) + profile.samples[at + COUNT]);
  }
  return [...totals].sort((a, b) => b[1] - a[1]);
}

/**
 * How many counts of the sample at this index the choice takes.
 * @param {number} at
 * @param {Choice} choice
 * @returns {number}
 */
function chosenCount(at, choice) {
  const { samples, events } = profile;
  if ((choice.thread ?? samples[at + THREAD]) !== samples[at + THREAD]) return 0;
  if ((choice.state ?? samples[at + STATE]) !== samples[at + STATE]) return 0;
  if ((choice.event ?? samples[at + EVENT]) !== samples[at + EVENT]) return 0;
  const time = samples[at + TIME];
  const count = samples[at + COUNT];
  const period = events[samples[at + EVENT]].period;
  /** @type {(limit: number) => number} */
  const before = (limit) => (limit > time ? Math.min(count, Math.ceil((limit - time) / period)) : 0);
  return Math.max(0, before(choice.to) - before(choice.from));
}

/** @type {(at: number, group: string) => string} */
const groupName = (at, group) => {
  if (group === "state") return STATES[profile.samples[at + STATE]].name;
  if (group === "none") return "";
  return (group === "name" ? threadName : threadTitle)(profile.samples[at + THREAD]);
};

/**
 * @param {Choice} choice
 * @returns {Call[]} the tree's nodes, each after its parent, so the root first
 */
function buildTree(choice) {
  const { samples, paths, words } = profile;
  /** @type {Call[]} */
  const calls = [];
  /** @type {(parent: ?Call, name: string, label: number) => Call} */
  const create = (parent, name, label) => {
    const call = { name, label, parent, children: [], total: 0, self: 0, states: [0, 0, 0, 0] };
    parent?.children.push(call);
    calls.push(call);
    return call;
  };
  /** @type {(known: Map<number, Call>, leaf: number) => Call} */
  const callOf = (known, leaf) => {
    const missing = [];
    let call;
    for (let path = leaf; !(call = known.get(path)); path = paths[2 * path]) missing.push(path);
    for (const path of missing.reverse()) {
      call = create(call, words[paths[2 * path + 1]], paths[2 * path + 1]);
      known.set(path, call);
    }
    return call;
  };
  const root = create(null, "all", 0);
  const groups = new Map([["", new Map([[0, root]])]]);
  for (let at = 0; at < samples.length; at += SAMPLE_FIELDS) {
    const count = chosenCount(at, choice);
    if (!count) continue;
    const name = groupName(at, choice.group);
    const known = groups.get(name) ?? new Map([[0, create(root, name, 0)]]);
    groups.set(name, known);
    const call = callOf(known, samples[at + PATH]);
    call.self += count;
    call.states[samples[at + STATE]] += count;
  }
  sumUp(calls);
  return calls;
}

/** @param {Call[]} calls */
function sumUp(calls) {
  for (let i = calls.length - 1; i >= 0; i--) {
    const { parent, states, children } = calls[i];
    calls[i].total = states[0] + states[1] + states[2] + states[3];
    if (children.length > 1) children.sort((a, b) => b.total - a.total);
    for (let state = 0; parent && state < states.length; state++) parent.states[state] += states[state];
  }
}

/**
 * The samples under `top` that pass through a call that matches. Recursion counts once.
 * @param {Call} top
 * @param {(call: Call) => boolean} matches
 * @returns {number}
 */
function samplesThrough(top, matches) {
  let total = 0;
  const pending = [top];
  for (let call; (call = pending.pop()); ) {
    if (matches(call)) total += call.total;
    else for (const child of call.children) pending.push(child);
  }
  return total;
}

/**
 * Self and total samples of each function, by falling self.
 * @param {Call} top
 * @returns {{label: number, self: number, total: number}[]}
 */
function functionsUnder(top) {
  const functions = new Map();
  /** @type {Call[]} */
  const open = [];
  const pending = [top];
  for (let call; (call = pending.pop()); ) {
    while (open.length && open[open.length - 1] !== call.parent) functions.get(open.pop()?.label).open--;
    const entry = functions.get(call.label) ?? { label: call.label, self: 0, total: 0, open: 0 };
    functions.set(call.label, entry);
    entry.self += call.self;
    if (!entry.open++) entry.total += call.total;
    open.push(call);
    for (const child of call.children) pending.push(child);
  }
  return [...functions.values()].filter((entry) => entry.self).sort((a, b) => b.self - a.self);
}
