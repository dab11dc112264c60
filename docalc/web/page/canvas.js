// The drawing: docalc's picture, the part of it that is in view, and the marks on it.

import { byId, control } from "./dom.js";
import { showFault } from "./fields.js";
import { latest } from "./requests.js";
import { state } from "./state.js";

/** @typedef {{x: number, y: number}} Point */
/** @typedef {[string, string, string]} Link */
/** @typedef {{name: string, box: [number, number, number, number], marks: string[]}} Variable */
/**
 * @typedef {object} Drawing
 * @property {string} svg
 * @property {[number, number, number, number]} bounds
 * @property {Point | null} unit
 * @property {Variable[]} nodes
 * @property {{link: Link, path: string}[]} edges
 * @property {string[]} kinds
 * @property {boolean} lagged
 * @property {string} effect
 * @property {string} meaning
 */
/** @typedef {{caption: string}} Marks docalc's own data, which goes back to it as it came. */

const SMALLEST = 0.15; // below this scale nothing could be made out
const LARGEST = 1.35; // the scale at which a small graph is shown

/** @type {Drawing} */
const BLANK = {
  ...{ svg: "", bounds: [0, 0, 0, 0], unit: null, effect: "", meaning: "" },
  ...{ nodes: [], edges: [], kinds: [], lagged: false },
};

export let drawing = BLANK;
/** Fires "drawn" for each new drawing. */
export const canvas = byId("canvas");
export const view = { x: 0, y: 0, scale: LARGEST }; // its centre, and the pixels for one unit of the picture

/** @type {string | null} */
let drawnText = null;
let painted = "";
let mustFit = true;
/** @type {Marks | null} */
let resting = null;
/** @type {Marks | null} */
let pointed = null;

export function isDrawn() {
  return drawnText === state.graph;
}

/**
 * Draw the graph's text, unless the drawing is of that already.
 * @param {() => void} [known] Called once the text has been read, unless a later call has taken over.
 */
export async function draw(known = () => {}) {
  if (isDrawn()) {
    known();
    if (byId("picture").classList.contains("stale")) repaint();
    return showStale(undefined);
  }
  const text = state.graph;
  const reply = await latest("draw", { action: "draw", graph: text });
  if (!reply || text !== state.graph) return;
  if (!reply.error) return adopt(reply, text, false, known);
  showStale(reply.error);
  known();
}

/** @param {import("./requests.js").Fault | undefined} fault While the text has one, the last drawing stays. */
function showStale(fault) {
  showFault("draw", fault);
  if (fault) byId("caption").replaceChildren();
  if (fault) paint(drawing.svg);
  byId("picture").classList.toggle("stale", Boolean(fault));
}

/**
 * @param {Drawing} next
 * @param {string} text
 * @param {boolean} steady Whether to leave the view alone while the graph is still in it.
 * @param {() => void} known Called before the painting, so that docalc can work on the answer meanwhile.
 */
export function adopt(next, text, steady, known) {
  const moved = next.bounds.some((number, index) => Math.abs(number - (drawing.bounds[index] ?? 0)) > 60);
  const wasInView = isInView();
  if (next.meaning !== drawing.meaning) resting = pointed = null;
  [drawing, drawnText] = [next, text];
  known();
  showStale(undefined);
  byId("empty").hidden = next.nodes.length > 0;
  byId("lags").hidden = !next.lagged;
  control("query").placeholder = next.effect || "P(Y | do(X))";
  paint(next.svg);
  if (mustFit || (!steady && moved) || (wasInView && !isInView())) fit();
  canvas.dispatchEvent(new Event("drawn"));
  repaint();
}

/** Clear the canvas for another problem. */
export function forget() {
  [drawing, drawnText, mustFit, resting, pointed] = [BLANK, null, true, null, null];
  byId("empty").hidden = byId("lags").hidden = true;
  paint("");
  canvas.dispatchEvent(new Event("drawn"));
}

/** @param {string} svg */
export function paint(svg) {
  if (svg === painted) return;
  painted = svg;
  byId("picture").innerHTML = svg;
  look({});
}

