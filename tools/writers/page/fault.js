// The top of the page: the verdict and all that the log holds on one fault.
import { addThreadStack, drawChain, faultThreadTitle } from "./chain.js";
import { add, addButton, addDetails, addPairs, byId, emptied, printable } from "./dom.js";
import { counted, date, dotted, duration } from "./format.js";
import { notesOf, profile } from "./profile.js";
import { placeWords } from "./stack.js";
import { openFault, view } from "./view.js";

/** @typedef {import("./profile.js").Fault} Report */
/** @typedef {import("./profile.js").Course} Course */

const NAMES_SHOWN = 3;

/** @type {(fault: Report) => string | undefined} */
const dateOf = ({ realtime_ns }) => (realtime_ns ? date(realtime_ns / 1e6) : undefined);

/** @type {(fault: Report) => string} */
const outcomeOf = ({ recovered, duration_ns, signal }) => {
  if (recovered === undefined) return signal?.name ?? "";
  return recovered ? `recovered after ${duration(duration_ns)}` : `at least ${duration(duration_ns)}, no recovery logged`;
};

/** @type {(ns: number) => string} from when the fault was logged */
const offsetWords = (ns) => `${ns < 0 ? "−" : "+"}${duration(Math.abs(ns))}`;

/** @type {(fault: Report, course: Course) => [string, string | undefined][]} */
const factsOf = (fault, course) => {
  const { signal, reason, deadline_ns } = fault;
  const subject = fault.threads[fault.chain[0]];
  const who = subject ? faultThreadTitle(fault, subject) : `tid ${fault.tid}`;
  return [
    ["Signature", fault.signature],
    ["Reason", reason && dotted([reason.kind.replaceAll("_", " "), reason.type, reason.message, reason.library])],
    ["Signal", signal && dotted([signal.name, signal.code_name, signal.address, signal.sender && `sent by pid ${signal.sender}`])],
    ["Thread", deadline_ns ? `${who}, watched as “${fault.label}” with a deadline of ${duration(deadline_ns)}` : who],
    ["Process", `${course.program} (pid ${fault.pid})`],
  ];
};

/** @type {(parent: Node, title: string, pairs: [string, string][]) => void} */
const addPanel = (parent, title, pairs) => {
  if (!pairs.length) return;
  const panel = add(parent, "div");
  add(panel, "h3", title);
  addPairs(add(panel, "dl", "", "pairs"), pairs);
};

/** @type {(fault: Report, course: Course) => void} */
const showContext = (fault, course) => {
  const context = emptied("context");
  /** @type {[string, string][]} */
  const followUps = course.followUps.map(({ length, verdict }) => [`after ${duration(length)}`, verdict]);
  if (fault.recovered) followUps.push([`after ${duration(fault.duration_ns)}`, "recovered"]);
  addPanel(context, "Notes", Object.entries(fault.notes));
  addPanel(context, "Breadcrumbs", fault.breadcrumbs.map(({ time_ns, tid, text }) => [offsetWords(time_ns), `${text} (tid ${tid})`]));
  addPanel(context, "Follow-ups", followUps);
};

/** @type {(parent: Node, fault: Report, others: Report["threads"]) => void} those with one stack share an entry */
const addOtherThreads = (parent, fault, others) => {
  /** @type {Map<string, Report["threads"]>} */
  const groups = new Map();
  for (const thread of others) {
    const key = JSON.stringify([thread.frames, thread.activity, thread.notes]);
    if (!groups.get(key)?.push(thread)) groups.set(key, [thread]);
  }
  for (const group of groups.values()) {
    const names = group.slice(0, NAMES_SHOWN).map((thread) => faultThreadTitle(fault, thread)).join(", ");
    const more = group.length > NAMES_SHOWN ? ` and ${group.length - NAMES_SHOWN} more` : "";
    const place = group[0].wait ? `, from ${placeWords(group[0].frames)}` : "";
    addDetails(parent, `${names}${more}: ${group[0].activity}${place}`, (body) => addThreadStack(body, group[0]));
  }
};

/** @type {(fault: Report, course: Course) => void} */
const showAppendices = (fault, course) => {
  const parent = emptied("appendices");
  const others = fault.threads.filter((_, index) => !fault.chain.includes(index));
  /** @type {(title: string, pairs: [string, string][], className: string) => unknown} */
  const addList = (title, pairs, className) =>
    pairs.length && addDetails(parent, title, (body) => addPairs(add(body, "dl", "", className), pairs));
  if (others.length) addDetails(parent, counted(others.length, "other thread"), (body) => addOtherThreads(body, fault, others));
  addList("Registers", Object.entries(fault.registers ?? {}), "pairs registers code");
  /** @type {[string, string][]} */
  const calls = course.calls.map(({ name, start, length, result }) => [
    offsetWords(start - course.at),
    `${name}() ${result === null ? "in flight" : `= ${result}`}, ${duration(length)}`,
  ]);
  addList("Last system calls of that thread", calls, "pairs code");
};

export function listFaults() {
  byId("faults").hidden = profile.faults.length < 2;
  profile.faults.forEach((fault, index) => {
    const button = addButton(byId("faults"), "", () => openFault(index));
    add(button, "span", dotted([dateOf(fault), `pid ${fault.pid}`, outcomeOf(fault)]), "faint");
    add(button, "span", fault.signature, "code");
  });
}

/** A log of 0.1.0 has no record of its fault, only these two lines. */
function showBareVerdict() {
  byId("fault").hidden = !notesOf("verdict").length;
  byId("chain-and-stack").hidden = byId("fault-head").hidden = true;
  byId("verdict").textContent = notesOf("verdict").map(printable).join("\n");
  addPairs(emptied("facts"), notesOf("signature").map((signature) => ["Signature", signature]));
}

export function showFault() {
  const [fault, course] = [profile.faults[view.fault], profile.courses[view.fault]];
  if (!fault) return showBareVerdict();
  [...byId("faults").children].forEach((button, index) => button.setAttribute("aria-pressed", `${index === view.fault}`));
  byId("fault").className = fault.kind === "dump" ? "calm" : "";
  byId("kind").textContent = fault.kind;
  byId("outcome").textContent = outcomeOf(fault);
  byId("when").textContent = dateOf(fault) ?? "";
  byId("verdict").textContent = printable(fault.verdict);
  addPairs(emptied("facts"), factsOf(fault, course));
  drawChain(fault);
  showContext(fault, course);
  showAppendices(fault, course);
}
