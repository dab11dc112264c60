// The text fields, and the errors that stand in them.

import { byId, control, element } from "./dom.js";
import { change, state } from "./state.js";

/** @typedef {import("./requests.js").Fault} Fault */

const FIELDS = /** @type {const} */ (["graph", "query", "sources", "missing", "assume"]);
const premises = /** @type {HTMLDetailsElement} */ (byId("premises"));

/** @type {Map<string, Fault | undefined>} */
const faults = new Map();

/** @param {string} field */
function mirror(field) {
  return /** @type {HTMLElement} */ (byId(field).previousElementSibling);
}

/** @param {string} field */
function align(field) {
  mirror(field).scrollTo(byId(field).scrollLeft, byId(field).scrollTop);
}

export function showFields() {
  for (const field of FIELDS) {
    if (control(field).value === state[field]) continue;
    control(field).value = state[field];
    mirror(field).replaceChildren();
    if (state[field] && premises.contains(byId(field))) premises.open = true;
  }
}

/**
 * Show an error at its place, or take away the one that came from the same origin.
 * @param {string} origin
 * @param {Fault | undefined} fault
 */
export function showFault(origin, fault) {
  faults.set(origin, fault);
  const current = [...faults.values()];
  byId("panel-error").textContent = current.find((each) => each && !each.field)?.message ?? "";
  for (const field of FIELDS) {
    const own = current.find((each) => each?.field === field);
    byId(`${field}-error`).textContent = own?.message ?? "";
    byId(field).ariaInvalid = String(Boolean(own));
    mirror(field).replaceChildren(...(own?.span ? underlined(state[field], ...own.span) : []));
    if (own) align(field); // which has the browser lay out the whole page
    if (own && premises.contains(byId(field))) premises.open = true;
  }
}

/**
 * @param {string} text
 * @param {number} start In code points, as Python counts.
 * @param {number} end
 */
function underlined(text, start, end) {
  const points = Array.from(text);
  const marked = element("mark", {}, points.slice(start, end).join("") || " ");
  // The last line makes room for the field's scroll bar.
  return [points.slice(0, start).join(""), marked, `${points.slice(end).join("")}\n\n`];
}

for (const field of FIELDS) {
  byId(field).setAttribute("aria-describedby", `${field}-error`);
  byId(field).addEventListener("input", () => change({ [field]: control(field).value }, field));
  byId(field).addEventListener("scroll", () => align(field));
}
// The text can make room for a large drawing. On a phone it starts folded, so that the answer is in sight.
byId("show-text").ariaPressed = String(matchMedia("(width >= 860px)").matches);
byId("show-text").addEventListener("click", () => {
  byId("show-text").ariaPressed = String(byId("show-text").ariaPressed !== "true");
});
byId("graph").addEventListener("focus", () => {
  byId("show-text").ariaPressed = "true";
});
// The answer is there already, so Enter has nothing to send.
byId("query").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) event.preventDefault();
});
