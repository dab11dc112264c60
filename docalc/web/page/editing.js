// The selected variable or edge, and what can be done to it. docalc makes each edit, and gives back the new text.

import { adopt, canvas, draw, drawing, fit, isDrawn, repaint, view } from "./canvas.js";
import { all, byId, control, refill, shape, toast, toggle } from "./dom.js";
import { send } from "./requests.js";
import { change, isOpen, problem, state } from "./state.js";

/** @typedef {import("./canvas.js").Link} Link */
/** @typedef {import("./canvas.js").Point} Point */

/** @type {Record<string, string>} */
const KINDS = {
  ...{ "->": "→ Cause", "<->": "↔ Confounding", "--": "— Undirected" },
  ...{ "@->": "∘→", "@-@": "∘–∘", "@--": "∘–" },
};

export const overlay = byId("overlay");
const name = control("name");

/** @type {{node?: string, link?: Link, drawingEdge?: string}} With `drawingEdge`, the node is an edge's first end. */
export let chosen = {};
let queue = Promise.resolve();

// A new variable can be named and marked at once. Until docalc has added it, it goes by a number after this sign.
const UNNAMED = "\0";
let added = 0;
/** @type {Map<string, string>} The names that edits have changed, with what they became. */
const later = new Map();

/** @param {typeof chosen} next */
export function choose(next) {
  chosen = next;
  const node = chosen.node?.startsWith(UNNAMED)
    ? { name: chosen.node, marks: /** @type {string[]} */ ([]) }
    : variable(chosen.node);
  const link = drawing.edges.find((edge) => String(edge.link) === String(chosen.link))?.link;
  for (const each of all("[data-key]", overlay)) each.classList.toggle("chosen", each.dataset.key === keyOf(chosen));
  byId("help").hidden = Boolean(node || link);
  byId("linking").hidden = !(node && chosen.drawingEdge);
  byId("node-tools").hidden = !node || Boolean(chosen.drawingEdge);
  byId("edge-tools").hidden = !link;
  if (node) {
    const shown = node.name.startsWith(UNNAMED) ? "" : node.name;
    if (name.dataset.node !== node.name || document.activeElement !== name) name.value = shown;
    name.dataset.node = node.name;
    for (const each of all("[data-mark]")) each.ariaPressed = String(node.marks.includes(each.dataset.mark ?? ""));
  } else if (link) {
    const [one, kind, other] = link;
    byId("edge-name").textContent = link.join(" ");
    const kinds = drawing.kinds.map((to) =>
      toggle(KINDS[to] ?? to, to === kind, () => connect([one, to, other], link)),
    );
    refill(byId("edge-kinds"), kinds);
  }
}

/** @param {typeof chosen} part */
function keyOf({ node, link }) {
  return JSON.stringify({ node, link });
}

/** @param {string | undefined} wanted */
export function variable(wanted) {
  return drawing.nodes.find((node) => node.name === wanted);
}

export function focusChosen() {
  (all("[tabindex]", overlay).find((each) => each.dataset.key === keyOf(chosen)) ?? overlay).focus({
    preventScroll: true,
  });
}

/** Shapes over the picture, which take the pointer and the focus. */
function cover() {
  const focused = overlay.contains(document.activeElement);
  for (const node of drawing.nodes) later.delete(node.name);
  const button = { tabindex: 0, role: "button" };
  const nodes = drawing.nodes.map(({ name, box: [x, y, width, height], marks }) =>
    shape(
      "g",
      { ...button, class: "node", "aria-label": [name, ...marks].join(", "), "data-key": keyOf({ node: name }) },
      shape("rect", { x: x - width / 2 - 4, y: y - height / 2 - 4, width: width + 8, height: height + 8, rx: 21 }),
      shape("circle", { class: "handle", cx: x + width / 2 + 4, cy: y, r: 5.5 }),
    ),
  );
  const edges = drawing.edges.map(({ link, path }) =>
    shape("path", { ...button, class: "edge", d: path, "aria-label": link.join(" "), "data-key": keyOf({ link }) }),
  );
  // The pointer meets an edge below the nodes, and Tab comes to it after them.
  const below = drawing.edges.map(({ link, path }) =>
    shape("path", { class: "reach", d: path, "data-key": keyOf({ link }) }),
  );
  overlay.replaceChildren(...below, ...nodes, ...edges);
  choose(chosen);
  if (focused) focusChosen();
}

/** Show the drawing as it was before a drag or an edit that came to nothing. */
export function restore() {
  repaint();
  cover();
}

/**
 * Edits wait for each other, since each starts from the text that the last one gave.
 * @param {() => object} made The edit, worked out once its turn has come.
 * @param {{before?: (reply: any) => void, after?: (reply: any) => void, run?: string}} [options] What to do before
 *   and after the new drawing is shown, and the kind of change as for `change`.
 */
export function edit(made, { before, after, run } = {}) {
  queue = queue.then(async () => {
    if (!isDrawn()) await draw();
    const reply = await edited(made);
    if (!reply || reply.error) {
      if (reply)
        toast(reply.error.field === "graph" && !isDrawn() ? "Mend the graph's text first." : reply.error.message);
      if (chosen.node?.startsWith(UNNAMED)) chosen = {};
      return restore();
    }
    before?.(reply);
    adopt(reply.drawing, reply.fields.graph, true, () => change(reply.fields, run));
    after?.(reply);
  });
}

