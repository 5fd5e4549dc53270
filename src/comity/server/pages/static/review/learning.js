// Learning a model from the decisions, and switching between models.

import { ask, count, element, make, moment, styled } from "../common.js";
import { card, table, withInterval } from "./tables.js";

function report({ notes, tables }) {
  const figures = ({ title, header, rows }) => {
    const cells = rows.map((row) => row.map(({ text, interval }) => withInterval(text, interval)));
    return [make("h3", title), table(header, cells)];
  };
  return [...tables.flatMap(figures), ...notes.map((note) => styled("hint", "p", note))];
}

function modelCard(model, newest) {
  const origin = model.report ? `Learned on ${moment(model.created)}, by ${model.creator}.` : `The original: ${model.source}.`;
  const button = styled("admin", "button", `Switch to model ${model.number}`);
  button.addEventListener("click", () => work(button, "Switching…", () => switchTo(model.number)));
  const state = model.active ? styled("clean", "p", `In use, in ${count(model.workers, "worker")}.`) : button;
  const details = model.report && make("details", make("summary", "Before and after, on decisions that were held out"), ...report(model.report));
  return card(`Model ${model.number}`, make("p", origin), state, details ? Object.assign(details, { open: newest }) : "");
}

function showModels({ models, switches }) {
  const log = switches.map(({ model, administrator, time }) => [moment(time), `Model ${model}`, administrator ?? "At start-up"]);
  const cards = models.toReversed().map((model, index) => modelCard(model, index === 0));
  element("models").replaceChildren(...cards, card("Switches", table(["When", "To", "By"], log)));
}

export async function showLearning() {
  showModels(await ask("v1/review/models"));
}

async function switchTo(model) {
  showModels(await ask("v1/review/switch", { model }));
  return [make("p", `Switched to model ${model}.`)];
}

async function learn() {
  const learned = await ask("v1/review/learn", {});
  if (learned.model === null) return [make("p", "Your decisions so far support no change, so no model was made."), ...report(learned)];
  await showLearning();
  return [make("p", `Model ${learned.model} is ready. Look at its figures below, and switch if you like them.`)];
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
