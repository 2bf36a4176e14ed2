"use strict";
// The page's scripts are joined in the order of page.py, and this one comes first.
// Names and notes enter the page only as text nodes, never as markup.
const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

const data = JSON.parse($("#data").textContent);
const cases = data.cases.map(([name, flag, headline, note, picture]) => ({ name, flag, headline, note, picture, rows: [] }));
const rows = data.rows.map(([owner, ...values], index) => ({ index, values, case: cases[owner] }));
for (const row of rows) row.case.rows.push(row);

const isEmpty = (value) => value === null || value === "";
const isNumeric = data.columns.map((_, at) =>
  rows.some((row) => !isEmpty(row.values[at])) && rows.every((row) => !isNaN(row.values[at])));
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const rounded = (value) => value.toLocaleString("en", Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Hundreds of rows or wells are one stop for the Tab key, and the arrow keys move among them.
function moveFocus(from, to) {
  if (!to) return;
  from.setAttribute("tabindex", -1);
  to.setAttribute("tabindex", 0);
  to.focus();
}
