// Starts each part of the page. The data is read as capture.js is imported.

import { startAddress } from "address.js";
import { startBaseline } from "baseline_view.js";
import { startCall } from "call_view.js";
import { count } from "capture.js";
import { startDetail } from "detail_view.js";
import { startDifference } from "difference_view.js";
import { byId } from "dom.js";
import { startFilters } from "filter_view.js";
import { startFrames } from "frames_view.js";
import { startHeader } from "header_view.js";
import { startHot } from "hot_view.js";
import { startShares } from "shares_view.js";
import { startTimeline } from "timeline_view.js";
import { startTree } from "tree_view.js";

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
