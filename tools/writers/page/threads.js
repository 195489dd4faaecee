// Threads: their names, the pools that they form, and choosing them by pattern.
import { COUNT, SAMPLE_FIELDS, STATE, THREAD, profile } from "./profile.js";

/** @typedef {{name: string, threads: number[]}} Pool threads whose names differ only in numbers */

const byNumbers = new Intl.Collator("en", { numeric: true }).compare;

/** @type {(thread: number) => string} */
export const threadName = (thread) => profile.threads[thread].name || "thread";

/** @type {(thread: number) => string} */
export const threadTitle = (thread) => `${threadName(thread)} (${profile.threads[thread].tid})`;

/** For each thread, where its samples start and end, and how many were on a CPU. */
export const threadSamples = profile.threads.map(() => ({ first: 0, end: 0, cpu: 0 }));
for (let at = 0; at < profile.samples.length; at += SAMPLE_FIELDS) {
  const own = threadSamples[profile.samples[at + THREAD]];
  if (!own.end) own.first = at;
  own.end = at + SAMPLE_FIELDS;
  if (profile.samples[at + STATE] === 0) own.cpu += profile.samples[at + COUNT];
}

/** Those that have samples, by name, with "pool-2" before "pool-10". */
export const sampledThreads = [...profile.threads.keys()]
  .filter((thread) => threadSamples[thread].end)
  .sort((a, b) => byNumbers(threadTitle(a), threadTitle(b)));

/** @type {(threads: number[]) => Pool[]} */
export const poolsOf = (threads) => {
  /** @type {Map<string, Pool>} */
  const pools = new Map();
  for (const thread of threads) {
    const pattern = threadName(thread).replace(/\d+/g, "*");
    const pool = pools.get(pattern) ?? { name: threadName(thread), threads: [] };
    if (pool.name !== threadName(thread)) pool.name = pattern;
    pool.threads.push(thread);
    pools.set(pattern, pool);
  }
  return [...pools.values()];
};

export const allPools = poolsOf(sampledThreads);

/** @type {Map<number, Pool>} */
export const poolOf = new Map(allPools.flatMap((pool) => pool.threads.map((thread) => [thread, pool])));

/** @type {(who: {pid: number, tid: number}) => number[]} more than one if the tid was used again */
export const threadsWithId = ({ pid, tid }) =>
  sampledThreads.filter((thread) => profile.threads[thread].tid === tid && profile.threads[thread].pid === pid);

/** @type {(fault: number) => number[]} the sampled threads of its chain, in that order */
export const threadsOfFault = (fault) => {
  const found = profile.faults[fault];
  return found ? found.chain.flatMap((link) => threadsWithId(found.threads[link])) : [];
};

/**
 * @param {string} patterns comma-separated: a tid, part of a name, or a whole name with * and ?
 * @returns {number[]}
 */
export function threadsLike(patterns) {
  const tests = patterns.split(",").map((part) => part.trim()).filter(Boolean).map((part) => {
    const source = part.replace(/[^\w*?]/g, "\\$&").replace(/\*+/g, ".*").replace(/\?/g, ".");
    const name = new RegExp(/[*?]/.test(part) ? `^${source}$` : source, "i");
    return (/** @type {number} */ thread) => name.test(threadName(thread)) || `${profile.threads[thread].tid}` === part;
  });
  return sampledThreads.filter((thread) => !tests.length || tests.some((test) => test(thread)));
}

/**
 * @param {import("./view.js").View} view
 * @returns {number[]} those whose samples the flame graph counts
 */
export function chosenThreads({ thread, like, fault }) {
  const alike = threadsLike(like);
  if (!thread) return alike;
  const pool = allPools.find(({ name }) => thread === `pool:${name}`);
  const named = new Set(thread === "fault" ? threadsOfFault(fault) : pool?.threads ?? [Number(thread)]);
  return alike.filter((candidate) => named.has(candidate));
}
