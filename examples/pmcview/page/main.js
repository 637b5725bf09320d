// Starts each part of the page. The data is read as capture.js is imported.

import { startBaseline } from "baseline_view.js";
import { startCall } from "call_view.js";
import { count } from "capture.js";
import { startDetail } from "detail_view.js";
import { startDifference } from "difference_view.js";
import { byId } from "dom.js";
import { startFilters } from "filters.js";
import { startFrames } from "frames_view.js";
import { startHeader } from "header_view.js";
import { startHot } from "hot_view.js";
import { startTimeline } from "timeline_view.js";
import { startTree } from "tree_view.js";

startHeader();
startFrames();
startCall(); // before the timeline, which must scroll to a call in the room that this leaves it
startTimeline();
startDifference();
startFilters();
startTree();
startDetail();
startBaseline();
startHot();

byId("panels").hidden = count === 0;
byId("page").hidden = false;
byId("loading").remove();
