// Starts each part of the page. The data is read as capture.js is imported.

import { startAddress } from "views/address.js";
import { startBaseline } from "views/baseline.js";
import { startCall } from "views/call.js";
import { count } from "data/capture.js";
import { startDetail } from "views/detail.js";
import { startDifference } from "views/difference.js";
import { byId } from "lib/dom.js";
import { startFilters } from "views/filters.js";
import { startFrames } from "views/frames.js";
import { startHeader } from "views/header.js";
import { startHot } from "views/hot.js";
import { startShares } from "views/shares.js";
import { startTimeline } from "views/timeline.js";
import { startTree } from "views/tree.js";

startHeader();
startFrames();
startCall();
startTimeline();
startDifference();
startFilters();
startTree();
startDetail();
startShares();
startBaseline();
startHot();

byId("panels").hidden = byId("filters").hidden = count === 0;
byId("page").hidden = false;
startAddress(); // once the timeline has a height to scroll in
byId("loading").remove();
