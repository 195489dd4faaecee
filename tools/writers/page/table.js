// The table of functions under the zoomed box.
import { add, addButton, byId, emptied } from "./dom.js";
import { baseName, duration, percent } from "./format.js";
import { fullName, moduleOf, titleOf } from "./profile.js";
import { functionsUnder } from "./tree.js";
import { change, view } from "./view.js";

/** @typedef {import("./tree.js").FunctionSum} Sum */

const FIRST_ROWS = 20;

/** @type {Map<string, (a: Sum, b: Sum) => number>} */
const ORDERS = new Map([
  ["self", (a, b) => b.self - a.self || b.total - a.total],
  ["total", (a, b) => b.total - a.total || b.self - a.self],
  ["name", (a, b) => titleOf(a.func).localeCompare(titleOf(b.func))],
  ["module", (a, b) => baseName(moduleOf(a.func)).localeCompare(baseName(moduleOf(b.func))) || b.self - a.self],
]);

/** @type {(sum: Sum, whole: number, onChoice: () => void) => void} */
const addFunctionRow = ({ func, self, total, time }, whole, onChoice) => {
  const row = add(byId("functions"), "tr");
  for (const part of [self, total]) {
    const cell = add(row, "td", percent(part, whole), "share");
    cell.style.setProperty("--share", percent(part, whole));
    if (time) add(cell, "small", part ? duration((time * part) / total) : "");
  }
  const choose = () => {
    change({ func, search: "" });
    onChoice();
  };
  addButton(add(row, "td"), titleOf(func), choose, "plain code").title = fullName(func);
  add(row, "td", baseName(moduleOf(func)), "faint").title = moduleOf(func);
};

/**
 * @param {import("./flame.js").Flame} flame
 * @param {import("./search.js").Search} search a typed one narrows the table
 */
export function showTable(flame, search) {
  const column = view.sort.replace("-", "");
  const sums = functionsUnder(flame.top).filter(({ func }) => !view.search || search.functions[func]);
  sums.sort(ORDERS.get(column));
  if (view.sort !== column) sums.reverse();
  for (const name of ORDERS.keys()) {
    const falls = (name === "self" || name === "total") === (view.sort === column);
    byId(`sort-${name}`).parentElement?.setAttribute("aria-sort", name !== column ? "none" : falls ? "descending" : "ascending");
    byId(`sort-${name}`).onclick = () => change({ sort: view.sort === name ? `-${name}` : name });
  }
  /** @type {(from: number, to: number) => void} */
  const addRows = (from, to) => {
    for (const sum of sums.slice(from, to)) addFunctionRow(sum, flame.root.total, () => flame.revealCurrent());
    byId("more").hidden = sums.length <= to;
    byId("more").textContent = `Show more (${(sums.length - to).toLocaleString("en")} left)`;
    byId("more").onclick = () => addRows(to, 5 * to);
  };
  emptied("functions");
  addRows(0, FIRST_ROWS);
}
