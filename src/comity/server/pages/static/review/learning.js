// Learning a model from the decisions, and switching between models.

import { ask, count, element, make, moment, styled } from "../common.js";
import { card, noticeCard, table, withInterval } from "./tables.js";

// One sentence, with the figures behind it folded away.
function report({ summary, notes, tables }) {
  const figures = ({ title, header, rows }) => {
    const cells = rows.map((row) => row.map(({ text, interval }) => withInterval(text, interval)));
    return [make("h3", title), table(header, cells)];
  };
  const details = [...notes.map((note) => styled("hint", "p", note)), ...tables.flatMap(figures)];
  return [make("p", summary ?? ""), ...(tables.length ? [make("details", make("summary", "Each label's figures"), ...details)] : details)];
}

function modelCard(model) {
  const origin = model.report ? `Learned on ${moment(model.created)}, by ${model.creator}.` : `The original: ${model.source}.`;
  const button = styled("admin", "button", `Switch to model ${model.number}`);
  button.addEventListener("click", () => work(button, "Switching…", () => switchTo(model.number)));
  const state = model.active ? styled("clean", "p", `In use, in ${count(model.workers, "worker")}.`) : button;
  return card(`Model ${model.number}`, ...(model.report ? report(model.report) : []), styled("hint", "p", origin), state);
}

function showModels({ models, switches, notices }) {
  const log = switches.map(({ model, administrator, time }) => [moment(time), `Model ${model}`, administrator ?? "At start-up"]);
  const cards = models.toReversed().map(modelCard);
  element("models").replaceChildren(noticeCard(notices), ...cards, card("Switches", table(["When", "To", "By"], log)));
}

function showLabels({ added_labels }) {
  const line = (name) => {
    const button = styled("admin link", "button", `Remove ${name}`);
    button.addEventListener("click", () => work(button, "Removing…", () => removeLabel(name)));
    return make("li", make("bdi", name), " ", button);
  };
  const advice = styled("hint", "p", "Each is learned once it has been ticked on enough comments: ten at the very least.");
  element("added-labels").replaceChildren(added_labels.length ? card("Your own labels", make("ul", ...added_labels.map(line)), advice) : "");
}

async function removeLabel(name) {
  showLabels(await ask("v1/review/labels/remove", { name }));
  return [make("p", `The next model will not have the label “${name}”.`)];
}

export async function showLearning() {
  showLabels(await ask("v1/review/labels"));
  showModels(await ask("v1/review/models"));
}

async function switchTo(model) {
  showModels(await ask("v1/review/switch", { model }));
  return [make("p", `Switched to model ${model}.`)];
}

async function learn() {
  const learned = await ask("v1/review/learn", {});
  if (learned.model === null) return report(learned);
  await showLearning();
  return [make("p", learned.summary), make("p", `It is model ${learned.model}. Switch to it below if you like that.`)];
}

// `step` returns what to show when it is done.
async function work(button, progress, step) {
  const status = element("learned");
  button.disabled = true;
  status.replaceChildren(make("p", progress));
  status.scrollIntoView({ block: "nearest" });
  status.replaceChildren(...(await step().catch((error) => [styled("problem", "p", error.message)])));
  button.disabled = false;
}

element("learn").addEventListener("click", ({ target }) => work(target, "Learning. This can take a few minutes…", learn));
