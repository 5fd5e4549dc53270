// What the queue and the history both say of a comment.

import { make, moment, number, reason } from "../common.js";

export const QUEUES = { moderation: "Queue", support: "May need help" };
export const MOVES = { moderation: "Move to “May need help”", support: "Move to the ordinary queue" };
export const otherQueue = (queue) => (queue === "support" ? "moderation" : "support");

// Neither choice in the support queue removes a comment.
export const CHOICES = {
  keep: { name: "Keep", done: "Kept", queue: "moderation", decision: "keep" },
  remove: { name: "Remove", done: "Removed", queue: "moderation", decision: "remove" },
  "no-concern": { name: "No concern", done: "No concern", queue: "support", decision: "keep", labels: [] },
  "reached-out": { name: "Reached out", done: "Reached out", queue: "support", decision: "keep" },
};

// How long the buttons stay off once something new is under them, so that a double tap cannot decide it unseen.
export const SECONDS_TO_SEE = 0.35;

export function choiceOf({ decision, queue, labels }) {
  if (queue === "moderation" || decision === "remove") return CHOICES[decision];
  return CHOICES[labels.includes("self_harm") ? "reached-out" : "no-concern"];
}

export function headline(item) {
  if (item.queue === "support") {
    return ["This person may need help.", "They are not an offender. Reach out to them; nothing here counts against them.", "support"];
  }
  if (!item.flagged) return ["Spot check.", "This was allowed, and picked at random to catch what is missed.", ""];
  return [item.action === "block" ? "Blocked." : "Flagged.", reason(item), "flagged"];
}

export function origin({ author, channel, received }, named = (name) => make("bdi", name)) {
  const part = (word, name, field) => (name ? [word, named(name, field), " · "] : []);
  return [...part("By ", author, "author"), ...part("In ", channel, "channel"), moment(received)];
}

export function extent({ count, run }) {
  const flood = count > 1 ? `The author sent ${number(count)} messages like this. Your choice covers them all.` : "";
  return `${run.length ? `This is ${run.length + 1} messages in a row, read as one.` : ""} ${flood}`.trim();
}
