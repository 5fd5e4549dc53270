// Scores a file, and puts right on the page whatever keeps it from being read.

import { call, count, element, languageName, number, Refusal, signIn, styled } from "./common.js";

const form = element("file-options");
const ADVICE = {
  text_column: "Pick the column of comments below.",
  header: "Say below what the first row is, or pick the column of comments.",
  sheet: "Pick the sheet below.",
  format: "Choose below how to read it.",
  encoding: "Choose its characters below, or save it again as UTF-8.",
  quotes: "Mend that row, or choose below to leave broken rows out.",
};

let file, current;
let keyHeld = false;

// The server's messages end with advice for the command line. The page has its own.
function plainly({ message, option }) {
  const sentences = message.split(/(?<=\.) /);
  const advice = sentences.findIndex((sentence, index) => index && / --?[a-z]+\b/.test(sentence));
  return [...sentences.slice(0, advice < 0 ? undefined : advice), ADVICE[option] ?? ""].join(" ");
}

function show(status, { problem = false, notes = [], working = false } = {}) {
  Object.assign(element("file-status"), { textContent: status, className: problem ? "problem" : "" });
  element("file-notes").replaceChildren(...notes.map((note) => styled("notice", "p", note)));
  element("file-progress").hidden = !working;
  element("file-progress").firstElementChild.removeAttribute("value");
  element("download").hidden = true;
  element("again").textContent = problem ? "Try again" : "Score again";
  form.hidden = !file || (working && form.hidden);
}

function bringIntoView() {
  element("file-report").scrollIntoView({ block: "nearest" });
  element("file-status").scrollIntoView({ block: "nearest" });
}

function offer(name, choices, chosen) {
  const select = form.elements[name];
  if (chosen && choices.length && !choices.includes(chosen)) choices = [chosen, ...choices];
  const options = choices.map((choice) => new Option(choice, choice, false, choice === chosen));
  select.replaceChildren(...(choices.includes(chosen) ? [] : [new Option("Choose…", "")]), ...options);
  select.parentElement.hidden = !choices.length;
}

// The reply is a line of JSON for each step. After the last comes the scored file.
async function readReply(response, progressed) {
  const reader = response.body.getReader();
  const read = () => reader.read().catch(() => ({ done: true }));
  let buffer = new Uint8Array();
  for (;;) {
    const end = buffer.indexOf(10);
    if (end < 0) {
      const { value, done } = await read();
      if (done) throw new Refusal("The connection to the server was lost.");
      buffer = new Uint8Array(await new Blob([buffer, value]).arrayBuffer());
      continue;
    }
    const { error, summary, ...progress } = JSON.parse(new TextDecoder().decode(buffer.subarray(0, end)));
    buffer = buffer.subarray(end + 1);
    if (error) throw Object.assign(new Refusal(error.message), error.details[0]);
    if (!summary) {
      progressed(progress);
      continue;
    }
    const parts = [buffer];
    for (let part = await read(); !part.done; part = await read()) parts.push(part.value);
    const scored = new Blob(parts, { type: summary.media_type });
    if (scored.size !== summary.bytes) throw new Refusal("The connection to the server was lost.");
    return { ...summary, scored };
  }
}

async function send(content, signal) {
  const [, extension] = /\.(xlsx|parquet)$/i.exec(file.name) ?? [];
  const query = new URLSearchParams({ name: file.name, progress: true, keep_dialect: true });
  if (extension) query.set("output_format", extension.toLowerCase());
  for (const [name, value] of new FormData(form)) if (value) query.set(name, value);
  const waiting = (message) => (element("file-status").textContent = message);
  return readReply(await call(`v1/score-file?${query}`, content, { signal, waiting }), ({ scored, expected }) => {
    if (signal.aborted || !scored) return;
    waiting(`Scoring ${file.name}: ${count(scored, "comment")} so far…`);
    element("file-progress").firstElementChild.value = scored / expected;
  });
}

// Two faults have one likely remedy each, which is tried without asking.
async function sendAndMend(content, signal) {
  try {
    return await send(content, signal);
  } catch (error) {
    const remedy = { prefix: error.choices?.[0], quotes: "false" }[error.option];
    const field = form.elements[error.option];
    if (!remedy || [remedy, "true"].includes(field.value) || signal.aborted) throw error;
    field.value = remedy;
    return sendAndMend(content, signal).catch((second) => {
      if (error.option !== "quotes" || second.option === "text_column") throw second;
      field.value = "";
      throw error;
    });
  }
}

