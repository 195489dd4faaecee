// The call tree of the chosen samples, and sums over it.
import { COUNT, EVENT, PATH, SAMPLE_FIELDS, STATE, STATES, TIME, WEIGHT } from "./profile.js";
import { callerOf, eventNames, eventsNamed, functionOf, profile, titleOf } from "./profile.js";
import { chosenThreads, poolOf, threadSamples, threadTitle } from "./threads.js";
import { counted } from "./format.js";

/**
 * @typedef {object} Call a node of a call tree
 * @property {string} name
 * @property {number} func 0 for the root and for groups
 * @property {string} group with `path`, it finds this call again in another tree
 * @property {number} path
 * @property {?Call} parent
 * @property {Call[]} children heaviest first
 * @property {number} total the weight of the samples through it, which shares are taken of
 * @property {number} self the weight of those that end in it
 * @property {number} count its samples
 * @property {number} time the time that they stand for; 0 if the event is not time
 * @property {number[]} states its total, by state
 *
 * @typedef {object} Tree
 * @property {Call[]} calls each after its parent, so the root first
 * @property {Map<string, Map<number, Call>>} groups the calls by group and path; the root is in ""
 *
 * @typedef {{func: number, self: number, total: number, time: number}} FunctionSum
 */

/** @type {(at: number, from: number, to: number) => number} how many of a sample's counts lie in the range */
const countWithin = (at, from, to) => {
  const time = profile.samples[at + TIME];
  const count = profile.samples[at + COUNT];
  const { period } = profile.events[profile.samples[at + EVENT]];
  /** @type {(limit: number) => number} */
  const before = (limit) => (limit > time ? Math.min(count, Math.ceil((limit - time) / period)) : 0);
  return before(to) - before(from);
};

/** @type {(thread: number, group: string) => string} */
const groupOfThread = (thread, group) => {
  if (group === "none") return "";
  if (group === "thread") return threadTitle(thread);
  const { name, threads } = /** @type {import("./threads.js").Pool} */ (poolOf.get(thread));
  return threads.length > 1 ? `${name} (${counted(threads.length, "thread")})` : name;
};

/** @type {(tree: Tree, parent: ?Call, group: string, path: number) => Call} */
const addCall = (tree, parent, group, path) => {
  const func = functionOf(path);
  const name = path ? titleOf(func) : group || "all";
  /** @type {Call} */
  const call = { name, func, group, path, parent, children: [], total: 0, self: 0, count: 0, time: 0, states: [0, 0, 0, 0] };
  parent?.children.push(call);
  tree.calls.push(call);
  if (!path) tree.groups.set(group, new Map());
  tree.groups.get(group)?.set(path, call);
  return call;
};

/** @type {(tree: Tree, group: string, leaf: number) => Call} with its callers, if they are new */
const callFor = (tree, group, leaf) => {
  if (!tree.groups.has(group)) addCall(tree, tree.calls[0], group, 0);
  const known = /** @type {Map<number, Call>} */ (tree.groups.get(group));
  const missing = [];
  let call;
  for (let path = leaf; !(call = known.get(path)); path = callerOf(path)) missing.push(path);
  for (const path of missing.reverse()) call = addCall(tree, call, group, path);
  return call;
};

/** @param {Call[]} calls */
function sumUp(calls) {
  for (let i = calls.length - 1; i >= 0; i--) {
    const { parent, states, children, count, time } = calls[i];
    calls[i].total = states[0] + states[1] + states[2] + states[3];
    if (children.length > 1) children.sort((a, b) => b.total - a.total);
    if (!parent) continue;
    parent.count += count;
    parent.time += time;
    for (let state = 0; state < states.length; state++) parent.states[state] += states[state];
  }
}

/**
 * @param {import("./view.js").View} view
 * @returns {Tree}
 */
export function buildTree(view) {
  const { samples, events } = profile;
  const takesEvent = eventsNamed(view.event);
  const weighed = view.event || eventNames.length < 2; // the weights of unlike events do not add up
  /** @type {Tree} */
  const tree = { calls: [], groups: new Map() };
  addCall(tree, null, "", 0);
  for (const thread of chosenThreads(view)) {
    const group = groupOfThread(thread, view.group);
    for (let at = threadSamples[thread].first; at < threadSamples[thread].end; at += SAMPLE_FIELDS) {
      const state = samples[at + STATE];
      const count = countWithin(at, view.from, view.to);
      if (!count || !takesEvent[samples[at + EVENT]] || (view.state >= 0 && view.state !== state)) continue;
      const call = callFor(tree, view.group === "state" ? STATES[state].name : group, samples[at + PATH]);
      const { period } = events[samples[at + EVENT]];
      const weight = weighed ? count * (samples[at + WEIGHT] || period || 1) : count;
      call.self += weight;
      call.states[state] += weight;
      call.count += count;
      call.time += weighed ? count * period : 0;
    }
  }
  sumUp(tree.calls);
  return tree;
}

/** @type {(tree: Tree, group: string, path: number) => Call} that call, or the nearest caller that the tree has */
export const findCall = (tree, group, path) => {
  const known = tree.groups.get(group);
  while (known && !known.has(path)) path = callerOf(path);
  return known?.get(path) ?? tree.calls[0];
};

/**
 * The calls under `top` that match and have no caller that does, heaviest first.
 * @type {(top: Call, matches: boolean[]) => Call[]}
 */
export const outermostMatches = (top, matches) => {
  const found = [];
  const pending = [top];
  for (let call; (call = pending.pop()); ) {
    if (matches[call.func]) found.push(call);
    else for (const child of call.children) pending.push(child);
  }
  return found.sort((a, b) => b.total - a.total);
};

/**
 * Each function under `top`. A recursion counts once.
 * @type {(top: Call) => FunctionSum[]}
 */
export const functionsUnder = (top) => {
  /** @type {Map<number, FunctionSum>} */
  const sums = new Map();
  const depthOf = new Uint32Array(profile.functions.length);
  /** @type {Call[]} */
  const open = [];
  const pending = [top];
  for (let call; (call = pending.pop()); ) {
    while (open.length && open[open.length - 1] !== call.parent) depthOf[open.pop()?.func ?? 0]--;
    const sum = sums.get(call.func) ?? { func: call.func, self: 0, total: 0, time: 0 };
    sums.set(call.func, sum);
    sum.self += call.self;
    if (!depthOf[call.func]++) {
      sum.total += call.total;
      sum.time += call.time;
    }
    open.push(call);
    for (const child of call.children) pending.push(child);
  }
  return [...sums.values()].filter(({ func }) => func);
};
