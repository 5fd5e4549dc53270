// One comment at a time, and the keys that decide it.

import { ask, count, element, labelName, languageNotice, make, moment, number, percent, reason, showMarked, styled } from "../common.js";

const POLL_SECONDS = 5;
const DONE = { keep: "Kept", remove: "Removed", skip: "Skipped" };

// A reload gets the same comment back. A copy of the tab would inherit the session, so it is stored only meanwhile.
const session = sessionStorage.getItem("comity session") ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
sessionStorage.removeItem("comity session");
addEventListener("pagehide", () => sessionStorage.setItem("comity session", session));

let queue, item, timer;
let corrected = false;
let working = Promise.resolve();
let pending = 0;
const history = [];

const boxes = () => [...element("labels").querySelectorAll("input")];
const tell = (message, className = "") => Object.assign(element("outcome"), { textContent: message, className });
const post = (path, body) => ask(`v1/review/${path}`, { session, ...body }, { waiting: tell });
const postTo = (id, action, body) => post(`items/${encodeURIComponent(id)}/${action}`, body);

export function showQueue(name) {
  queue = name;
  return run(next);
}

export function leaveQueue() {
  queue = null;
  showNothing("");
}

// Steps run one after another. The buttons are off meanwhile, so no key decides a comment that is not yet seen.
function run(step) {
  pending += 1;
  enableButtons();
  working = working
    .then(step)
    .catch((error) => tell(error.message, "problem"))
    .finally(() => {
      pending -= 1;
      enableButtons();
    });
  return working;
}

function enableButtons() {
  for (const id of Object.keys(DONE)) element(id).ariaDisabled = Boolean(pending || !item);
  element("undo").ariaDisabled = Boolean(pending || !history.length);
}

async function next(unskip = false) {
  const asked = queue;
  if (!asked) return;
  const turn = await post("next", { queue, unskip }).catch((error) => {
    showNothing("The next comment could not be loaded.", "Try again");
    throw error;
  });
  if (queue !== asked) return;
  for (const [name, size] of Object.entries(turn.waiting)) element(`${name}-size`).textContent = number(size);
  if (turn.item) {
    showItem(turn);
    // The hold began before the reply came, so the comment leaves the screen a little early.
    const lapse = () => showNothing("The comment went back to the queue while you were away.", "Continue");
    timer = setTimeout(lapse, 1000 * (turn.hold_seconds - 10));
    return;
  }
  const others = turn.waiting[queue] > turn.skipped ? " Other moderators have the rest." : "";
  if (turn.skipped) showNothing(`You skipped ${count(turn.skipped, "comment")}.${others}`, "Show them again");
  else showNothing(`Nothing is waiting for you.${others}`);
  timer = setTimeout(poll, 1000 * POLL_SECONDS);
}

// A hidden tab must not hold a comment that nobody sees.
function poll() {
  if (document.hidden) timer = setTimeout(poll, 1000 * POLL_SECONDS);
  else run(next);
}

function showNothing(message, button = "") {
  clearTimeout(timer);
  item = null;
  element("item").hidden = true;
  element("empty").hidden = !message;
  element("empty-text").textContent = message;
  element("resume").hidden = !button;
  element("resume").firstElementChild.textContent = button;
}

function showItem(turn) {
  showNothing("");
  ({ item } = turn);
  const [verdict, detail, className] = headline();
  Object.assign(element("verdict"), { textContent: verdict, className });
  element("detail").textContent = detail;
  element("language").textContent = item.unmeasured_language ? languageNotice(item.unmeasured_language) : "";
  const named = (word, name) => (name ? [word, make("bdi", name), " · "] : []);
  element("origin").replaceChildren(...named("By ", item.author), ...named("In ", item.channel), moment(item.received));
  element("context").hidden = !item.reply_to;
  element("context-title").replaceChildren("In reply to ", make("bdi", item.reply_to_author ?? ""));
  element("reply-to").textContent = item.reply_to;
  element("url").textContent = item.url;
  element("record").textContent = turn.record ? describe(turn.record) : "";
  showLabels();
  Object.assign(element("item"), { hidden: false, className: item.queue });
  blur(element("blur").checked);
  showMarked(element("text"), item.text, turn.spans);
  if (!element("decide").contains(document.activeElement)) element("item").focus({ preventScroll: true });
  element("verdict").scrollIntoView({ block: "nearest" });
}

function headline() {
  if (item.queue === "support") {
    return ["This person may need help.", "They are not an offender. Reach out to them; nothing here counts against them.", "support"];
  }
  if (!item.flagged) return ["Spot check.", "This was allowed, and picked at random to catch what is missed."];
  return [item.action === "block" ? "Blocked." : "Flagged.", reason(item), "flagged"];
}

function describe({ comments, flagged, kept, removed }) {
  if (comments === 1) return "This is the author's first comment.";
  return `This author: ${count(comments, "comment")}, ${number(flagged)} flagged, ${number(removed)} removed, ${number(kept)} kept.`;
}

function showLabels() {
  corrected = false;
  const choices = Object.entries(item.scores).map(([label, score], index) => {
    const box = Object.assign(make("input"), { type: "checkbox", value: label, checked: item.labels.includes(label) });
    const key = index < 9 ? [make("kbd", (box.dataset.key = index + 1))] : [];
    return styled("choice", "label", box, labelName(label), styled("hint", "span", percent(score)), ...key);
  });
  element("labels").lastElementChild.replaceChildren(...choices);
}

function blur(blurred) {
  for (const id of ["text", "reply-to"]) {
    element(id).classList.toggle("blurred", blurred);
    element(id).ariaHidden = blurred;
  }
  element("reveal-row").hidden = !blurred;
}

async function act(action) {
  const { id, queue } = item;
  const labels = corrected ? boxes().filter((box) => box.checked).map((box) => box.value) : null;
  try {
    await (action === "skip" ? postTo(id, "skip") : postTo(id, "decision", { decision: action, labels }));
    history.push({ id, queue });
    tell(`${DONE[action]} the last comment.`);
  } catch (error) {
    if (error.status !== 409) throw error;
    tell(`Your choice was not recorded. ${error.message}`, "problem");
  }
  await next();
}

async function undo() {
  const last = history.at(-1);
  await postTo(last.id, "undo").catch((error) => {
    if (error.status === 409) history.pop();
    throw error;
  });
  history.pop();
  tell("Undone.");
  if (last.queue === queue) await next();
  else location.hash = last.queue;
}

function onPress(id, step) {
  element(id).addEventListener("click", () => element(id).ariaDisabled === "true" || run(step));
}

for (const action of Object.keys(DONE)) onPress(action, () => act(action));
onPress("undo", undo);
onPress("resume", () => next(true));
element("reveal").addEventListener("click", () => blur(false));
element("labels").addEventListener("change", () => (corrected = true));
element("blur").checked = localStorage.getItem("comity blur") === "true";
element("blur").addEventListener("change", ({ target }) => {
  localStorage.setItem("comity blur", target.checked);
  blur(target.checked);
});

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox])");
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  // On a keyboard with no Latin letters, the key's place stands for its letter.
  const key = /^[a-z\d]$/i.test(event.key) ? event.key : /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  const control = document.querySelector(`[data-key="${key?.toLowerCase()}"]`);
  if (!control?.checkVisibility()) return;
  event.preventDefault();
  control.click();
});
