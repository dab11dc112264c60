// Opening a file, exporting one, and sharing the link.

import { drawing } from "./canvas.js";
import { all, around, byId, control, element, toast } from "./dom.js";
import { send } from "./requests.js";
import { fragment, problem, state } from "./state.js";

/** @param {File | undefined} file */
async function open(file) {
  if (!file) return;
  const reader = new FileReader();
  reader.readAsDataURL(file);
  await new Promise((resolve) => reader.addEventListener("loadend", resolve));
  const reply = await send({ action: "load", name: file.name, content: String(reader.result).split(",").at(-1) });
  if (reply.error) toast(reply.error.message);
  else if (reply.readings) offer(reply.readings);
  else location.hash = fragment(reply.fields);
}

/** @param {{label: string, fields: Partial<typeof state>}[]} readings */
function offer(readings) {
  const links = readings.map(({ label, fields }) =>
    element("a", { className: "button", href: fragment(fields), onclick: () => dialog.close() }, label),
  );
  const question = element("p", {}, "Which way does a 1 in this matrix point?");
  const dialog = element(
    "dialog",
    { onclose: () => dialog.remove() },
    question,
    element("div", { className: "tools" }, ...links),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {string | undefined} format */
async function save(format) {
  const byHand = state.tab === "hand" || Boolean(state.exercise);
  const reply = await send({
    action: "export",
    format,
    ...problem(),
    moves: state.moves,
    unit: drawing.unit,
    by_hand: byHand,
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
document.addEventListener("paste", (event) => {
  const graph = event.clipboardData?.getData("text");
  if (graph?.trim() && !around(event, "input, textarea")) location.hash = fragment({ graph });
});
for (const each of all("[data-format]")) each.addEventListener("click", () => save(each.dataset.format));
byId("copy-link").addEventListener("click", () => copyLink(state));
byId("copy-exercise").addEventListener("click", () => copyLink({ ...state, tab: "", exercise: "1" }));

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