/** @param {Partial<typeof view>} changed */
export function look(changed) {
  Object.assign(view, changed);
  const [width, height] = [canvas.clientWidth / view.scale, canvas.clientHeight / view.scale];
  const box = [view.x - width / 2, view.y - height / 2, width, height].join(" ");
  for (const svg of canvas.querySelectorAll("svg")) svg.setAttribute("viewBox", box);
}

function isInView() {
  const [x, y, width, height] = drawing.bounds;
  const reach = (/** @type {number} */ start, /** @type {number} */ size) => Math.abs(start + size / 2) + size / 2 - 8;
  return (
    2 * view.scale * reach(x - view.x, width) <= canvas.clientWidth &&
    2 * view.scale * reach(y - view.y, height) <= canvas.clientHeight
  );
}

export function fit() {
  const [x, y, width, height] = drawing.bounds;
  mustFit = !canvas.clientWidth;
  if (mustFit) return;
  const scale = Math.min(LARGEST, canvas.clientWidth / (width + 50), canvas.clientHeight / (height + 30));
  look({ x: x + width / 2, y: y + height / 2, scale: Math.max(scale, SMALLEST) });
}

/**
 * The point of the picture under the pointer.
 * @param {MouseEvent} event
 * @returns {Point}
 */
export function pointOf(event) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  return {
    x: view.x + (event.clientX - left - width / 2) / view.scale,
    y: view.y + (event.clientY - top - height / 2) / view.scale,
  };
}

/**
 * The marks that stay on the drawing, such as a hedge.
 * @param {Marks | null} marks
 */
export function rest(marks) {
  [resting, pointed] = [marks, null];
  return repaint();
}

/**
 * The marks of what is pointed at, which cover those that stay.
 * @param {Marks | null} marks
 */
export function point(marks) {
  pointed = marks;
  return repaint();
}

/** @returns {Promise<string | undefined>} The marked picture, if it is still wanted when it comes. */
export async function repaint() {
  // Marks for a text that could not be drawn would say something false of the last drawing.
  const wanted = () => (isDrawn() ? (pointed ?? resting) : null);
  const [marks, of] = [wanted(), drawing];
  const reply = marks ? await latest("marks", { action: "draw", graph: drawnText, unit: of.unit, marks }) : of;
  if (!reply || marks !== wanted() || of !== drawing || drawnText === null) return undefined;
  paint(reply.svg ?? of.svg);
  byId("caption").innerHTML = marks && reply.svg ? marks.caption : "";
  return reply.svg;
}

/** @param {number} factor */
export function zoom(factor) {
  look({ scale: Math.min(4, Math.max(SMALLEST, view.scale * factor)) });
}

/**
 * Pan until this point of the picture is under the pointer.
 * @param {Point} grip
 * @param {MouseEvent} event
 */
export function pull(grip, event) {
  look({ x: view.x + grip.x - pointOf(event).x, y: view.y + grip.y - pointOf(event).y });
}

/** @param {Element} part It is brought to the middle, unless it is in view. */
export function reveal(part) {
  const [own, frame] = [part.getBoundingClientRect(), canvas.getBoundingClientRect()];
  const right = (own.left + own.right - frame.left - frame.right) / 2;
  const down = (own.top + own.bottom - frame.top - frame.bottom) / 2;
  if (2 * Math.abs(right) < frame.width && 2 * Math.abs(down) < frame.height) return;
  look({ x: view.x + right / view.scale, y: view.y + down / view.scale });
}

// A message under the text takes some height, and must not undo the user's zoom.
let fittedWidth = 0;
new ResizeObserver(() => {
  if (canvas.clientWidth === fittedWidth) look({});
  else fit();
  fittedWidth = canvas.clientWidth;
}).observe(canvas);
for (const id of ["fit", "show-text"]) byId(id).addEventListener("click", fit);
byId("zoom-in").addEventListener("click", () => zoom(1.25));
byId("zoom-out").addEventListener("click", () => zoom(0.8));
canvas.addEventListener("wheel", (event) => {
  // Where the page scrolls, the wheel is for that. A pinch on a touchpad comes with ctrlKey.
  if (!event.ctrlKey && document.documentElement.scrollHeight > innerHeight) return;
  event.preventDefault();
  const before = pointOf(event);
  zoom(0.993 ** Math.max(-20, Math.min(20, event.deltaY)));
  pull(before, event);
});
