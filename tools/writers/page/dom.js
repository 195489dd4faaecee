// Finds and makes elements. Text from the profile reaches the page only as text nodes.

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(id: string) => HTMLInputElement} */
export const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * Spells control characters as the text report does.
 * @type {(text: string) => string}
 */
export const printable = (text) =>
  text.replace(/[\0-\x1f\x7f]/g, (found) => `\\x${found.charCodeAt(0).toString(16).padStart(2, "0")}`);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Node} parent
 * @param {Tag} tag
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = printable(text);
  if (className) element.className = className;
  return element;
}

/** @type {(parent: Node, text: string, onClick: () => void, className?: string) => HTMLButtonElement} */
export const addButton = (parent, text, onClick, className = "") => {
  const button = add(parent, "button", text, className);
  button.type = "button";
  button.addEventListener("click", onClick);
  return button;
};

/** @type {(id: string) => HTMLElement} */
export const emptied = (id) => {
  byId(id).replaceChildren();
  return byId(id);
};

/** @type {(list: Node, pairs: [string, string | undefined][]) => void} */
export const addPairs = (list, pairs) => {
  for (const [key, value] of pairs) {
    if (value === undefined) continue;
    add(list, "dt", key);
    add(list, "dd", value);
  }
};

/**
 * A closed section, whose content is made when it is first opened.
 * @type {(parent: Node, title: string, fill: (body: HTMLElement) => void) => HTMLDetailsElement}
 */
export const addDetails = (parent, title, fill) => {
  const details = add(parent, "details");
  add(details, "summary", title);
  details.addEventListener("toggle", () => fill(add(details, "div")), { once: true });
  return details;
};
