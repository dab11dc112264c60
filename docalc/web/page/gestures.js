// What the pointer and the keys do on the drawing.

import { drawing, look, paint, pointOf, pull, reveal, view, zoom } from "./canvas.js";
import { all, around, byId, shape } from "./dom.js";
import * as editing from "./editing.js";
import { latest } from "./requests.js";
import { state } from "./state.js";

/** @typedef {import("./canvas.js").Point} Point */
/** @typedef {{move: (event: PointerEvent) => void, drop?: (event: PointerEvent) => void, end?: () => void}} Drag */

const { overlay, choose } = editing;
const SLACK = 4; // pixels that the pointer may move in a click
const GRID = 10;

/** @type {(Drag & {x: number, y: number, moved: boolean}) | null} */
let drag = null;
/** @type {Map<number, PointerEvent>} Where each finger on the drawing was last. */
const fingers = new Map();

/** @param {Point} point */
function nodeAt({ x, y }) {
  return drawing.nodes.find(
    ({ box }) => Math.abs(box[0] - x) < box[2] / 2 + 10 && Math.abs(box[1] - y) < box[3] / 2 + 10,
  );
}

/** @param {Point} point */
function snapped({ x, y }) {
  return { x: Math.round(x / GRID) * GRID, y: Math.round(y / GRID) * GRID };
}

/**
 * The variable or the edge that an event is about.
 * @param {Event} event
 * @returns {typeof editing.chosen}
 */
function partOf(event) {
  return JSON.parse(around(event, "[data-key]")?.dataset.key ?? "{}");
}

/**
 * @param {import("./canvas.js").Variable} node
 * @param {Point} grip
 * @param {HTMLElement | null} ring
 * @returns {Drag}
 */
function moving({ name, box: [x, y] }, grip, ring) {
  let isOver = false;
  /** @param {PointerEvent} event */
  const place = (event) => snapped({ x: x + pointOf(event).x - grip.x, y: y + pointOf(event).y - grip.y });
  let shown = Promise.resolve();
  /** @type {Point | null} */
  let waiting = null;
  // docalc routes the edges anew as often as it can keep up with.
  async function preview() {
    const edit = { kind: "move", node: name, ...waiting };
    waiting = null;
    const reply = isOver || (await latest("drag", { action: "edit", graph: state.graph, unit: drawing.unit, edit }));
    if (!isOver && reply?.drawing) paint(reply.drawing.svg);
  }
  return {
    move(event) {
      if (!waiting) shown = shown.then(preview);
      waiting = place(event);
      ring?.setAttribute("transform", `translate(${waiting.x - x} ${waiting.y - y})`);
    },
    drop(event) {
      const spot = place(event);
      editing.edit(() => ({ kind: "move", node: editing.renamed(name), ...spot }));
    },
    end() {
      isOver = true;
    },
  };
}

/**
 * An edge ends at another variable, or at a new one if it is dropped on the paper.
 * @param {import("./canvas.js").Variable} node
 * @returns {Drag}
 */
function joining({ name, box: [x, y, width] }) {
  const band = shape("path", { class: "band" });
  /** @param {import("./canvas.js").Variable | undefined} target */
  function outline(target) {
    all(".node", overlay).forEach((each, index) => {
      each.classList.toggle("target", drawing.nodes[index] === target);
    });
  }
  return {
    move(event) {
      const point = pointOf(event);
      band.setAttribute("d", `M${x + width / 2 + 4} ${y} ${point.x} ${point.y}`);
      overlay.append(band);
      outline(nodeAt(point));
    },
    drop(event) {
      const [target, edge] = [nodeAt(pointOf(event)), event.shiftKey ? "<->" : "->"];
      if (!target) editing.add(snapped(pointOf(event)), { from: name, edge });
      else if (target.name !== name) editing.connect([name, edge, target.name]);
    },
    end() {
      band.remove();
      outline(undefined);
    },
  };
}

/**
 * With two fingers down, the one that moves zooms the drawing about the other.
 * @param {PointerEvent} event
 */
function pinch(event) {
  const [last, other] = [fingers.get(event.pointerId), [...fingers].find(([id]) => id !== event.pointerId)?.[1]];
  if (!last) return;
  fingers.set(event.pointerId, event);
  if (!other) return;
  const apart = (/** @type {PointerEvent} */ one) => Math.hypot(one.x - other.x, one.y - other.y) || 1;
  const grip = pointOf(other);
  zoom(apart(event) / apart(last));
  pull(grip, other);
}

