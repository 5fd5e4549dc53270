// Finding a comment again, and changing its decision. The search is kept in the address, so it can be linked to.

import { ask, element, labelName, make, moment, sleep, styled } from "../common.js";
import { showSizes } from "./queue.js";
import { postTo } from "./session.js";
import { choiceOf, CHOICES, extent, headline, MOVES, origin, otherQueue, SECONDS_TO_SEE } from "./wording.js";

const UNDECIDED = { open: "Waiting.", allowed: "Allowed, and not queued.", expired: "It expired undecided." };
const form = element("search");
const filled = () => [...new FormData(form)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
let current;

export const searchLink = (name, fields) => Object.assign(make("a", make("bdi", name)), { href: `#history?${new URLSearchParams(fields)}` });

export async function showHistory(fields) {
  for (const input of form.querySelectorAll("[name]")) input.value = fields.get(input.name) ?? "";
  current = filled().length ? { status: "all", ...Object.fromEntries(filled()) } : { status: "decided" };
  element("results").replaceChildren();
  element("found").textContent = "Searching…";
  await showPage(current, null).catch((error) => (element("found").textContent = error.message));
}

async function showPage(query, after) {
  element("older").hidden = true;
  const { items, cursor } = await ask(`v1/review/items?${new URLSearchParams({ ...query, order: "newest", ...(after && { cursor: after }) })}`);
  if (query !== current) return;
  element("results").append(...items.map(entry));
  const all = Object.keys(query).length === 1 && query.status === "decided";
  element("found").textContent = !items.length ? "Nothing was found." : all ? "The latest decisions." : "The newest come first.";
  element("older").hidden = cursor === null;
  element("older").onclick = () => showPage(query, cursor).catch(({ message }) => (element("found").textContent = message));
}

function entry(item) {
  const card = Object.assign(make("section"), { tabIndex: -1, ariaLabel: `Comment ${item.id}` });
  fill(card, item, "");
  return card;
}

function fill(card, item, outcome) {
  const buttons = actions(item).map(([name, route, body]) => {
    const button = make("button", name);
    button.addEventListener("click", () => card.ariaBusy !== "true" && change(card, item, route, body));
    return button;
  });
  card.replaceChildren(
    make("p", ...state(item)),
    styled("hint", "p", ...origin(item, (name, field) => searchLink(name, { [field]: name })), " · Id ", make("bdi", item.id)),
    styled("hint", "p", extent(item)),
    ...(item.text === null ? [styled("hint", "p", "Its text is not stored.")] : text(item)),
    styled("hint", "p", item.url ?? ""),
    styled("actions", "div", ...buttons),
    outcome,
  );
}

function state(item) {
  const { decision, status } = item;
  const named = (labels) => (labels.length ? ` Labels: ${labels.map(labelName).join(", ").toLowerCase()}.` : "");
  if (decision) {
    const verdict = styled(status === "removed" ? "flagged" : "", "strong", choiceOf(decision).done);
    return [verdict, " by ", make("bdi", decision.moderator), `, ${moment(decision.time)}.${named(decision.labels)}`];
  }
  const [verdict, , className] = headline(item);
  return [make("strong", UNDECIDED[status]), " ", status === "allowed" ? "" : styled(className, "strong", verdict), named(item.labels)];
}

function text(item) {
  const box = Object.assign(styled("comment", "p", item.run_text ?? item.text), { dir: "auto", tabIndex: 0 });
  if (!element("blur").checked) return [box];
  const reveal = make("button", "Show the text");
  box.classList.add("blurred");
  reveal.addEventListener("click", () => (reveal.hidden = !box.classList.toggle("blurred")));
  return [box, reveal];
}

function actions({ decision: last, status, queue }) {
  if (!last && status !== "open") return [];
  const choices = Object.values(CHOICES)
    .filter((choice) => choice.queue === queue && choice !== (last && choiceOf(last)))
    .map(({ name, decision, labels }) => [last ? `Change to “${name}”` : name, "decision", { decision, labels, replaces: last?.cursor }]);
  return last ? choices : [...choices, [MOVES[queue], "move", { queue: otherQueue(queue) }]];
}

async function change(card, item, route, body) {
  card.ariaBusy = true;
  let outcome = styled("clean", "p", "Done.");
  await postTo(item.id, route, body).catch((error) => (outcome = styled("problem", "p", error.message)));
  const fresh = await ask(`v1/review/items/${encodeURIComponent(item.id)}`).catch(() => item);
  fill(card, fresh, Object.assign(outcome, { role: "status" }));
  card.focus({ preventScroll: true });
  showSizes().catch(() => {});
  await sleep(SECONDS_TO_SEE);
  card.ariaBusy = false;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = new URLSearchParams(filled());
  history.pushState(null, "", `#history?${fields}`);
  showHistory(fields);
});
