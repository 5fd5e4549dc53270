// One comment at a time: taking it, holding it, deciding it and undoing that.

import { ask, count, element, number, sleep } from "../common.js";
import { corrections, showItem } from "./item.js";
import { post, postTo, steps } from "./session.js";
import { CHOICES, MOVES, otherQueue, SECONDS_TO_SEE } from "./wording.js";

const REFRESH_SECONDS = 5;
// The hold is short, and each refresh renews it, so a tab that dies hides its comment only briefly.
const HOLD = { hold_seconds: 20 };
const AWAY_SECONDS = 600;
const UNDONE = "Undone.";
const ACTIONS = [...Object.keys(CHOICES), "skip", "move"];

let queue, item, shownAt;
let wantsOne = false;
let working = Promise.resolve();
let pending = 0;

const tell = (message, className = "") => Object.assign(element("outcome"), { textContent: message, className });
const telling = { waiting: tell };

export function showQueue(name) {
  queue = name;
  if (element("outcome").textContent !== UNDONE) tell(""); // Undoing may have led here from the other queue.
  for (const [id, choice] of Object.entries(CHOICES)) element(id).hidden = choice.queue !== name;
  element("move").firstElementChild.textContent = MOVES[name];
  return run(next);
}

export function leaveQueue() {
  queue = null;
  letGo("");
}

// Keep the hold and the sizes of the queues fresh, in every view. A failure is left to the next round.
export async function keepFresh() {
  for (;;) {
    await sleep(REFRESH_SECONDS);
    await inTurn(refresh).catch(() => {});
  }
}

export const showSizes = async () => setSizes(await ask("v1/review/waiting"));

// Calls are made one after another, so that none overtakes another.
function inTurn(step) {
  const result = working.then(() => step());
  working = result.catch(() => {});
  return result;
}

// The buttons are off while a moderator's step runs, so no key decides a comment that is not yet seen.
async function run(step) {
  pending += 1;
  enableButtons();
  await inTurn(step).catch((error) => tell(error.message, "problem"));
  pending -= 1;
  enableButtons();
}

function enableButtons() {
  for (const id of ACTIONS) element(id).ariaDisabled = Boolean(pending || !item);
  element("undo").ariaDisabled = !steps.length;
}

function setSizes({ waiting }) {
  for (const [name, size] of Object.entries(waiting)) element(`${name}-size`).textContent = number(size);
}

async function refresh() {
  const held = item;
  if (held && Date.now() - shownAt > 1000 * AWAY_SECONDS) {
    letGo("The comment went back to the queue while you were away.", "Continue");
  } else if (held) {
    // If it is gone, no other comment takes its place unasked: a key may be on its way.
    const gone = ({ status, message }) => status === 409 && item === held && showNothing(message, "Continue");
    await postTo(held.id, "hold", HOLD).then(setSizes, gone);
  } else if (wantsOne && !document.hidden) {
    await next(); // A hidden tab must not take a comment that nobody sees.
  } else {
    await showSizes();
  }
}

async function next(unskip = false) {
  const asked = queue;
  if (!asked) return;
  const turn = await post("next", { queue, unskip, ...HOLD }, telling).catch((error) => error);
  if (queue !== asked) return;
  if (turn instanceof Error) {
    showNothing(`The next comment could not be loaded. ${turn.message}`, "Try again");
  } else {
    setSizes(turn);
    showTurn(turn);
  }
  wantsOne = !item;
  enableButtons();
}

function showTurn(turn) {
  const others = turn.waiting[queue] > turn.skipped ? " Other moderators have the rest." : "";
  if (turn.item) {
    showNothing("");
    [item, shownAt] = [turn.item, Date.now()];
    showItem(turn);
  } else if (turn.skipped) {
    showNothing(`You skipped ${count(turn.skipped, "comment")}.${others}`, "Show them again", true);
  } else {
    showNothing(`Nothing is waiting for you.${others}`);
  }
}

function showNothing(message, button = "", unskips = false) {
  [item, wantsOne] = [null, false];
  element("item").hidden = true;
  element("empty").hidden = !message;
  element("empty-text").textContent = message;
  Object.assign(element("resume"), { hidden: !button, onclick: () => run(() => next(unskips)) });
  element("resume").firstElementChild.textContent = button;
  enableButtons();
}

const release = ({ id }) => postTo(id, "hold", { hold_seconds: 0 }, { keepalive: true }).catch(() => {});

function letGo(message, button) {
  const held = item;
  if (held) inTurn(() => release(held));
  showNothing(message, button);
}

function requestFor(action) {
  if (action === "skip") return ["Skipped the last comment.", "skip", {}];
  if (action === "move") return ["Moved the last comment.", "move", { queue: otherQueue(queue) }];
  const { done, decision, labels = corrections() } = CHOICES[action];
  return [queue === "support" ? `Recorded: ${done.toLowerCase()}.` : `${done} the last comment.`, "decision", { decision, labels }];
}

function act(action) {
  const [{ id }, [done, route, body]] = [item, requestFor(action)];
  // The step is noted whatever comes of it, since the reply may be lost. So Undo never reaches past it unasked.
  if (steps.at(-1)?.id === id && steps.at(-1).queue === queue) steps.pop();
  steps.push({ id, queue, route });
  run(async () => {
    try {
      await postTo(id, route, body, telling);
      tell(done);
    } catch ({ status, message }) {
      if (status !== 409) throw new Error(`${message} Your choice may not have been recorded. Choose again.`);
      tell(`Your choice was not recorded. ${message}`, "problem");
    }
    await next();
    await sleep(SECONDS_TO_SEE);
  });
}

async function undo() {
  const last = steps.at(-1);
  if (!last) return;
  try {
    if (last.route === "move") {
      await postTo(last.id, "move", { queue: last.queue }, telling);
      await postTo(last.id, "hold", HOLD, telling);
    } else {
      await postTo(last.id, "undo", { own: true, ...HOLD }, telling);
    }
    tell(UNDONE);
    if (queue && last.queue !== queue) location.hash = last.queue;
  } catch (error) {
    if (error.status !== 409) throw error;
    tell(`Nothing was undone. ${error.message}`, "problem");
  }
  steps.splice(steps.lastIndexOf(last), 1);
  if (last.queue === queue) await next();
}

function onPress(id, step) {
  element(id).addEventListener("click", () => element(id).ariaDisabled === "true" || step());
}

for (const action of ACTIONS) onPress(action, () => act(action));
onPress("undo", () => run(undo));
addEventListener("pagehide", () => item && release(item));
