// The review page: signing in, moving between its views, and its keys.

import { element, signIn } from "../common.js";
import { showHistory } from "./history.js";
import { showLearning } from "./learning.js";
import { showOverview } from "./overview.js";
import { keepFresh, leaveQueue, showQueue, showSizes } from "./queue.js";

const VIEWS = {
  "#moderation": ["queue-view", () => showQueue("moderation")],
  "#support": ["queue-view", () => showQueue("support")],
  "#history": ["history-view", showHistory],
  "#overview": ["overview-view", showOverview],
  "#learning": ["learning-view", showLearning],
};

function fail(error) {
  element("failure").textContent = error.message;
  element("failure").scrollIntoView({ block: "nearest" });
}

function showView() {
  // An alert links to #item=ID.
  const [, asked, fields] = /([^?]*)(.*)/.exec(location.hash.replace(/^#item=/, "#history?id="));
  const name = asked in VIEWS ? asked : "#moderation";
  const [shown, show] = VIEWS[name];
  for (const [id] of Object.values(VIEWS)) element(id).hidden = id !== shown;
  for (const link of element("views").children) link.ariaCurrent = link.hash === name ? "page" : null;
  element("failure").textContent = "";
  leaveQueue();
  show(new URLSearchParams(fields)).catch(fail);
  if (shown !== "queue-view") showSizes().catch(fail);
}

function pressKey(event) {
  const typing = event.target.matches("select, input:not([type=checkbox])");
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  // On a keyboard with no Latin letters, the key's place stands for its letter.
  const key = /^[a-z\d]$/i.test(event.key) ? event.key : /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  const control = [...document.querySelectorAll(`[data-key="${key?.toLowerCase()}"]`)].find((each) => each.checkVisibility());
  if (!control) return;
  event.preventDefault();
  control.click();
}

try {
  const { role } = await signIn(({ role }) => (role === "caller" ? "That key may not review. Use a moderator's." : ""));
  document.body.classList.toggle("is-admin", role === "admin");
  document.querySelector("main").hidden = false;
  addEventListener("hashchange", showView);
  addEventListener("keydown", pressKey);
  showView();
  keepFresh();
} catch (error) {
  fail(error);
}
