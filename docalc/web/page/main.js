// The page's start: the gallery, and what follows each change of the state.

import "./answer.js";
import "./data.js";
import "./files.js";
import "./gestures.js";
import "./hand.js";
import { draw, forget, isDrawn } from "./canvas.js";
import { around, byId, control, element } from "./dom.js";
import { choose } from "./editing.js";
import { local, openingGraph } from "./engine.js";
import { showFields } from "./fields.js";
import { fillPanel, forgetPanels, showTabs } from "./panels.js";
import { send } from "./requests.js";
import { canRedo, canUndo, events, fragment, isOpen, redo, state, undo, visit } from "./state.js";

/** @param {{title: string, story: string, svg: string, fields: Partial<typeof state>}} example */
function card({ title, story, svg, fields }) {
  const picture = element("figure", { innerHTML: svg, ariaHidden: "true" });
  const link = element("a", { href: fragment(fields) }, picture, element("h2", {}, title), element("p", {}, story));
  return element("li", {}, link);
}

async function showGallery() {
  const reply = await send({ action: "gallery" });
  byId("starting").textContent = reply.error?.message ?? "";
  if (reply.error) return;
  // The report's sheet comes first, so that the page's own can overrule it.
  document.head.prepend(element("style", {}, reply.style));
  byId("examples").replaceChildren(...reply.examples.map(card));
}

events.addEventListener("visit", () => {
  byId("gallery").hidden = isOpen();
  byId("bench").hidden = !isOpen();
  byId("premises").removeAttribute("open");
  for (const field of ["sources", "missing", "assume"]) control(field).value = "";
  choose({});
  forget();
  forgetPanels();
  scrollTo(0, 0);
});
events.addEventListener("change", () => {
  if (!isOpen()) return;
  control("undo").disabled = !canUndo();
  control("redo").disabled = !canRedo();
  showFields();
  showTabs();
  // Until the new text is drawn, nobody knows whether the answer still holds.
  byId("panels").ariaBusy = String(!isDrawn());
  draw(() => {
    byId("panels").ariaBusy = "false";
    fillPanel();
  });
});
byId("undo").addEventListener("click", undo);
byId("redo").addEventListener("click", redo);
document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || !isOpen() || around(event, "input")) return;
  event.preventDefault();
  (key === "y" || event.shiftKey ? redo : undo)();
});
addEventListener("hashchange", visit);

byId("unloaded").remove();
if (!local) byId("caption").append(" A first visit downloads about 16 MB.");
showGallery();
visit();
openingGraph.then((graph) => graph && !isOpen() && location.replace(fragment({ graph })));
