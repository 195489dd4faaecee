// What the page is of: the program, the amount of the chosen event, and what was left out.
import { add, byId, printable } from "./dom.js";
import { baseName, counted, date, dotted, duration } from "./format.js";
import { EVENT, THREAD, eventNames, eventsNamed, notesOf, profile, totalsBy } from "./profile.js";
import { view } from "./view.js";

const programName = printable(notesOf("command")[0] ?? "");

export function fillHeader() {
  byId("command").textContent = programName || "Profile";
  byId("options").hidden = !profile.options;
  byId("options").textContent = `This page was made with ${printable(profile.options)}, and holds only those samples.`;
  for (const warning of [...notesOf("warning"), ...notesOf("children")]) add(byId("warnings"), "li", warning);
  byId("health").textContent = profile.health;
}

export function showSummary() {
  const takesEvent = eventsNamed(view.event);
  const threads = totalsBy(THREAD, (at) => takesEvent[profile.samples[at + EVENT]]);
  const samples = counted(threads.reduce((sum, [, count]) => sum + count, 0), "sample");
  const events = printable(view.event || eventNames.join(" + "));
  byId("summary").textContent = dotted([
    events ? `${samples} of ${events}` : samples,
    counted(threads.length, "thread"),
    duration(profile.duration),
    profile.startedMs && `from ${date(profile.startedMs)}`,
  ]);
  document.title = dotted([printable(profile.faults[view.fault]?.signature ?? ""), baseName(programName), "stackwatch"]);
}
