// The flame graph: callers above what they called, each as wide as its samples. A click zooms to a function.

import { about } from "data/about.js";
import { labelHue } from "lib/canvas.js";
import { button, byId, make, show } from "lib/dom.js";
import { percent, plural, splitScope, visible, whole, withoutParameters } from "lib/format.js";
import { hottestFirst } from "query/hot_spots.js";
import { state, update } from "query/state.js";

/** @typedef {import("query/hot_spots.js").Flame} Flame */

const NARROWEST = 1 / 400; // of the width

/** A function has the same colour wherever it is. @param {string} key */
const hueOf = (key) => labelHue([...key].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 9973, 0));

/** @param {Flame} top */
export function showFlame(top) {
  const wanted = state.flameRoot ? state.flameRoot.split("\n") : [];
  const chain = [top];
  for (const key of wanted) {
    const next = [...chain[chain.length - 1].children.values()].find((child) => stepTo(child) === key);
    if (!next) break;
    chain.push(next);
  }
  const widest = chain[chain.length - 1].samples;

  /** @param {Flame} flame @param {string[]} path @returns {HTMLElement} */
  function column(flame, path) {
    const { key, name, isKernel, samples, children } = flame;
    const flameRoot = path.join("\n");
    const act = () => update({ flameRoot, hotFunction: key });
    const [scope, own] = splitScope(visible(withoutParameters(name)));
    const bar = button(`flame ${flameRoot}`, act, make("span", "clipped scope", scope), make("span", "clipped", own));
    bar.className = flame === top ? "whole" : !key ? "cut" : isKernel ? "swatch kernel" : "swatch";
    bar.style.setProperty("--hue", `${hueOf(key)}`);
    bar.title =
      bar.ariaLabel = `${visible(name)}${isKernel ? ", in the kernel" : ""}: ${plural(samples, "sample")}, ${percent(samples / top.samples)}`;

    const next = chain[path.length + 1];
    const shown = next ? [next] : [...children.values()].filter((child) => child.samples >= widest * NARROWEST);
    const columns = shown.sort(hottestFirst).map((child) => {
      const element = column(child, [...path, stepTo(child)]);
      element.style.width = `${next ? 100 : (100 * child.samples) / samples}%`;
      return element;
    });
    return make("div", "", bar, make("div", "callees", ...columns));
  }

  const cut = top.children.get("")?.samples;
  show("flame", column(top, []));
  const zoom = `Zoomed to ${visible(withoutParameters(chain[chain.length - 1].name))}: ${whole(widest)} of ${plural(top.samples, "sample")}. `;
  const zoomOut = button(
    "all",
    () => {
      update({ flameRoot: "" });
      byId("flame").querySelector("button")?.focus();
    },
    "Show all",
  );
  show(
    "flame-key",
    ...(chain.length > 1 ? [make("b", "", zoom), zoomOut] : ["Callers are above what they called. Click one to zoom."]),
    byId("flame").querySelector(".kernel") ? " Functions in italics are the kernel's." : "",
    cut ? ` Under ${about.cutName} are the ${percent(cut / top.samples)} whose outer callers are not known.` : "",
  );
}

/** One line of the state's flameRoot. @param {Flame} flame */
const stepTo = ({ key }) => visible(key) || about.cutName;
