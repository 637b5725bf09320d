// A call's self: its value less that of the brackets directly inside it. It is known just where the summary's is.

import {
  EXPIRED,
  LOST_CHILD,
  OVERLAPS,
  SUSPENDED,
  about,
  begin,
  count,
  end,
  fileOf,
  flags,
  hasTimes,
  isGap,
  status,
  thread,
  untimedGaps,
} from "data/capture.js";
import { parent } from "data/tree.js";

/** 1 where no measure's self is known, whatever its children's values are. */
export const isSelfUnknown = new Uint8Array(count);
{
  // A later result that had begun by these times may have lost children. A fiber's may have had them on any thread.
  const doubtOfThread = about.threads.map(() => -1);
  const doubtsOfFile = about.files.map(() => ({ everyThread: -1, anyThread: -1, followsUntimedGap: false }));
  /** @param {number} row @param {number} time */
  function doubtUntil(row, time) {
    const doubts = doubtsOfFile[fileOf(row)];
    doubtOfThread[thread[row]] = Math.max(doubtOfThread[thread[row]], time);
    doubts.anyThread = Math.max(doubts.anyThread, time);
    if (!about.threads[thread[row]].id) doubts.everyThread = Math.max(doubts.everyThread, time);
  }
  for (let row = 0; row < count; row++) {
    const doubts = doubtsOfFile[fileOf(row)];
    if (status[row] === EXPIRED && untimedGaps.has(row)) doubts.followsUntimedGap = true;
    else if (status[row] === EXPIRED) doubtUntil(row, end[row]);
    if (isGap(row)) continue;
    if (!hasTimes(row)) doubtUntil(row, begin[row]);
    else if (doubts.followsUntimedGap) doubtUntil(row, end[row]);
    doubts.followsUntimedGap = false;

    const until = flags[row] & SUSPENDED ? doubts.anyThread : Math.max(doubts.everyThread, doubtOfThread[thread[row]]);
    if (begin[row] <= until || flags[row] & (OVERLAPS | LOST_CHILD)) isSelfUnknown[row] = 1;
    if (flags[row] & OVERLAPS && parent[row] >= 0) isSelfUnknown[parent[row]] = 1;
  }
}

/** NaN where it is not known. @param {Float64Array} values NaN where a result is not OK or lacks the measure */
export function withoutChildren(values) {
  const self = values.map((value, row) => (isSelfUnknown[row] ? NaN : value));
  for (let row = 0; row < count; row++)
    if (parent[row] >= 0) self[parent[row]] = Math.max(0, self[parent[row]] - values[row]);
  return self;
}
