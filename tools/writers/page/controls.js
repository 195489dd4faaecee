// The menus, fields and keys. Each changes the view, and shows only what the view holds.
import { stateColour } from "./activity.js";
import { add, byId, field } from "./dom.js";
import { counted } from "./format.js";
import { STATE, STATES, eventNames, profile, titleOf, totalsBy } from "./profile.js";
import { allPools, threadTitle } from "./threads.js";
import { change, view } from "./view.js";

const NO_ZOOM = { under: "", path: 0 };

/** @type {(menu: Node, text: string, value: string | number) => void} */
const addOption = (menu, text, value) => {
  add(menu, "option", text).value = `${value}`;
};

function fillMenus() {
  const menu = byId("thread");
  if (profile.faults.length) addOption(menu, "those of the fault", "fault");
  for (const { name, threads } of allPools) {
    if (threads.length > 1) addOption(menu, `${name} (${counted(threads.length, "thread")})`, `pool:${name}`);
    else addOption(menu, threadTitle(threads[0]), threads[0]);
  }
  for (const { name, threads } of allPools.filter((pool) => pool.threads.length > 1)) {
    const group = Object.assign(add(menu, "optgroup"), { label: name });
    for (const thread of threads) addOption(group, threadTitle(thread), thread);
  }
  for (const [state] of totalsBy(STATE).sort()) {
    addOption(byId("state"), STATES[state].name, state);
    add(byId("legend"), "span", STATES[state].name).style.borderColor = stateColour(state);
  }
  if (profile.courses.some(({ start, end }) => start < end)) add(byId("legend"), "span", "stalled", "stalled");
  for (const name of eventNames) addOption(byId("event"), name, name);
  byId("event-choice").hidden = eventNames.length < 2;
}

/** @type {(id: string, event: string, changes: (value: string) => Partial<import("./view.js").View>) => void} */
const bind = (id, event, changes) =>
  byId(id).addEventListener(event, () => change(changes(field(id).value), event === "input" ? id : ""));

/** @param {import("./flame.js").Flame} flame */
function bindKeys(flame) {
  byId("search").addEventListener("input", () => flame.found.length && flame.revealCurrent());
  byId("search").addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && flame.nextMatch(shiftKey ? -1 : 1));
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    const typing = target instanceof HTMLInputElement && target.type !== "checkbox";
    if (key === "/" && !typing && !event.ctrlKey && !event.metaKey) field("search").focus();
    else if (key !== "Escape") return;
    else if (target === field("search") && field("search").value) change({ search: "", func: 0 });
    else if (target === field("search")) byId("flame").focus();
    else if (target === field("like")) change({ like: "" });
    else if (typing) showControls();
    else change(NO_ZOOM);
    event.preventDefault();
  });
}

/** @param {import("./flame.js").Flame} flame */
export function setUpControls(flame) {
  fillMenus();
  bind("from", "change", (value) => ({ from: Number(value) * 1e9 }));
  bind("to", "change", (value) => ({ to: value ? Number(value) * 1e9 : profile.duration }));
  bind("thread", "change", (thread) => ({ thread }));
  bind("like", "input", (like) => ({ like, thread: "" }));
  bind("state", "change", (state) => ({ state: Number(state) }));
  bind("event", "change", (event) => ({ event }));
  bind("group", "change", (group) => ({ group, ...NO_ZOOM }));
  bind("search", "input", (search) => ({ search, func: 0 }));
  bind("regex", "change", () => ({ regex: Number(field("regex").checked) }));
  bind("narrow", "click", () => ({ left: view.from, right: view.to }));
  bind("whole", "click", () => ({ from: 0, to: profile.duration, left: 0, right: profile.duration }));
  bind("unzoom", "click", () => NO_ZOOM);
  bindKeys(flame);
  // Back to another document may have restored the fields behind the script's back.
  window.addEventListener("pageshow", showControls);
}

export function showControls() {
  const { from, to, left, right, thread, like, state, event, group, func } = view;
  const seconds = { from: Math.floor(from / 1e3) / 1e6, to: Math.ceil(to / 1e3) / 1e6 };
  const values = { ...seconds, thread, like, state, event, group, search: func ? titleOf(func) : view.search };
  for (const [id, value] of Object.entries(values)) if (field(id).value !== `${value}`) field(id).value = `${value}`;
  field("regex").checked = view.regex === 1;
  field("narrow").disabled = from === to || (from === left && to === right);
  field("whole").disabled = from + left === 0 && Math.min(to, right) === profile.duration;
}
