// Votes counted over time.

import { byId, html, show, svg } from "./dom.js";
import { capitalised, clock, counted, moment, shortNumber } from "./format.js";

const SECONDS_SHOWN_WITHIN_S = 600;
const DAYS_SHOWN_BEYOND_S = 20 * 3600;

export function showTimeline(timeline, unit) {
  byId("timeline-section").hidden = !timeline.length;
  if (!timeline.length) return;
  show(byId("timeline-title"), `${capitalised(unit)}s over time`);
  const [[start], [end, total]] = [timeline[0], timeline.at(-1)];
  const summary = `${counted(total, unit)} counted by ${moment(end * 1000)}.`;
  show(byId("timeline"), end > start ? chart(timeline, summary) : html("p", { class: "quiet" }, summary));
}

/** An even, round number that is at least `total`, so that half of it is round too. */
function ceiling(total) {
  const unit = 10 ** Math.floor(Math.log10(total));
  return [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10]
    .map((step) => Math.round(step * unit))
    .find((top) => top >= total && top % 2 === 0);
}

function chart(timeline, summary) {
  const [[start], [end, total]] = [timeline[0], timeline.at(-1)];
  const [span, top] = [end - start, ceiling(total)];
  const line = timeline.map(([at, votes]) => `${(100 * (at - start)) / span},${100 - (100 * votes) / top}`).join(" ");
  const detail = { seconds: span < SECONDS_SHOWN_WITHIN_S, day: span > DAYS_SHOWN_BEYOND_S };
  return html(
    "div",
    { class: "chart", role: "img", "aria-label": `From ${moment(start * 1000)}: ${summary}` },
    html(
      "div",
      { class: "scale" },
      [top, top / 2, 0].map((votes) => html("span", {}, shortNumber(votes))),
    ),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("path", { class: "rules", d: "M0 0H100M0 50H100M0 100H100" }),
      svg("polygon", { points: `0,100 ${line} 100,100` }),
      svg("polyline", { points: line }),
    ),
    html(
      "div",
      { class: "times" },
      [start, end].map((at) => html("span", {}, clock(at * 1000, detail))),
    ),
  );
}
