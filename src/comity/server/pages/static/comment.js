// Scores a comment as it is typed.

import { ask, element, labelName, languageNotice, percent, reason, showMarked, signIn, sleep } from "./common.js";

const PAUSE_SECONDS = 0.35;
const SECONDS_APART = 1; // So that a slow typist does not make a call for every key.
const SUPPORT = "The writer may need help. Offer support: this is not an offence.";
const rows = new Map();

function say(verdict, detail, kind = "") {
  Object.assign(element("verdict"), { textContent: verdict, className: kind });
  element("detail").textContent = detail;
}

function showScores(result) {
  for (const [label, row] of rows) {
    const score = result?.scores[label];
    row.classList.toggle("flagged", result?.labels.includes(label) ?? false);
    row.querySelector(".fill").style.width = `${100 * (score ?? 0)}%`;
    row.querySelector(".value").textContent = result ? percent(score) : "–";
  }
  element("language").textContent = result?.unmeasured_language ? languageNotice(result.unmeasured_language) : "";
  element("explanation").hidden = true;
  element("result").ariaBusy = false;
}

function showResult(result) {
  showScores(result);
  const labels = result.labels.map(labelName).join(", ").toLowerCase();
  const verdict = `${result.action === "block" ? "Blocked" : "Flagged for review"}${labels && `: ${labels}`}.`;
  if (result.needs_support) say("Self-harm.", SUPPORT, "support");
  else if (result.flagged) say(verdict, reason(result), "flagged");
  else if (result.unmeasured_language) say("Not flagged, but not reliably checked.", reason(result));
  else say("Not flagged.", reason(result), "clean");
}

let current;
let lastCall = -Infinity;
async function scoreComment() {
  current?.abort();
  const { signal } = (current = new AbortController());
  const text = element("comment").value;
  if (!text) {
    showScores(null);
    say("", "The scores appear as you type.");
    return;
  }
  // The verdict on the screen is now that of another text.
  say("Checking…", "");
  element("result").ariaBusy = true;
  const waiting = (message) => say("Checking…", message);
  const judge = async (explain, waiting) => (await ask("v1/score", { text, explain }, { signal, waiting })).results[0];
  try {
    await sleep(Math.max(PAUSE_SECONDS, SECONDS_APART - (performance.now() - lastCall) / 1000), signal);
    lastCall = performance.now();
    const result = await judge(false, waiting);
    showResult(result);
    if (!result.labels.length) return;
    // An explanation takes longer, so the scores neither wait for it nor fail with it.
    await sleep(PAUSE_SECONDS, signal);
    const { spans = [] } = await judge(true).catch(() => ({}));
    if (signal.aborted) return;
    element("explanation").hidden = !spans.length;
    showMarked(element("explanation"), text, spans);
  } catch (error) {
    if (signal.aborted) return;
    showScores(null);
    say("Not scored.", error.message, "problem");
  }
}

try {
  const [{ thresholds }] = await Promise.all([ask("v1/model"), signIn()]);
  for (const [label, threshold] of Object.entries(thresholds)) {
    const row = element("score-row").content.firstElementChild.cloneNode(true);
    row.querySelector("th").textContent = labelName(label) + (threshold === null ? " (off)" : "");
    row.querySelector(".mark").hidden = threshold === null;
    row.querySelector(".mark").style.left = `${100 * threshold}%`;
    element("scores").tBodies[0].append(row);
    rows.set(label, row);
  }
  if (document.activeElement === document.body) element("comment").focus();
  element("comment").addEventListener("input", scoreComment);
  scoreComment();
} catch (error) {
  say("Not ready.", `${error.message} Reload the page.`, "problem");
}
