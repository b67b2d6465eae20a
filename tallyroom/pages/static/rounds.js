// A ranked count, round by round: who has what, what moved to them, and who is put out.

import { html } from "./dom.js";
import { alphabetically, counted, listed, number } from "./format.js";

const WRITE_IN = "write-in";

export function rounds(race) {
  const all = race.result.rounds;
  return [
    html(
      "ol",
      { class: "rounds", "aria-label": "Rounds" },
      all.map((_, index) => round(race, all, index)),
    ),
    html(
      "p",
      { class: "goal" },
      "The line is half of the ballots still in the count. The paler part of a bar moved there in that round. ",
      "A ballot is exhausted when it ranks nobody who is still in.",
    ),
  ];
}

const votesIn = ({ candidates, write_ins: writeIns }) =>
  new Map([...Object.entries(candidates), ...(writeIns ? [[WRITE_IN, writeIns]] : [])]);

const gained = (count) => count > 0 && html("span", { class: "quiet" }, ` +${number(count)}`);

function round(race, all, index) {
  const [now, before] = [all[index], all[index - 1] ?? all[0]];
  const [votes, earlier] = [votesIn(now), votesIn(before)];
  const continuing = [...votes.values()].reduce((sum, count) => sum + count, 0);
  const nameOf = (id) => race.candidate(id)?.name ?? "Write-ins";
  const { winners, tied } = index === all.length - 1 ? race.result : { winners: [], tied: [] };
  const width = (count) => ({ width: `${(100 * count) / (continuing || 1)}%` });

  const entry = ([id, count]) => {
    const tag =
      (now.eliminated.includes(id) && "Out") || (winners.includes(id) && "Winner") || (tied.includes(id) && "Tied");
    const kept = earlier.get(id);
    return html(
      "li",
      { class: race.paint(id) },
      html(
        "span",
        { class: "who" },
        html("strong", {}, race.candidate(id) ? race.label(id) : nameOf(id)),
        tag && html("span", { class: "tag" }, tag),
      ),
      html("span", { class: "votes" }, number(count), gained(count - kept)),
      html(
        "span",
        { class: "meter" },
        kept > 0 && html("span", { style: width(kept) }),
        count > kept && html("span", { class: "moved", style: width(count - kept) }),
      ),
    );
  };
  const moved = before.eliminated.reduce((sum, id) => sum + earlier.get(id), 0);
  const byVotes = ([a, aVotes], [b, bVotes]) => bVotes - aVotes || alphabetically(nameOf(a), nameOf(b));
  return html(
    "li",
    {},
    html("h3", {}, `Round ${index + 1}`),
    html(
      "p",
      { class: "quiet" },
      index
        ? `${counted(moved, "ballot")} from ${listed(before.eliminated.map(nameOf).sort(alphabetically))}`
        : "First choices",
    ),
    html("ol", { class: "standings" }, [...votes].sort(byVotes).map(entry)),
    index > 0 &&
      html(
        "p",
        { class: "exhausted" },
        `Exhausted: ${number(now.exhausted)}`,
        gained(now.exhausted - before.exhausted),
      ),
  );
}
