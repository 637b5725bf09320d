// Starts each part of the page. The scripts are in layers, and each layer uses only the ones before it:
//   lib/    arrays, text and drawing, with no knowledge of captures
//   data/   the tables that pmcview wrote, which hold every fact about a call
//   query/  what the user has chosen, and the filters and sums that follow from it
//   views/  the panels

import { allCalls } from "data/calls.js";
import { byId, ignoreStraySecondClicks } from "lib/dom.js";
import { moveWithArrows, setTabStops } from "lib/focus.js";
import { startAddress } from "views/address.js";
import { startBaseline } from "views/baseline.js";
import { startCall } from "views/call.js";
import { startDetail } from "views/detail.js";
import { startDifference } from "views/difference.js";
import { startFilters } from "views/filters.js";
import { startFrames } from "views/frames.js";
import { startHeader } from "views/header.js";
import { startHot } from "views/hot.js";
import { startMessages } from "views/messages.js";
import { startPlots } from "views/plots.js";
import { startShares } from "views/shares.js";
import { startTimeline } from "views/timeline.js";
import { startTree } from "views/tree.js";

byId("loading").remove();
byId("panels").hidden = byId("filters").hidden = byId("skip").hidden = !allCalls.length;
byId("page").hidden = false; // the timeline needs a height to scroll in

startHeader();
startFrames();
startCall();
startTimeline();
startPlots();
startMessages();
startDifference();
startFilters();
startTree();
startDetail();
startShares();
startBaseline();
startHot();
startAddress();

ignoreStraySecondClicks();
setTabStops(document.body);
addEventListener("keydown", moveWithArrows);
