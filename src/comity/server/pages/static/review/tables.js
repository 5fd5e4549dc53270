// The cards and tables of the overview and of learning.

import { make, styled } from "../common.js";

export const card = (title, ...children) => make("section", make("h2", title), ...children);

export const noticeCard = (notices) => (notices.length ? card("Notices", ...notices.map((text) => styled("notice", "p", text))) : "");

// The first cell of each row names it.
export function table(header, rows) {
  if (!rows.length) return styled("hint", "p", "None yet.");
  const heading = (scope, content) => Object.assign(make("th", content), { scope });
  const row = ([name, ...cells]) => make("tr", heading("row", make("bdi", name)), ...cells.map((cell) => make("td", cell)));
  const head = make("thead", make("tr", ...header.map((name) => heading("col", name))));
  return styled("figures", "table", head, make("tbody", ...rows.map(row)));
}

export const withInterval = (value, interval) => make("span", value, " ", styled("hint", "span", interval));
