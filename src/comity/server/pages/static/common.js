// What the pages share. Addresses are relative, so they work under a proxy's prefix.
// Comments, names and links go into a page only as text nodes.

export const element = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const moment = (time) => new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });

export function make(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

export const styled = (className, tag, ...children) => Object.assign(make(tag, ...children), { className });

export function sleep(seconds, signal) {
  return new Promise((resolve, reject) => {
    setTimeout(resolve, 1000 * seconds);
    signal?.addEventListener("abort", () => reject(signal.reason));
  });
}

// Words

const LABELS = {
  toxic: "Toxic",
  severe_toxic: "Very toxic",
  obscene: "Obscene",
  threat: "Threat",
  insult: "Insult",
  identity_hate: "Hate",
  sexual: "Sexual",
  self_harm: "Self-harm",
};

export const labelName = (label) => (Object.hasOwn(LABELS, label) ? LABELS[label] : label);

export function languageName(code) {
  try {
    return new Intl.DisplayNames("en", { type: "language" }).of(code);
  } catch {
    return code;
  }
}

export const languageNotice = (code) =>
  `This seems to be ${languageName(code)}, which Comity has not been tested on. It may miss abuse here.`;

// Why a policy decided as it did, where the labels do not say so.
export function reason({ action, rule }) {
  const [, list, term] = /^terms\.(blocked|allowed): (.*)/s.exec(rule ?? "") ?? [];
  if (list) return `“${term}” is on your list of ${list} terms.`;
  if (rule === "languages.unmeasured") return action === "allow" ? "" : "Your settings stop untested languages.";
  return action === "block" ? "The score is over your limit for blocking." : "";
}

// Put a comment into a box that scrolls, with its spans marked and the first of them in view.
export function showMarked(box, text, spans) {
  const points = Array.from(text); // Offsets count code points, and a string's own indexes do not.
  box.replaceChildren();
  let done = 0;
  for (const { start, end, label } of spans) {
    const mark = Object.assign(make("mark", points.slice(start, end).join("")), { title: labelName(label) });
    box.append(points.slice(done, start).join(""), mark);
    done = end;
  }
  box.append(points.slice(done).join(""));
  box.parentNode.querySelector(".more-marks")?.remove();
  box.before(Object.assign(styled("more-marks", "button"), { hidden: true }));
  box.onscroll = () => offerHiddenMarks(box);
  scrollToMark(box, box.querySelector("mark"));
}

function scrollToMark(box, mark) {
  box.scrollTop = (mark?.offsetTop ?? 0) - box.clientHeight / 3;
  offerHiddenMarks(box);
}

// The button above the box names the marks that are out of sight, and goes to the next of them.
function offerHiddenMarks(box) {
  const marks = [...box.querySelectorAll("mark")];
  const below = marks.filter((mark) => mark.offsetTop + Math.min(mark.offsetHeight, box.clientHeight / 2) > box.scrollTop + box.clientHeight);
  const unseen = below.length ? below : marks.filter((mark) => mark.offsetTop < box.scrollTop);
  const labels = [...new Set(unseen.map((mark) => mark.title))].join(", ").toLowerCase();
  const button = box.previousElementSibling;
  button.hidden &&= !unseen.length; // Once shown it stays, or the box would jump while it is scrolled.
  button.onclick = () => unseen.length && scrollToMark(box, unseen[0]);
  button.textContent = unseen.length ? `${count(unseen.length, "more mark")} ${below.length ? "below" : "above"}: ${labels}` : "All marks are in view";
}

// Calls

const STORED_KEY = `comity key ${new URL(".", location).pathname}`;
export const key = () => sessionStorage.getItem(STORED_KEY) ?? "";

export class Refusal extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

async function send(path, body, { signal, keepalive } = {}) {
  const headers = key() ? { Authorization: `Bearer ${encodeURI(key())}` } : {};
  return fetch(path, { method: body === undefined ? "GET" : "POST", headers, body, signal, keepalive }).catch(() => {
    signal?.throwIfAborted();
    throw new Refusal("The server cannot be reached.");
  });
}

// Make a call. Wait out a busy server or the rate limit, telling `waiting`, and ask for a key if one is needed.
export async function call(path, body, { signal, keepalive, waiting = () => {} } = {}) {
  for (;;) {
    const response = await send(path, body, { signal, keepalive });
    if (response.ok) return response;
    const seconds = Number(response.headers.get("Retry-After"));
    if (response.status === 401) {
      await signIn();
    } else if (seconds) {
      waiting(`The server is busy. Trying again in ${count(seconds, "second")}…`);
      await sleep(seconds, signal);
    } else {
      const refusal = await response.json().catch(() => null);
      const message = refusal?.error?.message ?? `The server answered with status ${response.status}.`;
      throw new Refusal(message, response.status);
    }
  }
}

export const ask = async (path, body, options) => (await call(path, JSON.stringify(body), options)).json();

// Keys

let signingIn;

// Find who the user is. If the server has keys, ask for one, and keep it for as long as the tab is open.
export const signIn = (objection = () => "") => (signingIn ??= askForKey(objection).finally(() => (signingIn = null)));

async function askForKey(objection) {
  const input = Object.assign(make("input"), { type: "password", required: true, autocomplete: "current-password" });
  const [label, problem] = [make("label", "API key", input), styled("problem", "p")];
  const form = make("form", make("p", "This server needs a key. Ask whoever runs it."), label, make("button", "Continue"));
  const section = make("section", form, Object.assign(problem, { role: "alert" }));
  for (;;) {
    const response = await send("whoami");
    const user = response.ok ? await response.json() : null;
    if (!user && response.status !== 401) throw new Refusal(`The server answered with status ${response.status}.`);
    problem.textContent = user ? objection(user) : key() && "That key is not valid.";
    if (user && !problem.textContent) {
      section.remove();
      showUser(user);
      return user;
    }
    document.querySelector("header").after(section);
    input.select();
    await new Promise((resolve) => (form.onsubmit = (event) => resolve(event.preventDefault())));
    sessionStorage.setItem(STORED_KEY, input.value.trim());
  }
}

function showUser({ name, has_keys, review }) {
  element("review-link").hidden = !review;
  const button = element("forget-key");
  button.hidden = !has_keys;
  button.textContent = `Sign out (${name})`;
  button.onclick = () => {
    sessionStorage.removeItem(STORED_KEY);
    location.reload();
  };
}
