// The samples and their call stacks, as export/page_samples.c writes them.

import { about } from "data/about.js";
import { fileShifts } from "data/calls.js";
import { groupRows, sortRows } from "lib/arrays.js";
import { readValues } from "lib/columns.js";

const [ownTime, sampleThread, stack] = readValues("samples");
export const stackOfSample = stack;
export const sampleTime = ownTime.map((ns, sample) => ns + fileShifts[about.threads[sampleThread[sample]].file]);
const unsorted = groupRows(new Int32Array(sampleThread), about.threads.length);
/** By thread, in order of time. */
export const samplesOfThread = about.threads.map((_, index) => sortRows(unsorted(index), sampleTime));

export const [firstStep, depth, isCut, hasGap] = readValues("stacks");
const steps = new Uint32Array(readValues("steps")[0]);
/** A stack's sites, innermost first. @param {number} index */
export const sitesOf = (index) => steps.subarray(firstStep[index], firstStep[index] + depth[index]);

const [remarkStack, remarkIndex] = readValues("remarks");
const remarkRows = groupRows(new Int32Array(remarkStack), depth.length);
/** What a stack lacks, and why. @param {number} index */
export const remarksOn = (index) => new Set(Array.from(remarkRows(index), (row) => about.remarks[remarkIndex[row]]));
