// The candidates of the nation or of one state, ranked by votes.

import { html, onClick, show } from "./dom.js";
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

  /** Only the national standing has shares and electors. */
  show(race, standing, { national = false } = {}) {
    this.#draw = () => this.show(race, standing, { national });
    const votes = (candidate) => standing.votes[candidate.index];
    // A merged row that names no leader is shown whole and in ballot order, so as not to suggest one.
    const unranked = standing.total > 0 && !standing.leaders.length;
    const byVotes = (a, b) => votes(b) - votes(a) || alphabetically(a.name, b.name);
    const ranked = unranked ? race.candidates : [...race.candidates].sort(byVotes);
    const fewest = unranked ? ranked.length : Math.max(SHOWN_AT_FIRST, standing.leaders.length);
    const shown = this.#expanded ? ranked : ranked.slice(0, fewest);
    const toggle = { type: "button", class: "more", "aria-expanded": this.#expanded };
    show(
      this.#element,
      html(
        "ol",
        { class: "standings" },
        shown.map((candidate) => entry(race, standing, candidate, national)),
      ),
      ranked.length > fewest &&
        html("button", toggle, this.#expanded ? "Show fewer" : `Show all ${ranked.length} candidates`),
    );
  }

  clear() {
    show(this.#element);
  }
}

function entry(race, { votes, total, leaders }, candidate, national) {
  const count = votes[candidate.index];
  const tied = leaders.length > 1 && leaders.includes(candidate.id);
  const electors = national && candidate.electors > 0 && counted(candidate.electors, "elector");
  const details = [candidate.party, electors].filter(Boolean);
  return html(
    "li",
    { class: race.paint(candidate.id), "data-key": candidate.id },
    html(
      "span",
      { class: "who" },
      html("strong", {}, race.mark(candidate.id), html("bdi", {}, candidate.name)),
      tied && html("span", { class: "tag" }, "Tied"),
      html(
        "span",
        { class: "quiet" },
        details.map((text, index) => [index > 0 && " · ", html("bdi", {}, text)]),
      ),
    ),
    html("span", { class: "votes" }, number(count)),
    national && html("strong", { class: "share" }, candidate.share ?? "–"),
    html(
      "span",
      { class: "meter" },
      count > 0 && html("span", { style: { width: `${(100 * count) / total}%` } }),
    ),
  );
}