function notesOn({ notices, unmeasured, set_aside, unread, passed_over, passed_over_count }) {
  const notes = notices.map(plainly);
  const { prefix, quotes } = form.elements;
  if (prefix.value) notes.push(`The file had columns named like the new ones, so those begin with “${prefix.value}”.`);
  if (quotes.value === "false") notes.push("Quotation marks were read as ordinary text, so a stray one joins no rows.");
  if (set_aside) notes.push(`Left out ${count(set_aside, "broken row")}.`);
  if (passed_over_count) {
    const more = passed_over_count - passed_over.length;
    const names = passed_over.join(", ") + (more ? ` and ${number(more)} more` : "");
    notes.push(`Passed over ${count(passed_over_count, "file")} with no comments: ${names}.`);
  }
  if (unread) notes.push(`Images and other parts that are not text were not read, in ${count(unread, "row")}.`);
  const languages = Object.keys(unmeasured).map(languageName).join(", ");
  if (languages) notes.push(`Some comments are in languages that Comity has not been tested on, so it may miss abuse there: ${languages}.`);
  return notes;
}

function showScored(done, download) {
  const read = [done.column, ...done.more_columns];
  // Choosing one of several columns that were read together would leave the others out.
  offer("text_column", done.columns, read.length > 1 ? undefined : done.column);
  if (done.sheets.length > 1) offer("sheet", done.sheets, done.sheet);
  let place = done.columns.length ? ` in the column${read.length > 1 ? "s" : ""} “${read.join("”, “")}”` : "";
  if (done.sheets.length > 1) place += ` of the sheet “${done.sheet}”`;
  if (done.rows === done.empty) return show(`${file.name} has no comments${place}.`, { problem: true });
  show(`${number(done.flagged)} of ${count(done.rows, "comment")}${place} flagged.`, { notes: notesOn(done) });
  const link = element("download");
  URL.revokeObjectURL(link.href);
  Object.assign(link, { href: URL.createObjectURL(done.scored), download: done.name, hidden: false });
  link.textContent = `Download ${done.name}`;
  if (download) link.click();
}

async function scoreFile({ download = true } = {}) {
  current?.abort();
  const { signal } = (current = new AbortController());
  show(`Scoring ${file.name}…`, { working: true });
  bringIntoView();
  try {
    const { upload_bytes } = await signIn();
    if (!file.size) throw new Refusal(`${file.name} is empty.`);
    if (file.size > upload_bytes) throw new Refusal(`${file.name} is over the limit of ${upload_bytes / 1e6} MB. Split it.`);
    // A browser refuses to read a file again once it has been edited.
    const content = await file.arrayBuffer().catch(() => null);
    signal.throwIfAborted();
    if (!content) return refuse(`${file.name} has changed, or cannot be opened. Choose it again.`);
    const done = await sendAndMend(content, signal);
    signal.throwIfAborted();
    showScored(done, download);
  } catch (error) {
    if (signal.aborted) return;
    if (["text_column", "header"].includes(error.option) && error.choices.length) offer("text_column", error.choices);
    if (error.sheets) offer("sheet", error.sheets, form.elements.sheet.value);
    show(plainly(error), { problem: true });
  }
  bringIntoView();
}

function refuse(message) {
  current?.abort();
  file = null;
  show(message, { problem: true });
  element("file").focus();
  bringIntoView();
}

function choose(files) {
  if (files.length > 1) return refuse(`That is ${files.length} files. Give one at a time, or a zip of them.`);
  if (!files.length) return;
  [file] = files;
  form.hidden = true;
  form.reset();
  form.elements.prefix.value = "";
  for (const name of ["text_column", "sheet"]) offer(name, []);
  scoreFile();
}

element("file").addEventListener("change", ({ target }) => {
  choose([...target.files]);
  target.value = ""; // So that the same file can be chosen again after an edit.
});
element("cancel").addEventListener("click", () => {
  current.abort();
  show(`Stopped scoring ${file.name}.`);
  element("again").focus();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  scoreFile();
});
form.addEventListener("change", ({ target }) => {
  // These give the file other columns.
  if (["sheet", "format", "header", "encoding"].includes(target.name)) offer("text_column", []);
  // An arrow key changes a list at each step, so it shows the result and leaves the download to the link.
  if (["sheet", "text_column"].includes(target.name) && target.value) scoreFile({ download: !keyHeld });
});
for (const type of ["keydown", "keyup", "focusout"]) {
  form.addEventListener(type, ({ key }) => (keyHeld = type === "keydown" && key !== "Enter"));
}
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    element("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") choose([...event.dataTransfer.files]);
  });
}
