// The comment that is to be decided, and the moderator's corrections to its labels.

import { ask, count, element, labelName, languageNotice, make, number, percent, showMarked, styled } from "../common.js";
import { extent, headline, origin } from "./wording.js";

const touched = new Set();
const boxes = () => [...element("labels").querySelectorAll("input")];

export function showItem({ item, spans, record, wordings, added_labels }) {
  const [verdict, detail, className] = headline(item);
  Object.assign(element("verdict"), { textContent: verdict, className });
  element("detail").textContent = detail;
  element("language").textContent = item.unmeasured_language ? languageNotice(item.unmeasured_language) : "";
  element("origin").replaceChildren(...origin(item));
  element("extent").textContent = extent(item);
  element("context").hidden = !item.reply_to;
  element("context-title").replaceChildren("In reply to ", make("bdi", item.reply_to_author ?? ""));
  element("reply-to").textContent = item.reply_to;
  element("flood").hidden = !wordings.length;
  element("wordings").textContent = wordings.join("\n");
  element("url").textContent = item.url;
  element("record").textContent = record ? describe(record) : "";
  showLabels(item, added_labels);
  Object.assign(element("item"), { hidden: false, className: item.queue });
  blur(element("blur").checked);
  showMarked(element("text"), item.run_text ?? item.text, spans);
  element("text").previousElementSibling.dataset.key = "j";
  if (!element("decide").contains(document.activeElement)) element("item").focus({ preventScroll: true });
  element("verdict").scrollIntoView({ block: "nearest" });
}

// The boxes that were changed. Ticking Toxic and unticking it again also counts, as the way to remove spam.
export function corrections() {
  const refused = (box) => box.value === "toxic" && touched.has(box) && !box.checked;
  const changed = boxes().filter((box) => box.checked !== box.defaultChecked || refused(box));
  return Object.fromEntries(changed.map((box) => [box.value, box.checked]));
}

function describe({ comments, flagged, kept, removed }) {
  if (comments === 1) return "This is the author's first comment.";
  return `This author: ${count(comments, "comment")}, ${number(flagged)} flagged, ${number(removed)} removed, ${number(kept)} kept.`;
}

function showLabels({ scores, labels, queue }, added) {
  touched.clear();
  element("labels").hidden = element("new-label").hidden = queue === "support";
  element("labels").lastElementChild.replaceChildren();
  for (const label of [...Object.keys(scores), ...added]) offer(label, labels.includes(label), Object.hasOwn(scores, label) ? percent(scores[label]) : "");
}

// Return a label's box, which is made if it is not there yet.
function offer(label, applies = false, score = "") {
  const known = boxes().find((box) => box.value === label);
  if (known) return known;
  const box = Object.assign(make("input"), { type: "checkbox", value: label, defaultChecked: applies });
  const key = boxes().length < 9 ? [make("kbd", (box.dataset.key = boxes().length + 1))] : [];
  element("labels").lastElementChild.append(styled("choice", "label", box, labelName(label), styled("hint", "span", score), ...key));
  return box;
}

async function addLabel(event) {
  event.preventDefault();
  const name = new FormData(event.target).get("name").trim();
  try {
    const { added_labels } = await ask("v1/review/labels", { name });
    const box = offer(added_labels.find((label) => label.toLowerCase() === name.toLowerCase()));
    Object.assign(box, { checked: true }).focus();
    event.target.reset();
    element("new-label").open = false;
    element("label-problem").textContent = "";
  } catch (error) {
    element("label-problem").textContent = error.message;
  }
}

function blur(blurred) {
  for (const id of ["text", "reply-to", "wordings"]) {
    element(id).classList.toggle("blurred", blurred);
    element(id).ariaHidden = blurred;
  }
  element("reveal-row").hidden = !blurred;
}

element("labels").addEventListener("change", ({ target }) => touched.add(target));
element("new-label").addEventListener("submit", addLabel);
element("reveal").addEventListener("click", () => blur(false));
element("blur").checked = localStorage.getItem("comity blur") === "true";
element("blur").addEventListener("change", ({ target }) => {
  localStorage.setItem("comity blur", target.checked);
  blur(target.checked);
});
