// Fills the page and joins its controls to the timeline and the flame graph.

/** @type {(key: string) => string[]} */
const notes = (key) =>
  profile.notes.filter((note) => profile.words[note[0]] === key).map((note) => profile.words[note[1]]);

/** @returns {number[]} the threads that have samples, those with most CPU time first */
function threadsByCpu() {
  const cpu = new Float64Array(profile.threads.length);
  for (let at = 0; at < profile.samples.length; at += SAMPLE_FIELDS)
    if (profile.samples[at + STATE] === 0) cpu[profile.samples[at + THREAD]] += profile.samples[at + COUNT];
  return totalsBy(THREAD).map(([thread]) => thread).sort((a, b) => cpu[b] - cpu[a]);
}

/** @param {number[]} threads */
function fillHeader(threads) {
  const total = totalsBy(EVENT).reduce((sum, [, count]) => sum + count, 0);
  const events = totalsBy(EVENT).map(([event]) => profile.words[profile.events[event].name]);
  const started = new Date(profile.startedMs).toISOString().replace("T", " ").slice(0, 19);
  byId("command").textContent = notes("command")[0] ?? "";
  document.title = [...notes("command").slice(0, 1), "stackwatch"].join(" · ");
  byId("summary").textContent = [
    counted(total, "sample"),
    counted(threads.length, "thread"),
    duration(profile.duration),
    events.join(", "),
    profile.startedMs ? `from ${started} UTC` : "",
  ].filter(Boolean).join(" · ");
  byId("verdict").textContent = notes("verdict").join("\n");
  byId("verdict").hidden = !notes("verdict").length;
  for (const warning of notes("warning")) add(byId("warnings"), "li", warning);
  byId("health").textContent = profile.health;
}

/** @param {number[]} threads */
function fillMenus(threads) {
  for (const thread of threads) add(byId("thread"), "option", threadTitle(thread)).value = `${thread}`;
  for (const [state] of totalsBy(STATE).sort()) {
    add(byId("state"), "option", STATES[state].name).value = `${state}`;
    add(byId("legend"), "span", STATES[state].name).style.borderColor = stateColour(state);
  }
  for (const [event] of totalsBy(EVENT))
    add(byId("event"), "option", profile.words[profile.events[event].name]).value = `${event}`;
  byId("event-choice").hidden = totalsBy(EVENT).length < 2;
}

/** @returns {Choice} */
function readChoice() {
  /** @type {(id: string) => ?number} */
  const number = (id) => (field(id).value === "" ? null : Number(field(id).value));
  return {
    from: Math.round((number("from") ?? 0) * 1e9),
    to: Math.round((number("to") ?? Infinity) * 1e9),
    thread: number("thread"),
    state: number("state"),
    event: number("event"),
    group: field("group").value,
  };
}

function main() {
  const threads = threadsByCpu();
  const flame = new Flame();
  const refresh = () => {
    const choice = readChoice();
    const calls = buildTree(choice);
    timeline.showRange(choice.from, choice.to);
    timeline.showThread(choice.thread);
    byId("chosen").textContent = calls[0].total ? `${counted(calls[0].total, "sample")} chosen.` : "No samples match.";
    flame.show(calls);
  };
  /** @type {(from: number, to: number) => void} */
  const chooseRange = (from, to) => {
    field("from").value = `${+(from / 1e9).toFixed(6)}`;
    field("to").value = `${Math.ceil(to / 1e3) / 1e6}`;
    refresh();
  };
  /** @type {(thread: number) => void} */
  const toggleThread = (thread) => {
    field("thread").value = field("thread").value === `${thread}` ? "" : `${thread}`;
    refresh();
  };
  const timeline = new Timeline(threads, toggleThread, chooseRange);
  fillHeader(threads);
  fillMenus(threads);
  for (const id of ["from", "to", "thread", "state", "event", "group"]) byId(id).addEventListener("change", refresh);
  byId("whole").addEventListener("click", () => chooseRange(0, profile.duration));
  byId("unzoom").addEventListener("click", () => flame.zoom(flame.calls[0]));
  byId("search").addEventListener("input", () => flame.search(field("search").value));
  document.addEventListener("keydown", (event) => {
    if (event.target instanceof HTMLInputElement) return;
    if (event.key === "Escape") flame.zoom(flame.calls[0]);
    if (event.key !== "/") return;
    byId("search").focus();
    event.preventDefault();
  });
  window.addEventListener("resize", () => {
    timeline.draw();
    flame.draw();
  });
  timeline.draw();
  chooseRange(0, profile.duration);
}

main();
