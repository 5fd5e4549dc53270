// Addresses are relative, so the page works under a proxy's prefix. Text goes in only as textContent.

const PAUSE_MS = 120;
const element = (id) => document.getElementById(id);
const rows = new Map();

async function post(path, body, signal) {
  const key = element("key").value.trim();
  const headers = key ? { Authorization: `Bearer ${encodeURI(key)}` } : {};
  const response = await fetch(path, { method: "POST", headers, body, signal }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    element("key-section").hidden = false;
    throw new Error(key ? "That API key is not valid." : "Enter an API key above.");
  }
  const refusal = await response.json().catch(() => null);
  throw new Error(refusal?.error?.message ?? `The server answered with status ${response.status}.`);
}

function say(verdict, detail, kind = "") {
  element("verdict").textContent = verdict;
  element("verdict").className = kind;
  element("detail").textContent = detail;
}

function showScores(result) {
  for (const [label, row] of rows) {
    const score = result?.scores[label];
    row.classList.toggle("flagged", result?.labels.includes(label) ?? false);
    row.querySelector(".fill").style.width = `${100 * (score ?? 0)}%`;
    row.querySelector(".value").textContent = score?.toFixed(3) ?? "–";
  }
  const action = element("action");
  action.hidden = !result;
  action.querySelector("strong").textContent = result?.action;
  action.querySelector("span").hidden = !result?.rule;
  action.querySelector("code").textContent = result?.rule;
  if (!result?.flagged) showSpans("", []);
}

function showSpans(text, spans) {
  const points = Array.from(text); // Offsets count code points, and a string's own indexes do not.
  const explanation = element("explanation");
  explanation.hidden = !spans.length;
  explanation.replaceChildren();
  let done = 0;
  for (const { start, end, label, score } of spans) {
    const mark = document.createElement("mark");
    mark.textContent = points.slice(start, end).join("");
    mark.title = `${label} ${score.toFixed(2)}`;
    explanation.append(points.slice(done, start).join(""), mark);
    done = end;
  }
  explanation.append(points.slice(done).join(""));
}

function showResult(result) {
  showScores(result);
  let detail = `Answered by the ${result.stage}.`;
  if (result.foreign_language) {
    const language = new Intl.DisplayNames("en", { type: "language" }).of(result.foreign_language);
    detail += ` This reads as ${language}, not English, so the scores are not reliable.`;
  }
  if (result.flagged) say(`Flagged: ${result.labels.join(", ")}.`, detail, "flagged");
  else say("Not flagged.", detail, "clean");
}

let commentCall;
async function scoreComment() {
  commentCall?.abort();
  const { signal } = (commentCall = new AbortController());
  const text = element("comment").value;
  const judge = async (explain) =>
    (await (await post("v1/score", JSON.stringify({ text, explain }), signal)).json()).results[0];
  try {
    if (!text) {
      showScores(null);
      say("", "The scores appear as you type.");
      return;
    }
    const result = await judge(false);
    showResult(result);
    if (!result.flagged) return;
    // An explanation takes longer, so the scores neither wait for it nor fail with it.
    const explained = await judge(true).catch(() => null);
    if (!signal.aborted) showSpans(text, explained?.spans ?? []);
  } catch (error) {
    if (signal.aborted) return;
    showScores(null);
    say("Not scored.", error.message);
  }
}

let file, fileCall;
async function scoreFile(chosen) {
  if (!chosen) return;
  const options = element("file-options");
  if (chosen !== file) options.reset();
  file = chosen;
  fileCall?.abort();
  const { signal } = (fileCall = new AbortController());
  const [status, link] = [element("file-status"), element("download")];
  link.hidden = true;
  URL.revokeObjectURL(link.href);
  status.textContent = `Scoring ${file.name}…`;
  const given = [...new FormData(options)].filter(([, value]) => value);
  try {
    const response = await post(`v1/score-file?${new URLSearchParams([["name", file.name], ...given])}`, file, signal);
    const count = (header) => Number(response.headers.get(header)).toLocaleString("en");
    link.href = URL.createObjectURL(await response.blob());
    link.download = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    link.textContent = `Download ${link.download}`;
    status.textContent = `${count("Comity-Flagged")} of ${count("Comity-Rows")} flagged.`;
    options.hidden = true;
    link.hidden = false;
    link.click();
  } catch (error) {
    if (signal.aborted) return;
    status.textContent = error.message;
    options.hidden = false;
  }
}

let timer;
for (const id of ["comment", "key"]) {
  element(id).addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(scoreComment, PAUSE_MS);
  });
}
element("file").addEventListener("change", ({ target }) => {
  scoreFile(target.files[0]);
  target.value = ""; // So that the same file can be chosen again after an edit.
});
element("file-options").addEventListener("submit", (event) => {
  event.preventDefault();
  scoreFile(file);
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    element("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") scoreFile(event.dataTransfer.files[0]);
  });
}

const { thresholds } = await (await fetch("v1/model")).json();
for (const [label, threshold] of Object.entries(thresholds)) {
  const row = element("score-row").content.firstElementChild.cloneNode(true);
  row.querySelector("th").textContent = threshold === null ? `${label} (off)` : label;
  row.querySelector(".mark").hidden = threshold === null;
  row.querySelector(".mark").style.left = `${100 * threshold}%`;
  element("scores").tBodies[0].append(row);
  rows.set(label, row);
}
scoreComment();
