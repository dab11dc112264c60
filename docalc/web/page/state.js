// All that the user has made, which the link's fragment holds, and its history for undo.

const BLANK = {
  graph: "",
  query: "",
  sources: "",
  missing: "",
  assume: "",
  moves: "",
  options: "",
  tab: "",
  exercise: "",
};
const PAUSE = 1000; // milliseconds: changes of one kind that follow more closely are undone together

/** @typedef {typeof BLANK} State */

export const state = { ...BLANK };

/** @type {State[]} */
const past = [];
/** @type {State[]} */
const future = [];
let latest = { kind: "", time: 0 };

/** Fires "change" after each change, and "visit" before it if that came from a link. */
export const events = new EventTarget();

/**
 * The fragment for some fields. The graph is always in it, since an empty fragment is the gallery.
 * @param {Partial<State>} fields
 */
export function fragment(fields) {
  return `#${new URLSearchParams(Object.entries(fields).filter(([key, value]) => value || key === "graph"))}`;
}

export function isOpen() {
  return new URLSearchParams(location.hash.slice(1)).has("graph");
}

/** The fields that say what is asked. */
export function problem() {
  const { graph, query, sources, missing, assume } = state;
  return { graph, query, sources, missing, assume };
}

/**
 * @param {Partial<State>} fields
 * @param {string} [kind] What makes the change, if it comes in runs as typing does.
 */
export function change(fields, kind = "") {
  if (fragment({ ...state, ...fields }) === fragment(state)) return;
  if (!kind || kind !== latest.kind || Date.now() - latest.time > PAUSE) past.push({ ...state });
  latest = { kind, time: Date.now() };
  future.length = 0;
  show(fields);
}

/**
 * Change what is shown, with no entry in the history.
 * @param {Partial<State>} fields
 */
export function show(fields) {
  Object.assign(state, fields);
  events.dispatchEvent(new Event("change"));
  writeLink();
}

/** @type {number[]} */
let written = [];
let waiting = 0;

/** Browsers ignore or refuse more than 100 new addresses in 10 s, and a key that is held down makes more. */
function writeLink() {
  if (waiting) return;
  written = written.filter((time) => Date.now() - time < 10_000);
  const { hash } = location;
  function write() {
    waiting = 0;
    written.push(Date.now());
    if (location.hash === hash) history.replaceState(history.state, "", fragment(state));
  }
  if (written.length < 50) write();
  else waiting = setTimeout(write, 250);
}

/**
 * @param {State[]} from
 * @param {State[]} to
 */
function travel(from, to) {
  const then = from.pop();
  if (!then) return;
  to.push({ ...state });
  latest = { kind: "", time: 0 };
  show({ ...then, tab: state.tab });
}

export const undo = () => travel(past, future);
export const redo = () => travel(future, past);
export const canUndo = () => past.length > 0;
export const canRedo = () => future.length > 0;

/** Take the state from the address. Undo leads back to the work that this replaces. */
export function visit() {
  clearTimeout(waiting);
  waiting = 0;
  if (isOpen()) {
    const given = new URLSearchParams(location.hash.slice(1));
    const before = { ...state };
    Object.assign(state, Object.fromEntries(Object.keys(BLANK).map((key) => [key, given.get(key) ?? ""])));
    if (before.graph && fragment(before) !== fragment(state)) {
      past.push(before);
      future.length = 0;
    }
    latest = { kind: "", time: 0 };
  }
  events.dispatchEvent(new Event("visit"));
  events.dispatchEvent(new Event("change"));
}
