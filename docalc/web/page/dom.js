// Small helpers over the document.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function control(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
export function all(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/**
 * The element that fits the selector, at or around an event's target.
 * @param {Event} event
 * @param {string} selector
 */
export function around(event, selector) {
  return /** @type {HTMLElement | null} */ (event.target instanceof Element ? event.target.closest(selector) : null);
}

/**
 * A new element. Strings among its children become text. Only markup from docalc, which has escaped every name, is
 * ever given as innerHTML.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Node[]} children
 */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, String(value));
  made.append(...children);
  return made;
}

/**
 * A button that is either pressed or not.
 * @param {string} text
 * @param {boolean} pressed
 * @param {() => void} onclick
 */
export function toggle(text, pressed, onclick) {
  return element("button", { type: "button", ariaPressed: String(pressed), onclick }, text);
}

/**
 * Replace an element's children, and keep the keyboard's focus at its place among them.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} children
 */
export function refill(parent, children) {
  const focused = [...parent.children].indexOf(document.activeElement ?? parent);
  parent.replaceChildren(...children);
  children[focused]?.focus();
}

let fading = 0;

/**
 * Show a message for a while.
 * @param {string} message
 */
export function toast(message) {
  byId("toast").textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => byId("toast").replaceChildren(), 2500 + 50 * message.length);
}