/**
 * docalc's reply to an edit, for the fields as they are when it comes. Null if the graph's text has changed meanwhile.
 * @param {() => object} made
 * @returns {Promise<any>}
 */
async function edited(made) {
  const fields = () => ({ ...problem(), moves: state.moves });
  const asked = fields();
  const reply = await send({ action: "edit", ...asked, unit: drawing.unit, edit: made() });
  if (asked.graph !== state.graph || !isOpen()) return null;
  return JSON.stringify(asked) === JSON.stringify(fields()) ? reply : edited(made);
}

/**
 * Add a variable, and offer its name for typing.
 * @param {Point} [point] By default, a free spot near the middle of the view.
 * @param {{from?: string, edge?: string}} [joined]
 */
export function add(point, joined = {}) {
  const node = `${UNNAMED}${added++}`;
  choose({ node });
  rename();
  const made = () => ({ kind: "add", ...(point ?? freeSpot()), ...joined, from: joined.from && renamed(joined.from) });
  edit(made, { before: (reply) => follow(node, reply.added) });
}

function freeSpot() {
  for (let turn = 0; ; turn++) {
    const point = { x: view.x + 14 * turn * Math.cos(turn), y: view.y + 14 * turn * Math.sin(turn) };
    const isClear = drawing.nodes.every(
      ({ box: [x, y, width, height] }) => Math.abs(x - point.x) > width / 2 + 75 || Math.abs(y - point.y) > height + 45,
    );
    if (isClear) return point;
  }
}

export function rename() {
  name.focus({ preventScroll: true });
  name.select();
}

/**
 * @param {Link} link
 * @param {Link} [instead]
 */
export function connect(link, instead) {
  const [one, kind, other] = link;
  // docalc spells an edge that has no direction in its own order.
  const spelled = (/** @type {{drawing: typeof drawing}} */ reply) =>
    reply.drawing.edges
      .map((edge) => edge.link)
      .find((each) => each[1] === kind && each.includes(one) && each.includes(other));
  const made = () => ({ kind: "connect", link: [renamed(one), kind, renamed(other)], instead });
  edit(made, { before: (reply) => instead && choose({ link: spelled(reply) }) });
}

/** @param {string | undefined} mark */
export function toggleMark(mark) {
  const { node } = chosen;
  if (node !== undefined) edit(() => ({ kind: "mark", node: renamed(node), mark }));
}

export function remove() {
  const { node, link } = chosen;
  if (node === undefined && !link) return;
  const made = () => ({ kind: "delete", link, node: node === undefined ? node : renamed(node) });
  edit(made, { before: () => choose({}), after: focusChosen });
}

export function reverse() {
  if (chosen.link) connect([chosen.link[2], chosen.link[1], chosen.link[0]], chosen.link);
}

export function nextKind() {
  if (!chosen.link) return;
  const [[one, kind, other], { kinds }] = [chosen.link, drawing];
  connect([one, kinds[(kinds.indexOf(kind) + 1) % kinds.length] ?? kind, other], chosen.link);
}

/** @param {string | undefined} drawingEdge */
export function startEdge(drawingEdge) {
  if (chosen.node === undefined) return;
  choose({ node: chosen.node, drawingEdge });
  focusChosen();
}

/**
 * A click may end a renaming and start another edit of the same variable, which then has its new name.
 * @param {string} node
 */
export function renamed(node) {
  return later.get(node) ?? node;
}

/**
 * A variable has another name. It stays selected, and what the user has begun to type for it stays too.
 * @param {string} old
 * @param {string} now
 */
function follow(old, now) {
  for (const [first, last] of later) if (last === old) later.set(first, now);
  later.set(old, now);
  if (chosen.node === old) chosen = { ...chosen, node: now };
  if (name.dataset.node !== old) return;
  name.dataset.node = now;
  if (name.value) return;
  name.value = now;
  if (document.activeElement === name) name.select();
}

name.addEventListener("change", () => {
  const [node, typed] = [name.dataset.node ?? "", name.value.trim()];
  if (!typed || typed === node) return;
  edit(() => ({ kind: "rename", node: renamed(node), name: typed }), { before: () => follow(renamed(node), typed) });
});
name.addEventListener("keydown", (event) => {
  if (event.key === "Escape") name.value = variable(name.dataset.node)?.name ?? "";
  if (event.key === "Escape" || (event.key === "Enter" && !event.isComposing)) focusChosen();
});
canvas.addEventListener("drawn", cover);
byId("add").addEventListener("click", () => add());
byId("reverse").addEventListener("click", reverse);
byId("tidy").addEventListener("click", () => edit(() => ({ kind: "tidy" }), { after: fit }));
byId("unroll").addEventListener("click", () =>
  edit(() => ({ kind: "unroll", times: +control("times").value }), { after: fit }),
);
for (const each of all(".delete")) each.addEventListener("click", remove);
for (const each of all("[data-mark]")) each.addEventListener("click", () => toggleMark(each.dataset.mark));
for (const each of all("[data-link]")) each.addEventListener("click", () => startEdge(each.dataset.link));
