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

async function fill() {
  byId("data").classList.remove("stale");
  showFault("panel", undefined);
  for (const input of inputs) {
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
  showFault("panel", reply.error);
  // An error names the option that it needs as the command spells it.
  for (const input of inputs) {
    const isNamed = Boolean(reply.error?.message.match(`--${input.name.replace("_", "-")}\\b`));
    input.parentElement?.classList.toggle("named", isNamed);
    if (isNamed) input.closest("details")?.setAttribute("open", "");
  }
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
