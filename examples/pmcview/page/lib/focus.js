// A table or a row of buttons is one stop for Tab. The arrow keys move within it.

const GROUPS = "thead, tbody, .arrows";

/** @param {Element} group @returns {HTMLButtonElement[]} */
const buttonsIn = (group) => [...group.querySelectorAll("button")].filter(({ className }) => className !== "fold");

/** The stop is the button that has the focus, or else the selected one, or else the first. @param {Element} element */
export function setTabStops(element) {
  for (const group of element.matches(GROUPS) ? [element] : element.querySelectorAll(GROUPS)) {
    const buttons = buttonsIn(group);
    const stop =
      buttons.find((one) => one === document.activeElement) ??
      buttons.find((one) => one.closest('.selected, [aria-pressed="true"]')) ??
      buttons[0];
    for (const one of group.querySelectorAll("button")) one.tabIndex = one === stop ? 0 : -1;
  }
}

/** Moves the focus to a table's row, and scrolls it into view. @param {Element} element */
export function focusRowIn(element) {
  const row = element.querySelector(".selected") ?? element.querySelector("tbody");
  if (row) buttonsIn(row)[0]?.focus();
}

/** Such keys belong to the browser: Alt+Left is Back. @param {KeyboardEvent} event */
export const hasModifier = (event) => event.altKey || event.ctrlKey || event.metaKey;

/** In an element of class "follows", moving to a row also selects it. @param {KeyboardEvent} event */
export function moveWithArrows(event) {
  const from = event.target;
  const group = from instanceof HTMLButtonElement && from.closest(GROUPS);
  if (!group || hasModifier(event) || event.defaultPrevented) return;
  const buttons = buttonsIn(group);
  const at = buttons.indexOf(from);
  const sideways = group.matches("tbody") ? undefined : { ArrowLeft: at - 1, ArrowRight: at + 1 }[event.key];
  const place = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: buttons.length - 1 }[event.key] ?? sideways;
  if (place === undefined) return;
  event.preventDefault();
  buttons[place]?.focus();
  setTabStops(group);
  if (group.matches(".follows tbody")) buttons[place]?.click();
}
