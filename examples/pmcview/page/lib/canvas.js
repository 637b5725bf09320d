// What the charts share: a sharp canvas that is redrawn at most once a frame, in the style sheet's colours.

import { hideTooltip } from "lib/dom.js";

/** @typedef {CanvasRenderingContext2D} Pen */

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** @param {string} name of a custom property, without its dashes */
export const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Consecutive labels get distant hues. None gets red, which means not OK. @param {number} label */
export const labelHue = (label) => 55 + (((label + 1) * 0.618034) % 1) * 280;

/**
 * Returns the function that asks for a redraw.
 * @param {HTMLCanvasElement} canvas
 * @param {(pen: Pen, width: number, height: number) => void} draw works in CSS pixels
 */
export function painter(canvas, draw) {
  let isDue = false;
  function paint() {
    isDue = false;
    const { clientWidth: width, clientHeight: height } = canvas;
    const pen = canvas.getContext("2d");
    if (!pen || !width || !height) return;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    pen.textBaseline = "middle";
    draw(pen, width, height);
  }
  function redraw() {
    if (!isDue) requestAnimationFrame(paint);
    isDue = true;
  }
  new ResizeObserver(redraw).observe(canvas);
  darkScheme.addEventListener("change", redraw);
  canvas.addEventListener("pointerleave", hideTooltip);
  return redraw;
}

/** A fill of square tiles. @param {Pen} pen @param {number} size @param {string} ground @param {string} ink
 * @param {(x: number, y: number) => boolean} isInked */
export function pattern(pen, size, ground, ink, isInked) {
  const tile = document.createElement("canvas");
  tile.width = tile.height = size;
  const tilePen = tile.getContext("2d");
  if (!tilePen) return ground;
  box(tilePen, ground, 0, 0, size, size);
  for (let x = 0; x < size; x++) for (let y = 0; y < size; y++) if (isInked(x, y)) box(tilePen, ink, x, y, 1, 1);
  return pen.createPattern(tile, "repeat") ?? ground;
}

/** @param {Pen} pen @param {string | CanvasPattern} fill @param {number} x @param {number} y @param {number} width @param {number} height */
export function box(pen, fill, x, y, width, height) {
  pen.fillStyle = fill;
  pen.fillRect(x, y, width, height);
}

/** @param {Pen} pen @param {string} fill @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
export function write(pen, fill, text, x, y, align = "left") {
  pen.fillStyle = fill;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

/** As much of a text as fits. @param {Pen} pen @param {string} text @param {number} width */
export function fitted(pen, text, width) {
  let shown = text.slice(0, width / 2);
  let needed = pen.measureText(shown).width;
  if (shown === text && needed <= width) return text;
  do {
    shown = shown.slice(0, Math.min(shown.length - 1, (shown.length * width) / needed));
    needed = pen.measureText(`${shown}…`).width;
  } while (shown.length > 1 && needed > width);
  return shown.length > 1 ? `${shown}…` : "";
}

/** The least of 1, 2, 5, 10, 20 and so on that is not below the given step. @param {number} step */
export function roundStep(step) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, step)));
  return power * ([1, 2, 5].find((factor) => factor * power >= step) ?? 10);
}

/**
 * Tells clicks from drags. A click is given its pointerdown event, because mouse events round their positions.
 * @param {HTMLCanvasElement} canvas
 * @param {{ hover: (event: PointerEvent) => void, click: (event: PointerEvent) => void, secondClick?: () => void,
 *   drag: (event: PointerEvent, previous: PointerEvent, first: PointerEvent) => void }} handlers
 */
export function onPointer(canvas, { hover, click, secondClick, drag }) {
  /** @type {PointerEvent | null} */
  let first = null;
  /** @type {PointerEvent | null} */
  let previous = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    [first, previous] = [event, null];
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!first || !canvas.hasPointerCapture(event.pointerId)) return hover(event);
    if (!previous && Math.hypot(event.x - first.x, event.y - first.y) < 4) return;
    hideTooltip();
    drag(event, previous ?? first, first);
    previous = event;
  });
  canvas.addEventListener("click", ({ detail }) => {
    if (!first || previous) return;
    if (detail === 2 && secondClick) secondClick();
    else click(first);
  });
}
