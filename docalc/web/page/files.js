// Opening a file, exporting one, and sharing the link.

import { drawing } from "./canvas.js";
import { estimateExport } from "./data.js";
import { all, around, byId, control, element, toast } from "./dom.js";
import { send } from "./requests.js";
import { change, fragment, isOpen, problem, state } from "./state.js";

/** @param {File | undefined} file */
async function open(file) {
  if (!file) return;
  const reader = new FileReader();
  reader.readAsDataURL(file);
  await new Promise((resolve) => reader.addEventListener("loadend", resolve));
  const reply = await send({ action: "load", name: file.name, content: String(reader.result).split(",").at(-1) });
  if (reply.error) toast(reply.error.message);
  else if (reply.readings) offer(reply.readings, (graph) => start({ graph }));
  else start(reply.fields);
}

/** @param {Partial<typeof state>} fields */
function start(fields) {
  location.hash = fragment(fields);
}

/**
 * @param {{label: string, graph: string}[]} readings
 * @param {(graph: string) => void} take
 */
function offer(readings, take) {
  const choices = readings.map(({ label, graph }) => element("button", { onclick: () => take(graph) }, label));
  const question = element("h2", {}, "Which way does a 1 in this matrix point?");
  const form = element("form", { method: "dialog" }, ...choices, element("button", { className: "quiet" }, "Cancel"));
  const dialog = element("dialog", { ariaLabel: "A matrix", onclose: () => dialog.remove() }, question, form);
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * A pasted edge list or matrix becomes a graph's text.
 * @param {string} text
 * @param {(graph: string) => void} take
 * @returns {Promise<boolean>} Whether the text is such a table.
 */
async function readTable(text, take) {
  const { readings = [] } = await send({ action: "table", graph: text });
  if (readings.length > 1) offer(readings, take);
  else if (readings.length) take(readings[0].graph);
  return readings.length > 0;
}

/** @param {string | undefined} format */
async function save(format) {
  const byHand = state.tab === "hand" || Boolean(state.exercise);
  const estimate = estimateExport(format);
  if (estimate && format !== "python") toast("The estimate is being worked out for the file.");
  const reply = await send({
    action: "export",
    format,
    ...problem(),
    moves: state.moves,
    unit: drawing.unit,
    by_hand: byHand,
    ...estimate,
  });
  if (reply.error) return toast(reply.error.message);
  const href = URL.createObjectURL(new Blob([reply.text], { type: reply.type }));
  element("a", { href, download: reply.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Partial<typeof state>} fields */
async function copyLink(fields) {
  const link = new URL(fragment(fields), location.href).href;
  try {
    await navigator.clipboard.writeText(link);
    toast("The link is copied.");
  } catch {
    prompt("Copy this link:", link); // a page from plain HTTP has no clipboard
  }
}

byId("open").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", async () => {
  await open(control("file").files?.[0]);
  control("file").value = "";
});
for (const place of all("#gallery, #drawing, #source")) {
  place.addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
  place.addEventListener("drop", (event) => {
    const file = event.dataTransfer?.files[0];
    if (file) event.preventDefault();
    open(file);
  });
}
document.addEventListener("paste", async (event) => {
  const text = event.clipboardData?.getData("text");
  if (!text?.trim() || around(event, "input, textarea, dialog")) return;
  if (!(await readTable(text, (graph) => start({ graph })))) start({ graph: text });
});
byId("graph").addEventListener("input", (event) => {
  const text = control("graph").value;
  if (/** @type {InputEvent} */ (event).inputType !== "insertFromPaste") return;
  readTable(text, (graph) => isOpen() && state.graph === text && change({ graph }));
});
for (const each of all("[data-format]")) each.addEventListener("click", () => save(each.dataset.format));
byId("copy-link").addEventListener("click", () => copyLink(state));
byId("copy-exercise").addEventListener("click", () => copyLink({ ...problem(), exercise: "1" }));

/** @param {Event} event */
function closeMenus(event) {
  const staying = event.type === "click" && around(event, "summary")?.parentElement;
  for (const menu of all(".menu[open]").filter((each) => each !== staying)) {
    if (menu.contains(document.activeElement)) all("summary", menu)[0]?.focus();
    menu.removeAttribute("open");
  }
}

document.addEventListener("click", closeMenus);
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(event));
