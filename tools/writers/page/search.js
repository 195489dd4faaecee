// Finds the functions that a search means.
import { callerOf, fullName, functionOf, profile, titleOf } from "./profile.js";

/**
 * @typedef {object} Search
 * @property {boolean} active
 * @property {string} problem why it finds nothing, if it is no regular expression
 * @property {boolean[]} functions whether each matches
 * @property {boolean[]} paths whether each passes through one that does
 */

/** @type {(text: string, regex: number) => (name: string) => boolean} in any case; it may throw */
const testFor = (text, regex) => {
  const lower = text.toLowerCase();
  const pattern = regex ? new RegExp(text, "i") : null;
  return (name) => (pattern ? pattern.test(name) : name.toLowerCase().includes(lower));
};

/**
 * @param {import("./view.js").View} view
 * @returns {Search}
 */
export function runSearch({ search, regex, func }) {
  /** @type {Search} */
  const result = { active: Boolean(search || func), problem: "", functions: [], paths: [] };
  if (!result.active) return result;
  try {
    const test = testFor(search, regex);
    result.functions = profile.functions.map((_, id) =>
      func ? id === func : id > 0 && (test(fullName(id)) || test(titleOf(id))),
    );
  } catch {
    result.problem = "That is not a regular expression.";
  }
  result.paths.push(false);
  for (let path = 1; 2 * path < profile.paths.length; path++)
    result.paths.push(result.paths[callerOf(path)] || result.functions[functionOf(path)]);
  return result;
}
