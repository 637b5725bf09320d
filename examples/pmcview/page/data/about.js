// What the files export/page_*.c write as JSON: everything but the tables.

/**
 * @typedef {object} CaptureFile
 * @property {string} path
 * @property {string} machine
 * @property {string} message from start-up
 * @property {number} counterMask which of the counters it has
 * @property {number} from the start of what the page holds of it, on its own clock
 * @property {number} to
 * @property {boolean} mayShowHang it was cut short outside a pause, so its open calls may be where the program hung
 * @property {string} whenOpen the moment at which its open calls were open, in words
 * @property {number} startUnixNs when its clock was 0, or 0 if that is not known
 * @typedef {{ file: number, id: number, name: string }} Thread
 * @typedef {{ name: string, portable: string, isTime: boolean }} Counter
 * @typedef {object} FrameSource one way to cut the capture into frames
 * @property {"mark" | "label" | "tag" | "slice"} kind
 * @property {string} label
 * @property {string} note which thread's frames were taken, if several threads mark them
 * @typedef {object} Share see pmctrace_share
 * @property {string} name
 * @property {string} verdict
 * @property {string} advice
 * @property {number} part
 * @property {number} whole
 * @property {number} least
 * @property {number} threshold
 * @property {boolean} isUseful it counts work done, so a high share is no warning
 * @typedef {object} Site a code address; a text is empty where it is not known
 * @property {string} module
 * @property {string} offset
 * @property {string} function or words that stand in for its name
 * @property {boolean} isKernel
 * @property {string} functionOffset such as "+0x44", for kernel code, which seldom has lines
 * @property {string} inlined the function inlined there, to which source and line belong
 * @property {string} source
 * @property {number} line
 * @property {string} callSource where the inlined function was called
 * @property {number} callLine
 * @property {string} instruction
 * @property {string} previous the instruction before it
 * @typedef {object} About
 * @property {CaptureFile[]} files
 * @property {Thread[]} threads
 * @property {Counter[]} counters
 * @property {Share[]} shares
 * @property {FrameSource[]} frameSources the likeliest first
 * @property {string[]} labels
 * @property {string[]} statuses
 * @property {string[]} reasons why a call is not OK, and the remedy
 * @property {string[]} gapNotes the same, once for each cause
 * @property {string[]} warnings
 * @property {string} crashAdvice what the open calls of a file that lacks its end do and do not show
 * @property {string[]} recordingNotes pauses, and what a flight recorder kept
 * @property {number} emptyNs what an empty bracket shows, or 0
 * @property {string} filter as typed on the command line
 * @property {boolean} picksWork that filter takes only some of each frame's work
 * @property {Site[]} sites
 * @property {string[]} remarks why a stack lacks names, instructions or callers
 * @property {boolean} hasCallers
 * @property {string} cutName stands for the callers that a cut stack lacks
 * @property {string[]} waitTexts reasons and wakers in words; the first is ""
 * @property {string[]} waitNotes what the waits lack, and what would give more
 * @property {string[]} whyTexts the sentences that explain frames
 * @property {{ name: string, file: number }[]} plots
 * @property {string[]} messageTexts
 * @property {unknown} [baseline] see baseline.js
 */

/** @type {About} */
export const about = Object.assign(
  {},
  ...[...document.querySelectorAll("script.about")].map(({ textContent }) => JSON.parse(textContent ?? "")),
);
