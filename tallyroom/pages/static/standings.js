// A contest's candidates, everywhere or in one region, ranked by votes, and the marks that are for none of them.

import { byId, html, onClick, show } from "./dom.js";
import { alphabetically, counted, number } from "./format.js";

const SHOWN_AT_FIRST = 6;

export class Standings {
  #element;
  #expanded = false;
  #draw;

  constructor(element) {
    this.#element = element;
    onClick(element, "button", () => {
      this.#expanded = !this.#expanded;
      this.#draw();
    });
  }

  showWhole(race) {
    const { contest, result, candidates } = race;
    const title = { ranked: "First choices", measure: "For and against" }[contest.method];
    show(byId("standings-title"), title ?? "Votes by candidate");
    this.show(race, { ...result, votes: candidates.map(({ votes }) => votes), total: race.votes }, { whole: true });
  }

  /** Only the whole contest's standing has shares, electors and winners. */
  show(race, standing, { whole = false } = {}) {
    this.#draw = () => this.show(race, standing, { whole });
    const votes = (candidate) => standing.votes[candidate.index];
    // A merged row that names no leader is shown whole and in ballot order, so as not to suggest one.
    const unranked = !whole && standing.total > 0 && !standing.leaders.length;
    const byVotes = (a, b) => votes(b) - votes(a) || alphabetically(a.name, b.name);
    const ranked = unranked ? race.candidates : [...race.candidates].sort(byVotes);
    const named = [...standing.leaders, ...(standing.winners ?? []), ...(standing.tied ?? [])];
    const lastNamed = ranked.findLastIndex(({ id }) => named.includes(id));
    const fewest = unranked ? ranked.length : Math.max(SHOWN_AT_FIRST, race.contest.seats + 1, lastNamed + 1);
    const shown = this.#expanded ? ranked : ranked.slice(0, fewest);
    const toggle = { type: "button", class: "more", "aria-expanded": this.#expanded };
    show(
      this.#element,
      html(
        "ol",
        { class: "standings" },
        shown.map((candidate) => entry(race, standing, candidate, whole)),
      ),
      ranked.length > fewest &&
        html("button", toggle, this.#expanded ? "Show fewer" : `Show all ${ranked.length} candidates`),
      footing(race, standing),
    );
  }

  clear() {
    show(this.#element);
  }
}

/** Pairs of words and count. With the candidates' votes they add up to the ballots times the seats. */
export function otherMarks({ contest }, { write_ins: writeIns, undervotes, overvotes }) {
  const [blank, overvoted] =
    contest.seats > 1 ? ["Votes left blank", "Votes lost to overvotes"] : ["Blank", "Overvotes"];
  return [...(contest.write_ins ? [["Write-ins", writeIns]] : []), [blank, undervotes], [overvoted, overvotes]];
}

function footing(race, standing) {
  if (race.unit === "vote" && !race.contest.write_ins && standing.ballots === standing.total) return null;
  const line = ([words, count]) => html("div", {}, html("dt", {}, words), html("dd", {}, number(count)));
  return html(
    "div",
    { class: "footing", "data-key": "footing" },
    html("dl", {}, [...otherMarks(race, standing), ["Ballots with this contest", standing.ballots]].map(line)),
    html("p", { class: "quiet" }, "Shares leave out blanks, and overvotes: ballots with too many marks."),
  );
}

function tagOf({ board, contest, electors }, { leaders, winners, tied }, { id }, whole) {
  if (!whole) return leaders.length > 1 && leaders.includes(id) && "Tied";
  // A tie in electors or in a later round is not a tie in the votes that are listed here.
  if (tied.includes(id)) return !electors && contest.method !== "ranked" && "Tied";
  return board.final && contest.method !== "measure" && winners.includes(id) && "Winner";
}

function entry(race, standing, candidate, whole) {
  const { votes, total } = standing;
  const count = votes[candidate.index];
  const tag = tagOf(race, standing, candidate, whole);
  const electors = whole && candidate.electors > 0 && counted(candidate.electors, "elector");
  const details = [candidate.party, electors].filter(Boolean);
  return html(
    "li",
    { class: race.paint(candidate.id), "data-key": candidate.id },
    html(
      "span",
      { class: "who" },
      html("strong", {}, race.label(candidate.id)),
      tag && html("span", { class: "tag" }, tag),
      html(
        "span",
        { class: "quiet" },
        details.map((text, index) => [index > 0 && " · ", html("bdi", {}, text)]),
      ),
    ),
    html("span", { class: "votes" }, number(count)),
    whole && html("strong", { class: "share" }, candidate.share ?? "–"),
    html("span", { class: "meter" }, count > 0 && html("span", { style: { width: `${(100 * count) / total}%` } })),
  );
}
