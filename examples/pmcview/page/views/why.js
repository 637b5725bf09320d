// One frame's causes in words. A click on one goes to its wait, or to its call.

import { about } from "data/about.js";
import { waits } from "data/waits.js";
import { button, make, remark, withBar } from "lib/dom.js";
import { duration, signed, visible } from "lib/format.js";
import { selectCall, selectWait, viewAround } from "query/selection.js";
import { state } from "query/state.js";

/** @typedef {import("data/why.js").Finding} Finding */

/** @param {Finding} finding */
function inspect({ call, wait }) {
  if (wait >= 0) selectWait(wait, { view: viewAround(waits.begin[wait], waits.end[wait]) });
  else selectCall(call, { frame: state.frame });
}

/** @param {{ findings: Finding[], notes: string[] }} answer */
export function answerBody({ findings, notes }) {
  const greatest = Math.max(...findings.map(({ addedNs }) => addedNs));
  const items = findings.map((one, index) => {
    const leadsOn = one.wait >= 0 || one.call >= 0;
    const sentence = leadsOn
      ? button(`finding ${index}`, () => inspect(one), one.sentence)
      : make("p", "", one.sentence);
    if (leadsOn) sentence.className = "cause";
    const amount = withBar(one.addedNs / greatest, "more", signed(one.addedNs, duration));
    return make("li", one.wait >= 0 && one.wait === state.wait ? "finding selected" : "finding", amount, sentence);
  });
  const own = items.filter((_, index) => !findings[index].isMeanwhile);
  const others = items.slice(own.length);
  // The timeline's legend has the notes on waits already.
  const remarks = notes.filter((note) => !about.waitNotes.map(visible).includes(note)).map(remark);
  return [
    make("ol", "findings arrows", ...own),
    ...(others.length
      ? [
          remark(`Meanwhile, ${state.frames.areTimed ? "on other threads" : "outside this frame"}:`),
          make("ol", "findings arrows", ...others),
        ]
      : []),
    ...remarks,
  ];
}
