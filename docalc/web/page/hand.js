// The tab Prove by hand.

import { rest } from "./canvas.js";
import { all, around, byId, control, refill, toggle } from "./dom.js";
import { content, illustrate, inquire, panels } from "./panels.js";
import { change, state } from "./state.js";

/** @typedef {{name: string, effect: string, fits: string[], likely: string[]}} Rule */

/** @type {{term: number, rules: Rule[], variables: string[], back: string}} */
let offered = { term: 0, rules: [], variables: [], back: "" };
/** @type {{rule: string, variables: string[]}} */
let picked = { rule: "", variables: [] };
let shownMoves = "";
let filled = Promise.resolve(false);
let turns = Promise.resolve();

/**
 * Show the proof so far, and what can be picked for a term. False if there is nothing to pick from.
 * @param {number | null} term
 */
function fill(term) {
  filled = content({ action: "hand", term }).then(showProof);
  return filled;
}

/**
 * A click that comes before the line that it is meant for waits for that line, and for the clicks before it.
 * @param {() => unknown} action
 */
function inTurn(action) {
  turns = turns.then(async () => {
    await new Promise((resolve) => setTimeout(resolve)); // by then, a change of the state has asked for its line
    if (await filled) await action();
  });
}

/** @param {any} reply */
function showProof(reply) {
  control("back").disabled = control("restart").disabled = !state.moves;
  if (!reply) return false;
  const hadFocus = byId("terms").contains(document.activeElement);
  byId("picker").hidden = byId("apply").hidden = byId("hint").hidden = !reply.line || reply.done;
  byId("hand-tools").hidden = !reply.line;
  byId("graph-alone").textContent = reply.note ?? "";
  byId("unobserved").textContent = reply.hidden ?? "";
  byId("done").hidden = !reply.done;
  byId("lines").innerHTML = reply.line
    ? reply.html || (reply.done ? "" : `<p>Rewrite the query, one rule at a time, until no do() is left.</p>`)
    : `<p class="dc-note">Type a query to prove, or mark an exposure and an outcome.</p>`;
  byId("stopped").innerHTML = reply.stopped?.html ?? "";
  if (!reply.line) return false;
  offered = reply;
  byId("terms").innerHTML = reply.line;
  for (const each of all("[data-term]")) each.ariaPressed = String(Number(each.dataset.term) === reply.term);
  if (hadFocus) all("#terms [aria-pressed=true]")[0]?.focus();
  pick({ rule: "", variables: [] });
  rest(reply.stopped?.marks ?? null);
  if (state.moves !== shownMoves) byId(reply.done ? "done" : "picker").scrollIntoView({ block: "nearest" });
  shownMoves = state.moves;
  return true;
}

/** @param {typeof picked} next */
async function pick(next) {
  picked = next;
  const rule = offered.rules.find(({ name }) => name === picked.rule);
  const rules = offered.rules.map(({ name, effect, fits }) => {
    const button = toggle(capitalised(name), name === picked.rule, () => inTurn(() => pickRule(name)));
    button.title = `It ${effect}.`;
    button.classList.toggle("unfit", !fits.length && name !== "algebra");
    return button;
  });
  const variables = offered.variables.map((name) => {
    const button = toggle(name, picked.variables.includes(name), () => inTurn(() => pickVariable(name)));
    button.classList.toggle("unfit", Boolean(rule && !rule.fits.includes(name)));
    return button;
  });
  refill(byId("rules"), rules);
  refill(byId("variables"), variables);
  byId("effect").textContent = rule ? `It ${rule.effect}.` : "";
  byId("preview").replaceChildren();
  if (byId("refusal").hasChildNodes()) rest(null);
  byId("refusal").replaceChildren();
  const isComplete = Boolean(rule && (picked.variables.length || rule.name === "algebra"));
  control("apply").disabled = !isComplete;
  // The line is shown before it is judged: whether the graph allows it is for the user to work out.
  const reply = isComplete && (await attempt());
  if (!reply || next !== picked) return;
  byId("preview").innerHTML = reply.line ?? "";
  byId(reply.line ? "preview" : "refusal").scrollIntoView({ block: "nearest" });
}

/** @param {string} name */
function pickRule(name) {
  pick({ rule: name, variables: offered.rules.find((rule) => rule.name === name)?.likely ?? [] });
}

/** @param {string} name */
function pickVariable(name) {
  const others = picked.variables.filter((each) => each !== name);
  pick({ ...picked, variables: picked.variables.includes(name) ? others : [...others, name] });
}

/** @param {string} text */
function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

async function attempt() {
  const asked = picked;
  const reply = await inquire({ action: "move", move: { term: offered.term, ...asked } });
  if (reply?.error && asked === picked) byId("refusal").textContent = reply.error.message;
  return asked === picked ? reply : null;
}

async function apply() {
  if (control("apply").disabled) return;
  const reply = await attempt();
  if (reply?.moves) {
    control("apply").disabled = true;
    byId("picker").focus({ preventScroll: true });
    change({ moves: reply.moves });
  } else if (reply?.refusal) {
    byId("preview").innerHTML = reply.line;
    byId("refusal").innerHTML = reply.refusal.html;
    illustrate(byId("refusal"), reply.refusal.marks && (await rest(reply.refusal.marks)));
    byId("refusal").scrollIntoView({ block: "nearest" });
  }
}

async function hint() {
  const reply = await inquire({ action: "hint" });
  if (reply?.error) {
    byId("refusal").textContent = reply.error.message;
    byId("refusal").scrollIntoView({ block: "nearest" });
  }
  if (!(reply?.move && (await fill(reply.move.term)))) return;
  pick({ rule: reply.move.rule, variables: reply.move.variables });
  byId("apply").focus({ preventScroll: true });
}

panels.set("hand", () => fill(null));

byId("terms").addEventListener("click", (event) => {
  const term = around(event, "[data-term]")?.dataset.term;
  if (term) inTurn(() => fill(Number(term)));
});
byId("apply").addEventListener("click", () => inTurn(apply));
// A hint may take long, so the next click does not wait for it but takes over.
byId("hint").addEventListener("click", () => inTurn(() => void hint()));
byId("back").addEventListener("click", () => inTurn(() => change({ moves: offered.back })));
byId("restart").addEventListener("click", () => change({ moves: "" }));
