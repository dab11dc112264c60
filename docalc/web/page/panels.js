// The tabs beside the drawing, and the requests that fill them.

import { canvas, drawing, isDrawn, point, rest } from "./canvas.js";
import { all, around, byId, element } from "./dom.js";
import { showFault } from "./fields.js";
import { cancel, isBusy, latest } from "./requests.js";
import { problem, show, state } from "./state.js";

/**
 * For each tab, the function that fills its panel. It is called when the tab is shown, and when the problem changes.
 * @type {Map<string, () => unknown>}
 */
export const panels = new Map();

let filledFor = "";

function currentTab() {
  if (state.exercise) return "hand";
  return panels.has(state.tab) ? state.tab : "answer";
}

export function showTabs() {
  for (const tab of all("[role=tab]")) {
    const name = tab.id.slice("tab-".length);
    const isCurrent = name === currentTab();
    tab.hidden = state.exercise ? !isCurrent : !panels.has(name);
    tab.ariaSelected = String(isCurrent);
    tab.tabIndex = isCurrent ? 0 : -1;
    byId(name).hidden = !isCurrent;
  }
}

/** Fill the current panel, unless nothing has changed but the places of nodes. */
export function fillPanel() {
  const tab = currentTab();
  const key = JSON.stringify([tab, problem(), state.moves, state.options], (name, value) =>
    name === "graph" && isDrawn() ? drawing.meaning : value,
  );
  if (key === filledFor) return;
  filledFor = key;
  byId(tab).classList.add("stale");
  panels.get(tab)?.();
  rest(null);
}

export function forgetPanels() {
  filledFor = "";
  showFault("panel", undefined);
  for (const each of all("#status, #result, #advice, #toolbox, #lines, #stopped, #graph-alone")) each.replaceChildren();
  for (const each of all("#done, #picker")) each.hidden = true;
}

/**
 * Ask about the current problem, with a way to cancel. The reply is null if it is not wanted any more.
 * @param {object} request
 * @returns {Promise<any>}
 */
export async function inquire(request) {
  const key = filledFor;
  byId("cancelled").hidden = true;
  byId("working").hidden = false;
  const reply = await latest("panel", { ...problem(), moves: state.moves, ...request });
  byId("working").hidden = !isBusy("panel");
  return key === filledFor ? reply : null;
}

/**
 * As `inquire`, for what a panel shows. After an error, the last good content stays and is dimmed.
 * @param {object} request
 */
export async function content(request) {
  // An error stays until its reply comes, so that it does not flicker with each key, but not through a long search.
  const timer = setTimeout(() => showFault("panel", undefined), 600);
  const reply = await inquire(request);
  clearTimeout(timer);
  if (!reply) return null;
  showFault("panel", reply.error);
  byId(currentTab()).classList.toggle("stale", Boolean(reply.error));
  return reply.error ? null : reply;
}

/**
 * Where the drawing has scrolled out of sight, as on a phone, put a marked picture after the text that it is for.
 * @param {HTMLElement} text
 * @param {string | undefined} svg
 */
export function illustrate(text, svg) {
  if (!svg || canvas.getBoundingClientRect().top > -40) return;
  for (const old of all(".inline-picture")) old.remove();
  text.append(element("figure", { className: "inline-picture", innerHTML: svg }));
}

/** @type {HTMLElement | null} */
let pointedAt = null;

/** @param {Event} event */
async function follow(event) {
  const isLeaving = event.type === "pointerleave" || event.type === "focusout";
  if (isLeaving && event instanceof PointerEvent && event.pointerType === "touch") return;
  // A dimmed step is about another graph.
  const isOutdated = around(event, ".stale, [aria-busy=true]");
  const row = isLeaving || isOutdated ? null : around(event, ".dc-step:has([data-marks]), li:has([data-marks])");
  const isClick = event.type === "click";
  if (row === pointedAt && !isClick) return;
  pointedAt?.classList.remove("pointed");
  pointedAt = row;
  row?.classList.add("pointed");
  const svg = await point(JSON.parse((row && all("[data-marks]", row)[0]?.dataset.marks) ?? "null"));
  if (row && isClick) illustrate(row, svg);
}

// Not pointerover, which also comes when new content arrives under a pointer at rest.
for (const type of ["pointermove", "pointerleave", "focusin", "focusout", "click"]) {
  byId("panels").addEventListener(type, follow);
}

for (const tab of all("[role=tab]")) {
  tab.addEventListener("click", () => {
    byId("panels").scrollTo(0, 0);
    show({ tab: tab.id.slice("tab-".length).replace("answer", "") });
  });
  tab.addEventListener("keydown", (event) => {
    const [tabs, step] = [all("[role=tab]:not([hidden])"), { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
    const next = step && tabs.at((tabs.indexOf(tab) + step) % tabs.length);
    if (!next) return;
    next.focus();
    next.click();
  });
}
byId("cancel").addEventListener("click", () => {
  cancel("panel");
  byId("working").hidden = true;
  byId("cancelled").hidden = false;
  byId("retry").focus();
});
byId("retry").addEventListener("click", () => {
  filledFor = "";
  fillPanel();
});
