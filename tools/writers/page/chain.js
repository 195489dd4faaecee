// The wait chain of a fault: who waits for whom, beside the stack of the link that is chosen.
import { add, addButton, addPairs, byId, emptied } from "./dom.js";
import { duration } from "./format.js";
import { profile } from "./profile.js";
import { addStack, placeWords } from "./stack.js";
import { change, view } from "./view.js";

/** @typedef {import("./profile.js").Fault} Fault */
/** @typedef {import("./profile.js").FaultThread} FaultThread */

/** @type {(fault: Fault, thread: FaultThread) => string} */
export const faultThreadTitle = (fault, { name, pid, tid }) =>
  `${name || "thread"} (${pid === fault.pid ? `tid ${tid}` : pid === tid ? `pid ${pid}` : `pid ${pid}, tid ${tid}`})`;

/** @type {(waiter: FaultThread, other: FaultThread) => import("./profile.js").Holder | undefined} */
const holding = (waiter, other) => waiter.wait?.holders.find(({ pid, tid }) => pid === other.pid && tid === other.tid);

/** @type {(list: Node, waiter: FaultThread, holder: FaultThread, ending?: string) => void} */
const addArrow = (list, waiter, holder, ending = "") => {
  const isGuess = holding(waiter, holder)?.certain === false;
  const arrow = add(list, "li", "waits on ", isGuess ? "arrow guess" : "arrow");
  const { kind = "", resource = "" } = waiter.wait ?? {};
  add(arrow, "b", resource.startsWith(`${kind}:`) ? resource : `${kind} ${resource}`.trim());
  add(arrow, "span", `${isGuess ? ", perhaps for" : " for"}${ending}`);
};

/** @type {(list: Node, fault: Fault, link: number, doing: string) => HTMLElement} */
const addLink = (list, fault, link, doing) => {
  const thread = fault.threads[fault.chain[link]];
  const item = add(list, "li");
  const button = addButton(item, "", () => change({ link }), "link");
  const title = add(button, "b", faultThreadTitle(fault, thread));
  if (link === 0 && fault.deadline_ns) add(title, "small", `watch “${fault.label}”`, "tag");
  if (thread.pid !== fault.pid) add(title, "small", "another process", "tag");
  add(button, "span", placeWords(thread.frames), "code");
  if (doing) add(button, "span", doing, "faint");
  return item;
};

/** @param {Fault} fault */
export function drawChain(fault) {
  const list = emptied("chain");
  const threads = fault.chain.map((index) => fault.threads[index]);
  const last = threads[threads.length - 1];
  const cycleStart = threads.findIndex((thread) => holding(last, thread));
  byId("chain-and-stack").hidden = !last;
  byId("chain-side").hidden = threads.length < 2 && cycleStart < 0;
  let parent = list;
  threads.forEach((thread, link) => {
    if (link === cycleStart) parent = add(add(list, "li", "", "cycle"), "ol");
    addLink(parent, fault, link, thread === last && cycleStart < 0 ? thread.activity : "");
    if (thread !== last) addArrow(parent, thread, threads[link + 1]);
  });
  if (cycleStart >= 0) addArrow(parent, last, threads[cycleStart], ` ${faultThreadTitle(fault, threads[cycleStart])}`);
}

/** @type {(parent: Node, thread: FaultThread) => void} */
export const addThreadStack = (parent, thread) => {
  if (Object.keys(thread.notes ?? {}).length) addPairs(add(parent, "dl", "", "pairs"), Object.entries(thread.notes ?? {}));
  addStack(parent, thread.frames);
  if (thread.denial) add(parent, "p", `That process may not be read: ${thread.denial.replaceAll("_", " ")}.`, "hint");
  if (thread.frames_are_sampled) add(parent, "p", "This is the thread's latest sample.", "hint");
  if (!thread.outermost_frames) return;
  add(parent, "h3", "The outermost frames of that stack");
  addStack(parent, thread.outermost_frames);
};

/** @param {Fault} fault */
export function showLink(fault) {
  const pane = emptied("stack");
  const thread = fault.threads[fault.chain[view.link]];
  const { heaviest } = profile.courses[view.fault];
  document.querySelectorAll("#chain .link").forEach((button, link) => button.setAttribute("aria-pressed", `${link === view.link}`));
  if (!thread) return;
  const title = faultThreadTitle(fault, thread);
  if (view.link === 0 && heaviest.length) {
    add(pane, "h3", `${title} spent most of the stall here`);
    addStack(pane, heaviest);
    if (placeWords(heaviest) === placeWords(thread.frames) && !thread.notes) return;
  }
  if (fault.logged_late_ns) add(pane, "p", `What follows is from ${duration(fault.logged_late_ns)} after the stall had ended.`, "hint");
  const isCrash = view.link === 0 && fault.kind === "crash";
  add(pane, "h3", `${title} ${isCrash ? "crashed here" : `is ${thread.activity}`}`);
  addThreadStack(pane, thread);
}
