// The tabs Answer and Adjustment.

import { rest } from "./canvas.js";
import { byId, element } from "./dom.js";
import { content, inquire, panels } from "./panels.js";
import { change, state } from "./state.js";

/** @typedef {{html: string, changes: {label: string, fields: Partial<typeof state>}[]}} Advice */

const NOTHING_ASKED = "Click one variable and mark it as the exposure, and another as the outcome. Or type a query.";

panels.set("answer", async () => {
  byId("advice").replaceChildren();
  const reply = await content({ action: "ask" });
  if (!reply) return;
  byId("status").textContent = byId("status").dataset.status = reply.status ?? "";
  const result = byId("result");
  // The room of the last proof is kept until the next has come, so that the reader keeps their place in it.
  result.style.minHeight = reply.more ? `${result.offsetHeight}px` : "";
  result.innerHTML = reply.html ?? `<p class="dc-note">${NOTHING_ASKED}</p>`;
  rest(reply.marks ?? null);
  if (reply.more) return showWhole();
  if (!reply.status || reply.status === "identified") return;
  // Each piece of advice has been tried, which takes far longer than the answer did.
  const { advice = [] } = (await inquire({ action: "advice" })) ?? {};
  if (!advice.length) return;
  byId("advice").replaceChildren(element("h2", {}, "What would help"), element("ul", {}, ...advice.map(item)));
});

async function showWhole() {
  const reply = await content({ action: "ask", whole: true });
  if (!reply) return;
  byId("result").innerHTML = reply.html;
  byId("result").style.minHeight = "";
}

/**
 * @param {Advice} advice
 * @param {number} place
 */
function item({ html, changes }, place) {
  const askedOf = state.graph;
  const buttons = changes.map(({ label, fields }, index) => {
    async function onclick() {
      // If a node has been moved since, the same advice comes with the text as it is now.
      const text = state.graph;
      const fresh = text === askedOf ? null : await inquire({ action: "advice" });
      const same = text === askedOf ? { label, fields } : fresh?.advice?.[place]?.changes[index];
      if (same?.label === label && text === state.graph) change(same.fields);
      byId("tab-answer").focus({ preventScroll: true });
    }
    return element("button", { type: "button", innerHTML: label, onclick });
  });
  return element("li", {}, element("div", { innerHTML: html }), element("div", { className: "tools" }, ...buttons));
}

panels.set("toolbox", async () => {
  const reply = await content({ action: "toolbox" });
  if (reply) byId("toolbox").innerHTML = reply.html;
});
