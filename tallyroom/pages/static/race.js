// Reads a board into what the views need. Under embargo it has no candidates at all.
// Who leads, wins or is tied is always the server's word. The ranking here only orders lists.

import { html } from "./dom.js";
import { alphabetically, listed } from "./format.js";

const COLOURS = 6;
const NARROW_LEAD = 0.05;

export class Race {
  constructor(board, previous) {
    this.board = board;
    this.electors = board.electors?.standing ?? null;
    this.outcome = board.national?.outcome;
    this.stateLeaders = board.states?.leaders ?? {};
    this.turnout = board.turnout.by_state;
    this.rows = board.states?.rows ?? [];
    this.places = Object.keys({ ...this.turnout, ...this.electors?.by_state }).sort();
    this.candidates = (board.national?.candidates ?? []).map((candidate, index) => ({
      ...candidate,
      index,
      votes: board.national.standing.votes[index],
      share: board.national.shares[index],
      electors: this.electors?.won[candidate.id] ?? 0,
    }));
    this.ranked = [...this.candidates].sort((a, b) => ahead(a, b) || alphabetically(a.name, b.name));
    this.colours = colours(this, previous?.colours ?? []);
  }

  candidate(id) {
    return this.candidates.find((candidate) => candidate.id === id);
  }

  names(ids, most) {
    return listed(ids.map((id) => this.candidate(id).name).sort(alphabetically), most);
  }

  rowOf(code) {
    return this.rows.find((row) => row.places.includes(code));
  }

  /** The class that gives an element this candidate's colour and shape. */
  paint(id) {
    const slot = this.colours.indexOf(id);
    return slot < 0 ? "paint-other" : `paint-${slot}`;
  }

  /** Tells candidates apart without colour: a shape, or for those without one their place on the ballot. */
  mark(id) {
    const label = this.colours.includes(id) ? null : this.candidate(id).index + 1;
    return html("span", { class: `mark ${this.paint(id)}`, "aria-hidden": true, "data-number": label });
  }
}

/** Negative if `a` is ahead of `b`, and 0 if they are level. */
export const ahead = (a, b) => b.electors - a.electors || b.votes - a.votes;

export const isNarrow = (standing) => standing.margin < standing.total * NARROW_LEAD;

/** Candidate ids by colour. In a large field the front runners get them, and keep them while in front. */
function colours({ candidates, ranked }, before) {
  if (candidates.length <= COLOURS) return candidates.map(({ id }) => id);
  const front = ranked
    .slice(0, COLOURS)
    .filter(({ votes }) => votes)
    .map(({ id }) => id);
  const newcomers = front.filter((id) => !before.includes(id));
  return Array.from({ length: COLOURS }, (_, slot) =>
    front.includes(before[slot]) ? before[slot] : newcomers.shift(),
  );
}
