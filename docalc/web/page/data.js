// The tab Estimate: data files and what is declared about them.

import { all, byId, control, element } from "./dom.js";
import { local } from "./engine.js";
import { showFault } from "./fields.js";
import { inquire, panels } from "./panels.js";
import { cancel, send } from "./requests.js";
import { change, events, show, state } from "./state.js";

const form = /** @type {HTMLFormElement} */ (byId("options"));
const inputs = /** @type {HTMLInputElement[]} */ (all("[name]", form));

/** @type {File[]} */
let files = [];

function options() {
  return Object.fromEntries(new URLSearchParams(state.options));
}

/** @param {File[]} chosen */
function hold(chosen) {
  files = chosen;
  byId("file-names").textContent = files.map((file) => file.name).join(", ");
  byId("estimate").replaceChildren();
  byId("columns").replaceChildren();
  byId("forget-data").hidden = form.hidden = !files.length;
}

/**
 * An error spells the options that it needs for Python and for the command. Mark them, and give their labels instead.
 * @param {string} message
 */
function pointToOptions(message) {
  return message.replace(/(?:\w+=(?:"([^"]*)"|True)? )?\(--([a-z-]+)[^)]*\)/g, (spelling, value, flag) => {
    const input = inputs.find(({ name }) => name === flag.replaceAll("-", "_"));
    const label = input?.parentElement;
    if (!label) return spelling;
    label.classList.add("named");
    label.closest("details")?.setAttribute("open", "");
    const words = [...label.childNodes].find((node) => node instanceof Text)?.data.trim();
    const choice = [...input.querySelectorAll("option")].find((option) => option.value === value)?.text ?? value;
    const named = `“${choice ? `${words}: ${choice}` : words}”`;
    return spelling.startsWith("(") ? `(${named})` : named;
  });
}

/**
 * What an export needs to be that of the estimate, or null if it is not.
 * @param {string | undefined} format
 */
export function estimateExport(format) {
  const isShown = files.length > 0 && !byId("data").hidden;
  return isShown && ["report", "latex", "python"].includes(format ?? "") ? { files, options: options() } : null;
}

async function fill() {
  byId("data").classList.remove("stale");
  showFault("panel", undefined);
  for (const input of inputs) {
    input.parentElement?.classList.remove("named");
    const value = options()[input.name] ?? "";
    if (input.type === "checkbox") input.checked = Boolean(value);
    else input.value = value;
    if (value) input.closest("details")?.setAttribute("open", "");
  }
  const asked = files;
  if (!asked.length) return;
  byId("estimate").classList.add("stale");
  const reply = await inquire({ files, options: options() });
  if (!reply || asked !== files) return;
  // After an error no number stays, since it would be of other data or of another query.
  byId("estimate").innerHTML = reply.html ?? "";
  byId("estimate").classList.remove("stale");
  showFault("panel", reply.error && { ...reply.error, message: pointToOptions(reply.error.message) });
  if (byId("columns").childElementCount) return;
  const { columns = [] } = await send({ files: files.slice(0, 1), options: options(), columns: true });
  const choices = columns.map((/** @type {string} */ value) => element("option", { value }));
  if (asked === files) byId("columns").replaceChildren(...choices);
}

/** @param {FileList | null | undefined} chosen */
function take(chosen) {
  if (!chosen?.length) return;
  // With several sources, files are added in turn, so that their order is the user's.
  const sources = state.sources.split("\n").filter((line) => line.trim()).length;
  if (local) hold(files.length + chosen.length <= sources ? [...files, ...chosen] : [...chosen]);
  if (state.tab === "data") fill();
  else show({ tab: "data" });
}

panels.set("data", fill);
byId("data-drop").hidden = !local;
byId("data-lacking").hidden = local;
events.addEventListener("visit", () => hold([]));
byId("choose-data").addEventListener("click", () => byId("data-file").click());
byId("forget-data").addEventListener("click", () => {
  cancel("panel");
  hold([]);
  byId("choose-data").focus();
  fill();
});
byId("data-file").addEventListener("change", () => {
  take(control("data-file").files);
  control("data-file").value = "";
});
byId("question").addEventListener("dragover", (event) => {
  if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
});
byId("question").addEventListener("drop", (event) => {
  if (event.dataTransfer?.files.length) event.preventDefault();
  take(event.dataTransfer?.files);
});
form.addEventListener("change", () => {
  const given = [...new FormData(form)].flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  change({ options: String(new URLSearchParams(given)) });
});
