// Paints one row of the timeline, and says what lies at a point of it.
import { activities, activityAt, stateColour } from "./activity.js";
import { BLOCKED, COUNT, EVENT, PATH, SAMPLE_FIELDS, STATE, STATES, TIME } from "./profile.js";
import { eventsNamed, profile, shortName } from "./profile.js";
import { threadSamples } from "./threads.js";
import { view } from "./view.js";

const LANE_PIXELS = 22;
const MATCH_PIXELS = 6;
const LANE_LABEL_PIXELS_MIN = 44;
const [STALL_COLOUR, MATCH_COLOUR, LANE_INK] = ["#f0645c", "#c026d3", "#10151c"];

/**
 * Visits the samples of the chosen event that overlap a range, with their times cut to it.
 * @type {(threads: number[], from: number, to: number, visit: (at: number, start: number, end: number) => void) => void}
 */
const eachSampleWithin = (threads, from, to, visit) => {
  const { samples, events } = profile;
  const takesEvent = eventsNamed(view.event);
  for (const thread of threads) {
    for (let at = threadSamples[thread].first; at < threadSamples[thread].end; at += SAMPLE_FIELDS) {
      const start = samples[at + TIME];
      const end = start + samples[at + COUNT] * events[samples[at + EVENT]].step;
      if (start >= to) break;
      if (end > from && takesEvent[samples[at + EVENT]]) visit(at, Math.max(start, from), Math.min(end, to));
    }
  }
};

/**
 * What the threads did in a range, as shares of all that they did there, largest first.
 * @type {(threads: number[], from: number, to: number) => {words: string, share: number}[]}
 */
export const activitiesWithin = (threads, from, to) => {
  /** @type {Map<number, number>} */
  const times = new Map();
  let whole = 0;
  eachSampleWithin(threads, from, to, (at, start, end) => {
    times.set(activityAt(at), (times.get(activityAt(at)) ?? 0) + end - start);
    whole += end - start;
  });
  return [...times].sort((a, b) => b[1] - a[1]).map(([id, time]) => ({ words: activities[id].words, share: time / whole }));
};

/**
 * For each pixel column: the share of each state, the activity that leads in each state (by
 * majority vote), and whether a search matches.
 * @param {number[]} threads
 * @param {number} width
 * @param {boolean[]} matches by path
 */
function measureLane(threads, width, matches) {
  const cells = width * STATES.length;
  const [shares, votes, leaders] = [new Float32Array(cells), new Float32Array(cells), new Uint32Array(cells)];
  const matched = new Uint8Array(width);
  const scale = width / (view.right - view.left);
  eachSampleWithin(threads, view.left, view.right, (at, start, end) => {
    const [left, right] = [(start - view.left) * scale, Math.min((end - view.left) * scale, width)];
    const activity = activityAt(at);
    for (let x = Math.floor(left); x < right; x++) {
      const cell = x * STATES.length + profile.samples[at + STATE];
      const part = Math.min(right, x + 1) - Math.max(left, x);
      shares[cell] += part / threads.length;
      votes[cell] += leaders[cell] === activity ? part : -part;
      if (votes[cell] < 0) [leaders[cell], votes[cell]] = [activity, -votes[cell]];
      if (matches[profile.samples[at + PATH]]) matched[x] = 1;
    }
  });
  return { width, shares, leaders, matched };
}

/** @type {(pen: CanvasRenderingContext2D, lane: ReturnType<typeof measureLane>, stalled: Uint8Array) => void} */
const paintColumns = (pen, { width, shares, leaders }, stalled) => {
  for (let x = 0; x < width; x++) {
    for (let state = 0, filled = 0; state < STATES.length; state++) {
      const cell = x * STATES.length + state;
      if (!shares[cell]) continue;
      const height = Math.max(shares[cell] * LANE_PIXELS, 1); // so that a lone sample shows
      filled += height;
      pen.fillStyle = state !== BLOCKED ? stateColour(state) : stalled[x] ? STALL_COLOUR : activities[leaders[cell]].colour;
      pen.fillRect(x, LANE_PIXELS - filled, 1, height);
    }
    pen.fillStyle = STALL_COLOUR;
    if (stalled[x]) for (const y of [0, LANE_PIXELS - 3]) pen.fillRect(x, y, 1, 3);
  }
};

/** @type {(pen: CanvasRenderingContext2D, lane: ReturnType<typeof measureLane>) => void} names long stretches */
const paintLabels = (pen, { width, shares, leaders }) => {
  /** @type {(x: number) => number} */
  const functionAt = (x) => {
    const state = STATES.findIndex((_, candidate) => shares[x * STATES.length + candidate] > 0.6);
    return state < 0 ? 0 : activities[leaders[x * STATES.length + state]].func;
  };
  Object.assign(pen, { fillStyle: LANE_INK, font: "11px ui-monospace, monospace", textBaseline: "middle" });
  const character = pen.measureText("m").width;
  for (let start = 0, end = 1; start < width; start = end++) {
    const func = functionAt(start);
    while (end < width && functionAt(end) === func) end++;
    if (!func || end - start < LANE_LABEL_PIXELS_MIN) continue;
    const [name, room] = [shortName(func), Math.floor((end - start - 8) / character)];
    pen.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, start + 4, LANE_PIXELS / 2 + 1);
  }
};

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number[]} threads
 * @param {import("./profile.js").Course[]} stalls of these threads
 * @param {boolean[]} matches by path
 */
export function paintLane(canvas, width, threads, stalls, matches) {
  const lane = measureLane(threads, width, matches);
  const stalled = new Uint8Array(width);
  /** @type {(time: number) => number} */
  const column = (time) => Math.max(((time - view.left) * width) / (view.right - view.left), 0);
  for (const { start, end } of stalls) stalled.fill(1, Math.floor(column(start)), Math.ceil(column(end)));
  const density = Math.ceil(devicePixelRatio);
  Object.assign(canvas, { width: width * density, height: LANE_PIXELS * density });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(density, density);
  paintColumns(pen, lane, stalled);
  pen.fillStyle = MATCH_COLOUR;
  lane.matched.forEach((matched, x) => matched && pen.fillRect(x, LANE_PIXELS - MATCH_PIXELS, 1, MATCH_PIXELS));
  paintLabels(pen, lane);
}