/** @param {PointerEvent} [dropped] Without it, the drag is given up. */
function endDrag(dropped) {
  drag?.end?.();
  if (drag?.moved && dropped) drag.drop?.(dropped);
  else if (drag?.moved && drag.drop) editing.restore();
  drag = null;
}

/**
 * If an edge is being drawn, end it at this variable.
 * @param {string | undefined} other
 */
function endEdge(other) {
  const { node, drawingEdge } = editing.chosen;
  if (node === undefined || !drawingEdge) return false;
  if (other !== undefined && other !== node) editing.connect([node, drawingEdge, other]);
  choose({ node: other ?? node });
  return true;
}

overlay.addEventListener("pointerdown", (event) => {
  if (event.isPrimary) fingers.clear();
  else endDrag();
  if (event.pointerType === "touch") fingers.set(event.pointerId, event);
  if (event.button || !event.isPrimary) return;
  const [part, grip] = [partOf(event), pointOf(event)];
  const node = editing.variable(part.node);
  // A finger has no hover, so it can only mean a dot that is showing.
  const onDot = around(event, event.pointerType === "touch" ? ".chosen .handle" : ".handle");
  overlay.focus({ preventScroll: true }); // which ends any renaming
  if (endEdge(part.node)) return;
  choose(part);
  /** @type {Drag} */
  const kind = !node
    ? { move: (next) => pull(grip, next) }
    : onDot || event.shiftKey
      ? joining(node)
      : moving(node, grip, around(event, ".node"));
  drag = { ...kind, x: event.clientX, y: event.clientY, moved: false };
  overlay.setPointerCapture(event.pointerId);
});
overlay.addEventListener("pointermove", (event) => {
  pinch(event);
  if (!drag || !event.isPrimary) return;
  drag.moved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > SLACK;
  if (drag.moved) drag.move(event);
});
for (const ending of /** @type {const} */ (["pointerup", "pointercancel"])) {
  overlay.addEventListener(ending, (event) => {
    fingers.delete(event.pointerId);
    if (event.isPrimary) endDrag(ending === "pointerup" ? event : undefined);
  });
}
overlay.addEventListener("dblclick", (event) => {
  if (nodeAt(pointOf(event))) editing.rename();
  else if (!editing.chosen.link) editing.add(snapped(pointOf(event)));
});
overlay.addEventListener("focusin", (event) => {
  if (event.target !== overlay && !editing.chosen.drawingEdge) choose(partOf(event));
});
overlay.addEventListener("keyup", (event) => {
  if (event.key === "Tab" && event.target instanceof Element) reveal(event.target);
});

/**
 * @param {number} right
 * @param {number} down
 */
function nudge(right, down) {
  const { node } = editing.chosen;
  if (node === undefined) return look({ x: view.x + 4 * GRID * right, y: view.y + 4 * GRID * down });
  const made = () => {
    const [x = 0, y = 0] = editing.variable(editing.renamed(node))?.box ?? [];
    return { kind: "move", node: editing.renamed(node), x: x + 2 * GRID * right, y: y + 2 * GRID * down };
  };
  editing.edit(made, { run: `move ${node}` });
}

/** @type {Record<string, (event: KeyboardEvent) => unknown>} */
const KEYS = {
  arrowleft: () => nudge(-1, 0),
  arrowright: () => nudge(1, 0),
  arrowup: () => nudge(0, -1),
  arrowdown: () => nudge(0, 1),
  enter: (event) => endEdge(partOf(event).node) || editing.rename(),
  f2: editing.rename,
  " ": (event) => endEdge(partOf(event).node),
  escape: () => {
    if (drag) return endDrag();
    choose(editing.chosen.drawingEdge ? { node: editing.chosen.node } : {});
    editing.focusChosen();
  },
  delete: editing.remove,
  backspace: editing.remove,
  d: editing.remove,
  n: () => editing.add(),
  r: () => (editing.chosen.link ? editing.reverse() : editing.rename()),
  c: () => editing.startEdge("->"),
  b: () => editing.startEdge("<->"),
  e: () => editing.toggleMark("exposure"),
  o: () => editing.toggleMark("outcome"),
  u: () => editing.toggleMark("latent"),
  a: () => editing.toggleMark("adjusted"),
  s: () => editing.toggleMark("selected"),
  k: editing.nextKind,
  // Tab would first go through all of a large graph.
  q: () => byId("query").focus(),
};

overlay.addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(event);
});
