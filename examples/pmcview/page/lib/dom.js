// Builds elements. Text only ever goes in as text nodes, so a label cannot become markup.

import { setTabStops } from "lib/focus.js";
import { splitScope } from "lib/format.js";

/** @typedef {Node | string} Content */

/** @template {HTMLElement} T @param {string} id @param {new () => T} type */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`it has no element "${id}"`);
  return found;
}

/** @param {string} id */
export const byId = (id) => find(id, HTMLElement);

/** @template {keyof HTMLElementTagNameMap} K @param {K} tag @param {string} className @param {Content[]} content */
export function make(tag, className, ...content) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...content);
  return element;
}

/** Replaces an element's content. If a button in it had the focus, the new button with the same key gets it.
 * @param {string} id @param {Content[]} content */
export function show(id, ...content) {
  const element = byId(id);
  const focused = document.activeElement;
  const key = focused instanceof HTMLButtonElement && element.contains(focused) ? focused.value : "";
  element.replaceChildren(...content);
  if (key) [...element.querySelectorAll("button")].find(({ value }) => value === key)?.focus({ preventScroll: true });
  setTabStops(element);
}

/** @param {string} key tells it from others in its part of the page @param {() => void} act @param {Content[]} content */
export function button(key, act, ...content) {
  const element = make("button", "", ...content);
  element.type = "button";
  element.value = key;
  element.addEventListener("click", (event) => {
    event.stopPropagation();
    act();
  });
  return element;
}

/** A button that shows whether it is the chosen one. @param {string} key @param {boolean} isOn @param {() => void} act @param {string} title */
export function toggle(key, isOn, act, title) {
  const element = button(key, act, title);
  element.ariaPressed = String(isOn);
  return element;
}

/** Text that is cut off where space runs out. Its tooltip has all of it. @param {string} text */
export function clipped(text) {
  const element = make("span", "clipped", text);
  element.title = text;
  return element;
}

const LONGEST_NAME = 140; // characters

/** A label or a function's name. It wraps, because an engine's names often differ only in a small part.
 * @param {string} text */
export function nameOf(text) {
  const characters = [...text];
  if (characters.length > LONGEST_NAME) characters.splice(LONGEST_NAME / 2, characters.length - LONGEST_NAME, "…");
  const [scope, own] = splitScope(characters.join(""));
  const element = make("span", "name", ...(scope ? [make("span", "quiet", scope), make("wbr", "")] : []), own);
  element.title = text;
  return element;
}

/** Content in front of a bar. @param {number} share @param {string} className @param {Content[]} content */
export function withBar(share, className, ...content) {
  const element = make("div", `bar ${className}`, ...content);
  element.style.setProperty("--share", `${100 * Math.min(1, share || 0)}%`);
  return element;
}

/** @typedef {{ cells: Content[], act?: () => void, isSelected?: boolean, className?: string }} TableRow */

/**
 * @param {Content[]} headings
 * @param {TableRow[]} rows
 * @param {number[]} textColumns hold text, and share the spare width; the others hold numbers
 */
export function table(headings, rows, textColumns = [0]) {
  /** @param {"th" | "td"} tag @param {Content[]} cells */
  const line = (tag, cells) =>
    make("tr", "", ...cells.map((cell, column) => make(tag, textColumns.includes(column) ? "text" : "", cell)));
  const body = make("tbody", "");
  for (const { cells, act, isSelected, className = "" } of rows) {
    const element = body.appendChild(line("td", cells));
    element.className = className;
    element.classList.toggle("selected", Boolean(isSelected));
    if (!act) continue;
    element.classList.add("active");
    element.addEventListener("click", act);
  }
  return make("table", "", make("thead", "", line("th", headings)), body);
}

/** @param {string} text */
export const remark = (text) => make("p", "remark quiet", text);

/** @param {string} id @param {string[]} names @param {(index: number) => void} choose */
export function offer(id, names, choose) {
  const select = find(id, HTMLSelectElement);
  for (const name of names) select.add(new Option(name));
  select.addEventListener("change", () => choose(select.selectedIndex));
  return select;
}

/** Shows a title and pairs of name and value by the pointer.
 * @param {MouseEvent} event @param {string} title @param {string[][]} pairs */
export function showTooltip(event, title, pairs) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(make("b", "clipped", title), pairList(pairs));
  tooltip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const fitsBelow = event.clientY + 16 + tooltip.offsetHeight < clientHeight;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, clientWidth - tooltip.offsetWidth - 4))}px`;
  tooltip.style.top = `${fitsBelow ? event.clientY + 16 : event.clientY - 8 - tooltip.offsetHeight}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/** @param {string[][]} pairs */
export const pairList = (pairs) =>
  make("dl", "", ...pairs.map(([name, value]) => make("div", "", make("dt", "", name), make("dd", "", value))));

/** The first click of a double click may scroll or redraw the page. The second must not act on what moved there. */
export function ignoreStraySecondClicks() {
  /** @type {unknown} */
  let first = null;
  /** @param {MouseEvent} event */
  function check(event) {
    const clicked = /** @type {Element} */ (event.target).closest("button")?.value || event.target;
    if (event.detail <= 1) first = clicked;
    if (clicked === first) return;
    event.preventDefault();
    event.stopPropagation();
  }
  addEventListener("mousedown", check, true);
  addEventListener("click", check, true);
}
