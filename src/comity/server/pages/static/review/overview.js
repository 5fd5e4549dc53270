// Counts, the state of the queues, and how well the model does here.

import { ask, count, element, labelName, languageName, make, moment, number, percent, styled } from "../common.js";
import { searchLink } from "./history.js";
import { card, noticeCard, table, withInterval } from "./tables.js";
import { QUEUES } from "./wording.js";

const UNITS = { day: 86400, hour: 3600, minute: 60 };

function age(seconds) {
  if (seconds === null) return "–";
  const [unit, length] = Object.entries(UNITS).find(([, length]) => seconds >= length) ?? ["second", 1];
  return count(Math.floor(seconds / length), unit);
}

function estimate({ value, low, high }) {
  return value === null ? "Not known yet" : withInterval(percent(value), `${percent(low ?? 0)} to ${percent(high ?? 1)}`);
}

function bar({ comments, flagged }, most) {
  const part = (className, size) => {
    const node = styled(className, "span");
    node.style.width = `${(100 * size) / most}%`;
    return node;
  };
  return Object.assign(styled("stack", "div", part("fill toxic", flagged), part("fill", comments - flagged)), { ariaHidden: true });
}

function counts(title, rows, name = (each) => each) {
  const most = Math.max(...rows.map(({ comments }) => comments));
  const cells = rows.map((row) => [name(row.name), number(row.comments), number(row.flagged), bar(row, most)]);
  return card(`By ${title.toLowerCase()}`, table([title, "Comments", "Flagged", ""], cells));
}

function webhookState({ pending, error }) {
  const text = `The webhook has ${count(pending, "decision")} still to deliver.`;
  return error ? styled("problem", "p", `${text} Its last call failed: ${error}.`) : make("p", text);
}

function failureCard({ failed, failures }) {
  const lines = failures.map(({ destination, id, error, retrying, created }) => {
    const next = retrying ? "It will be tried again." : "It is tried again when the server restarts.";
    return make("li", make("strong", destination), `, ${moment(created)}, for `, searchLink(id, { id }), ": ", make("bdi", error), " ", styled("hint", "span", next));
  });
  return card("Failed actions and alerts", styled("problem", "p", `${number(failed)} could not be sent.`), make("ul", ...lines));
}

export async function showOverview() {
  const found = await ask("v1/review/overview");
  const { comments, flagged, kept, removed } = found;
  const queues = Object.entries(found.queues).map(([name, each]) => [QUEUES[name], number(each.size), age(each.oldest_seconds)]);
  const accuracy = found.accuracy.map((each) => [
    `Model ${each.model}`,
    number(each.decisions),
    estimate(each.precision),
    estimate(each.recall),
  ]);
  const authors = found.authors.map((each) => [
    searchLink(each.name, { author: each.name, status: "decided" }),
    ...[each.removed, each.flagged, each.comments].map(number),
  ]);
  element("overview").replaceChildren(
    noticeCard(found.notices),
    found.outbox.failed ? failureCard(found.outbox) : "",
    card(
      "So far",
      make("p", `${count(comments, "comment")}, ${number(flagged)} flagged. You removed ${number(removed)} and kept ${number(kept)}.`),
      table(["", "Waiting", "Oldest"], queues),
      found.webhook ? webhookState(found.webhook) : "",
      found.outbox.pending ? make("p", `Actions and alerts still to be sent: ${number(found.outbox.pending)}.`) : "",
    ),
    card(
      "How well the model does here",
      table(["", "Decisions", "Precision", "Recall"], accuracy),
      styled(
        "hint",
        "p",
        "Precision is the share of flagged comments that you would remove. Recall is the share of what you would " +
          "remove that gets flagged, and comes from the spot checks. The ranges are 95% intervals, which narrow as you decide more.",
      ),
    ),
    counts("Day", found.days),
    card("By label", table(["Label", "Flagged"], found.labels.map((each) => [labelName(each.name), number(each.flagged)]))),
    counts("Language", found.languages, (code) => (code ? languageName(code) : "Unclear")),
    counts("Channel", found.channels, (channel) => (channel ? searchLink(channel, { channel }) : "None")),
    card("Authors most often removed", table(["Author", "Removed", "Flagged", "Comments"], authors)),
  );
}

element("erase").addEventListener("submit", async (event) => {
  event.preventDefault();
  const author = new FormData(event.target).get("author");
  if (!confirm(`Erase the texts and the record of ${author}? This cannot be undone.`)) return;
  try {
    const { erased } = await ask("v1/review/erase", { author });
    element("erased").textContent = `Erased ${count(erased, "text")}.`;
    await showOverview();
  } catch (error) {
    element("erased").textContent = error.message;
  }
});
