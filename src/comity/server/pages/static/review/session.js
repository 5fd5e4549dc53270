// This tab's session, what it has done, and its calls.

import { ask } from "../common.js";

const STORED = "comity tab";

// Both outlast a reload. A copy of the tab would inherit them, so they are stored only while the page is away.
const stored = JSON.parse(sessionStorage.getItem(STORED)) ?? {};
const session = stored.session ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
export const steps = stored.steps ?? [];
sessionStorage.removeItem(STORED);
addEventListener("pagehide", () => sessionStorage.setItem(STORED, JSON.stringify({ session, steps: steps.slice(-100) })));
addEventListener("pageshow", () => sessionStorage.removeItem(STORED));

export const post = (path, body, options) => ask(`v1/review/${path}`, { session, ...body }, options);
export const postTo = (id, action, body, options) => post(`items/${encodeURIComponent(id)}/${action}`, body, options);
