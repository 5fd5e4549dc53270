// The review page: signing in, and moving between its views.

import { element, signIn } from "../common.js";
import { showLearning } from "./learning.js";
import { showOverview } from "./overview.js";
import { leaveQueue, showQueue } from "./queue.js";

const VIEWS = {
  "#moderation": ["queue-view", () => showQueue("moderation")],
  "#support": ["queue-view", () => showQueue("support")],
  "#overview": ["overview-view", showOverview],
  "#learning": ["learning-view", showLearning],
};

function fail(error) {
  element("failure").textContent = error.message;
  element("failure").scrollIntoView({ block: "nearest" });
}

function showView() {
  const name = location.hash in VIEWS ? location.hash : "#moderation";
  const [shown, show] = VIEWS[name];
  for (const [id] of Object.values(VIEWS)) element(id).hidden = id !== shown;
  for (const link of element("views").children) link.ariaCurrent = link.hash === name ? "page" : null;
  element("failure").textContent = "";
  leaveQueue();
  show().catch(fail);
}

try {
  const { role } = await signIn(({ role }) => (role === "caller" ? "That key may not review. Use a moderator's." : ""));
  document.body.classList.toggle("is-admin", role === "admin");
  document.querySelector("main").hidden = false;
  addEventListener("hashchange", showView);
  showView();
} catch (error) {
  fail(error);
}
